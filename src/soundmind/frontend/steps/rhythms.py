"""Each EEG channel's band powers and Hjorth parameters."""

import numpy as np

from soundmind.features.spectra import band_powers
from soundmind.features.time_domain import hjorth_of_centred
from soundmind.frontend.analysis import Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True

_EDGES_HZ = (1, 4, 8, 10, 13, 20, 30, 45)


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    """Logarithms of ratios, so that the unit does not matter.

    The window's overall level is given as an angle that comes full circle with every factor of
    1,000. So loud and quiet EEG differ, but volts, millivolts and microvolts do not.
    """
    bands = band_powers(analysis.frequencies, analysis.power, front_end.bands_within(_EDGES_HZ))
    bands = bands * analysis.peaks[:, None, None] ** 2
    bands += 1e-9 * bands.mean(axis=(1, 2), keepdims=True) + 1e-300
    totals = bands.sum(axis=-1, keepdims=True)
    logs = np.log(bands)
    shapes = np.log(hjorth_of_centred(analysis.signals)[..., 1:] + 1e-3)
    by_channel = [logs - np.log(totals), logs - logs.mean(axis=1, keepdims=True), shapes]

    mean_square = np.median(totals, axis=1) / (windows.shape[-1] * front_end.rate)
    angle = 2 * np.pi * np.log10(mean_square) / 6
    table = np.concatenate(by_channel, axis=-1).reshape(len(windows), -1)
    return np.hstack([table, np.cos(angle), np.sin(angle)])


def column_names(front_end: FrontEnd) -> list[str]:
    bands = [f"{low:g}-{high:g}Hz" for low, high in front_end.bands_within(_EDGES_HZ)]
    features = [
        *(f"{band}_log_share" for band in bands),
        *(f"{band}_log_ratio_to_scalp" for band in bands),
        "log_mobility",
        "log_complexity",
    ]
    names = [f"{channel}_{feature}" for channel in front_end.channels for feature in features]
    return [*names, "level_cos", "level_sin"]
