"""The faster half of the bands' covariances, and which channels lead which over all bands."""

from itertools import combinations, combinations_with_replacement

import numpy as np

from soundmind.features.covariance import band_covariances, log_euclidean
from soundmind.frontend.analysis import LINK_EDGES_HZ, Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps.coupling import chosen_channels, covariance_names, of_chosen
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    spectra = of_chosen(front_end, analysis.spectra)
    bands = front_end.bands_within(LINK_EDGES_HZ)
    covariances = band_covariances(analysis.frequencies, spectra, bands[len(bands) // 2 :])
    coherency = log_euclidean(analysis.coherency, shrinkage=1e-3)
    return np.hstack([log_euclidean(covariances).reshape(len(windows), -1), coherency])


def column_names(front_end: FrontEnd) -> list[str]:
    bands = front_end.bands_within(LINK_EDGES_HZ)
    channels = [front_end.channels[index] for index in chosen_channels(front_end)]
    return [
        *covariance_names(front_end, bands[len(bands) // 2 :]),
        *(f"{a}_{b}_log_coherency_real" for a, b in combinations_with_replacement(channels, 2)),
        *(f"{a}_{b}_log_coherency_imaginary" for a, b in combinations(channels, 2)),
    ]
