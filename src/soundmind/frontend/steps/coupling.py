"""How EEG channels vary together in the slower half of the bands: log-Euclidean covariances."""

from itertools import combinations_with_replacement

from soundmind.features.covariance import band_covariances, log_euclidean
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1
TAKES_SPECTRA = True

EDGES_HZ = (1, 8, 13, 30, 45)
# The matrices grow with the square of the channels, and neighbours in a dense cap nearly agree.
_MOST_CHANNELS = 40


def compute(windows: Array, front_end: FrontEnd, frequencies: Array, spectra: Array) -> Array:
    spectra = of_chosen(front_end, spectra)
    covariances = band_covariances(frequencies, spectra, _bands(front_end))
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
    return front_end.spread_channels(_MOST_CHANNELS)


def of_chosen(front_end: FrontEnd, signals: Array) -> Array:
    return front_end.spread(signals, _MOST_CHANNELS)


def passed_bins(front_end: FrontEnd, frequencies: Array) -> slice:
    """Those of all the bands together."""
    bands = front_end.bands_within(EDGES_HZ)
    return slice(*frequencies.searchsorted([bands[0][0], bands[-1][1]]))


def _bands(front_end: FrontEnd) -> list[tuple[float, float]]:
    bands = front_end.bands_within(EDGES_HZ)
    return bands[: max(len(bands) // 2, 1)]
