"""The conditioned samples themselves, at the full length of a window, for networks."""

import numpy as np

from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1


def compute(windows: Array, front_end: FrontEnd) -> Array:
    """(windows, channels, window_samples).

    A short sound is repeated, since silence would dilute whatever a network averages over time.
    Short EEG is padded with each channel's mean, so that an event-related potential occurs once.
    """
    lacking = front_end.window_samples - windows.shape[-1]
    if lacking <= 0:
        return windows[..., : front_end.window_samples]
    widths = [(0, 0), (0, 0), (0, lacking)]
    if front_end.modality == "sound":
        return np.pad(windows, widths, "wrap")
    return np.pad(windows, widths, "mean")
