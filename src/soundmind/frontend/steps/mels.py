"""A sound's log-mel spectrogram, for networks that train on it epoch after epoch."""

import numpy as np

from soundmind.features.mel import log_mel, spectrogram
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1

BANDS = 64
_FRAME, _HOP = 512, 160


def compute(windows: Array, front_end: FrontEnd) -> Array:
    """(windows, bands, frames) in bels below the window's peak. A short sound is repeated."""
    power = spectrogram(windows[:, 0], frame=_FRAME, hop=_HOP)
    bels = log_mel(power, front_end.rate, bands=BANDS) / 10
    bels -= bels.max(axis=(1, 2), keepdims=True)
    return bels.take(np.arange(max(front_end.window_samples // _HOP, 1)), axis=-1, mode="wrap")
