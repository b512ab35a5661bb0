"""The 13 fatigue features of each EEG channel, on scales that suit a learner."""

import numpy as np

from soundmind.features.fatigue import FATIGUE_FEATURES, fatigue_features
from soundmind.features.wavelets import RHYTHMS_HZ
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1

_IS_POWER = np.array([name.endswith(("activity", "power", "energy")) for name in FATIGUE_FEATURES])
_IS_ENERGY = np.array([name.endswith("energy") for name in FATIGUE_FEATURES])
_IS_RHYTHM = np.array([name.removesuffix("_energy") in RHYTHMS_HZ for name in FATIGUE_FEATURES])
_ACTIVITY, _WELCH = ([FATIGUE_FEATURES.index(name)] for name in ("hjorth_activity", "welch_power"))


def compute(windows: Array, front_end: FrontEnd) -> Array:
    """(windows, channels x 13), with the powers as log10, and the rhythms as shares of Welch power.

    The other three powers are in microvolts squared where the channels' typical amplitude is 3 to
    100 microvolts. Past those limits the window's level is folded back, so that it repeats with
    every factor of 1,000: volts, millivolts and microvolts give the same numbers, with no jump.
    """
    features = fatigue_features(windows, front_end.rate)
    # A clip that is shorter than a window must not seem weaker for it.
    features[..., _IS_ENERGY] /= windows.shape[-1]
    powers = features[..., _IS_POWER]
    floor = 1e-9 * powers.mean(axis=(1, 2), keepdims=True) + 1e-300
    features[..., _IS_POWER] = np.log10(powers + floor)
    level = np.median(features[..., _ACTIVITY], axis=1, keepdims=True)
    folded = 1 + np.abs((level + 2) % 6 - 3)
    features[..., _IS_POWER] += folded - level
    features[..., _IS_RHYTHM] -= features[..., _WELCH]
    return features.reshape(len(windows), -1)


def column_names(front_end: FrontEnd) -> list[str]:
    features = [
        ("log_" if is_power else "") + (name.replace("energy", "share") if is_rhythm else name)
        for name, is_power, is_rhythm in zip(FATIGUE_FEATURES, _IS_POWER, _IS_RHYTHM, strict=True)
    ]
    return [f"{channel}_{feature}" for channel in front_end.channels for feature in features]
