"""The 13 fatigue features of each EEG channel in their own units: for people, not for models."""

from soundmind.features.fatigue import FATIGUE_FEATURES, fatigue_features
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1


def compute(windows: Array, front_end: FrontEnd) -> Array:
    return fatigue_features(windows, front_end.rate).reshape(len(windows), -1)


def column_names(front_end: FrontEnd) -> list[str]:
    return [f"{channel}_{name}" for channel in front_end.channels for name in FATIGUE_FEATURES]
