"""Correlations between EEG channels a few samples apart, after whitening in space and time."""

from collections.abc import Sequence
from itertools import product

from soundmind.features.dynamics import lagged_correlations
from soundmind.frontend.analysis import Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True

# Each lag has a whole matrix, where a covariance has a triangle.
MOST_CHANNELS = 32
_LAGS = (1, 2, 3)


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    chosen = front_end.spread(analysis.spectra[..., analysis.linked_bins], MOST_CHANNELS)
    cycles = analysis.frequencies[analysis.linked_bins] / front_end.rate
    return lagged_correlations(chosen, cycles, _LAGS).reshape(len(windows), -1)


def column_names(front_end: FrontEnd) -> list[str]:
    return directed_names(front_end, _LAGS, "whitened_correlation")


def directed_names(front_end: FrontEnd, lags: Sequence[int], feature: str) -> list[str]:
    channels = [front_end.channels[index] for index in front_end.spread_channels(MOST_CHANNELS)]
    return [
        f"{earlier}_to_{later}_{1000 * lag / front_end.rate:.3g}ms_{feature}"
        for lag, earlier, later in product(lags, channels, channels)
    ]
