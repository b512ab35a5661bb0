"""The shape of the EEG's waves, wherever they are: how spiky, lopsided, fast and large."""

from itertools import product

import numpy as np

from soundmind.features.spectra import band_powers
from soundmind.frontend.analysis import Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True

_MOST_CHANNELS = 8
_SHARE_EDGES_HZ = (1, 4, 8, 10, 13, 20, 30, 45)
_LEVEL_EDGES_HZ = (1, 4, 8, 13, 30, 45)
# Each of these is an earlier row less itself so many samples before. Row 0 is the signal.
_DIFFERENCES = {"slope": (0, 1), "curvature": (1, 1), "change_4": (0, 4), "change_12": (0, 12)}
_STATISTICS = ("skew", "log_kurtosis", "log_mean_size", "log_crossing_rate")


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    """Means over the channels, and then the bands' levels, as angles like that of `rhythms`."""
    frequencies, power = analysis.frequencies, front_end.spread(analysis.power, _MOST_CHANNELS)
    power = power * analysis.peaks[:, None, None] ** 2
    power += 1e-9 * power.mean(axis=(1, 2), keepdims=True) + 1e-300
    shares = band_powers(frequencies, power, front_end.bands_within(_SHARE_EDGES_HZ))
    shares = np.log(shares / shares.sum(axis=-1, keepdims=True))
    levels = band_powers(frequencies, power, front_end.bands_within(_LEVEL_EDGES_HZ))
    mean_squares = np.median(levels, axis=1) / (windows.shape[-1] * front_end.rate)
    angles = 2 * np.pi * np.log10(mean_squares) / 6
    statistics = _statistics(front_end.spread(analysis.signals, _MOST_CHANNELS))
    return np.hstack([statistics.mean(axis=1), shares.mean(axis=1), np.cos(angles), np.sin(angles)])


def column_names(front_end: FrontEnd) -> list[str]:
    shares, levels = (
        [f"{low:g}-{high:g}Hz" for low, high in front_end.bands_within(edges)]
        for edges in (_SHARE_EDGES_HZ, _LEVEL_EDGES_HZ)
    )
    return [
        *(f"{row}_{name}" for name, row in product(_STATISTICS, ("signal", *_DIFFERENCES))),
        "signal_log_mobility",
        "slope_log_mobility",
        *(f"{band}_log_share" for band in shares),
        *(f"{band}_level_{part}" for part, band in product(("cos", "sin"), levels)),
    ]


def _statistics(centred: Array) -> Array:
    length = centred.shape[-1]
    peak = np.abs(centred).max(axis=(1, 2), keepdims=True)
    rows = np.zeros((*centred.shape[:2], 1 + len(_DIFFERENCES), length), np.float32)
    rows[:, :, 0] = centred / np.where(peak > 0, peak, 1)
    for row, (source, lag) in enumerate(_DIFFERENCES.values(), 1):
        earlier = rows[:, :, source, source:]
        np.subtract(earlier[..., lag:], earlier[..., :-lag], out=rows[:, :, row, source + lag :])
    # A flat channel holds only rounding errors, which must not be scaled up like a signal.
    spreads = np.sqrt(np.vecdot(rows, rows) / length) + 1e-6
    rows *= 1 / spreads[..., None]
    is_positive = rows > 1e-4
    crossings = (is_positive[..., 1:] != is_positive[..., :-1]).sum(axis=-1, dtype=np.int32)
    powers = np.abs(rows)
    sizes = powers @ np.ones(length, np.float32)
    powers *= powers
    sums = [np.vecdot(powers, powers), sizes, crossings]
    skews = np.arcsinh(3 * np.vecdot(powers, rows) / length)
    logs = np.log(np.concatenate(sums, axis=-1) / length + 0.01)
    return np.concatenate([skews, logs, np.diff(np.log(spreads[..., :3]))], axis=-1)
