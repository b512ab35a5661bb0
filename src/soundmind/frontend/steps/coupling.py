"""How EEG channels vary together: a log-Euclidean covariance matrix for each of four bands."""

from itertools import combinations_with_replacement

import numpy as np

from soundmind.features.covariance import log_euclidean
from soundmind.features.spectra import tapered_spectra
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1

_EDGES_HZ = (1, 8, 13, 30, 45)
# The matrices grow with the square of the channels, and neighbours in a dense cap nearly agree.
_MOST_CHANNELS = 40


def compute(windows: Array, front_end: FrontEnd) -> Array:
    frequencies, spectra = tapered_spectra(windows[:, _chosen(front_end)], front_end.rate)
    vectors = []
    for low, high in front_end.bands_within(_EDGES_HZ):
        band = spectra[..., (frequencies >= low) & (frequencies < high)]
        parts = np.concatenate([band.real, band.imag], axis=-1)
        vectors.append(log_euclidean(parts @ parts.swapaxes(1, 2)))
    return np.hstack(vectors)


def column_names(front_end: FrontEnd) -> list[str]:
    channels = [front_end.channels[index] for index in _chosen(front_end)]
    return [
        f"{first}_{second}_{low:g}-{high:g}Hz_log_covariance"
        for low, high in front_end.bands_within(_EDGES_HZ)
        for first, second in combinations_with_replacement(channels, 2)
    ]


def _chosen(front_end: FrontEnd) -> Array:
    count = min(front_end.width, _MOST_CHANNELS)
    return np.arange(count) * front_end.width // count
