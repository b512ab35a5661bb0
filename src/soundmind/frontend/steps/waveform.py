"""The slow shape of an epoch, which keeps the timing of an event-related potential."""

import numpy as np

from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1

_BIN_S = 0.04
_MOST_BINS = 32


def compute(windows: Array, front_end: FrontEnd) -> Array:
    """Each channel's mean in consecutive bins of time, in units of the window's typical spread."""
    if not front_end.baseline_s:
        windows = windows - windows.mean(axis=-1, keepdims=True)
    spread = np.median(windows.std(axis=-1), axis=-1)[:, None, None]
    count = _bin_count(front_end)
    bins = np.arange(windows.shape[-1]) * count // front_end.window_samples
    members = (bins[:, None] == np.arange(count)) * (count / front_end.window_samples)
    return (windows @ members / np.where(spread > 0, spread, 1)).reshape(len(windows), -1)


def column_names(front_end: FrontEnd) -> list[str]:
    count = _bin_count(front_end)
    starts_ms = [round(1000 * front_end.window_s * index / count) for index in range(count)]
    return [f"{channel}_mean_from_{ms}ms" for channel in front_end.channels for ms in starts_ms]


def _bin_count(front_end: FrontEnd) -> int:
    return min(max(round(front_end.window_s / _BIN_S), 1), _MOST_BINS)
