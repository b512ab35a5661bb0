"""How EEG channels vary together in the slower half of the bands: log-Euclidean covariances."""

from itertools import combinations_with_replacement

from soundmind.features.covariance import band_covariances, log_euclidean
from soundmind.frontend.analysis import LINK_EDGES_HZ, MOST_LINKED_CHANNELS, Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    spectra = of_chosen(front_end, analysis.spectra)
    covariances = band_covariances(analysis.frequencies, spectra, _bands(front_end))
    return log_euclidean(covariances).reshape(len(windows), -1)


def column_names(front_end: FrontEnd) -> list[str]:
    return covariance_names(front_end, _bands(front_end))


def covariance_names(front_end: FrontEnd, bands_hz: list[tuple[float, float]]) -> list[str]:
    channels = [front_end.channels[index] for index in chosen_channels(front_end)]
    return [
        f"{first}_{second}_{low:g}-{high:g}Hz_log_covariance"
        for low, high in bands_hz
        for first, second in combinations_with_replacement(channels, 2)
    ]


def chosen_channels(front_end: FrontEnd) -> list[int]:
    return front_end.spread_channels(MOST_LINKED_CHANNELS)


def of_chosen(front_end: FrontEnd, signals: Array) -> Array:
    return front_end.spread(signals, MOST_LINKED_CHANNELS)


def _bands(front_end: FrontEnd) -> list[tuple[float, float]]:
    bands = front_end.bands_within(LINK_EDGES_HZ)
    return bands[: max(len(bands) // 2, 1)]
