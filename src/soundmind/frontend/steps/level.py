"""How loud a sound is, which the encoders do not hear."""

import numpy as np

from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array
from soundmind.signal.degradation import active_level

VERSION = 1


def compute(windows: Array, front_end: FrontEnd) -> Array:
    """(windows, 1): the active level, in decibels below full scale."""
    levels = [[active_level(window, front_end.rate)] for window in windows[:, 0]]
    return 20 * np.log10(np.maximum(levels, 1e-6))
