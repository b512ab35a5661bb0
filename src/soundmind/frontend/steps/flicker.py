"""How well some mix of the EEG channels follows a steady sine, for each frequency of a fine grid.

That is the evidence for a steady-state response (SSVEP), without knowing the stimuli.
"""

import math

import numpy as np

from soundmind.features.responses import whitened
from soundmind.frontend.analysis import Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps.coupling import of_chosen
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True

_LOWEST_HZ = 4.0
_FINEST_S = 4.0


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    size, bins, pooled = _grid(front_end)
    signals = whitened(of_chosen(front_end, analysis.signals))
    # NumPy's FFT takes twice as long if it has to append the zeros itself.
    padded = np.zeros((*signals.shape[:2], size), np.float32)
    padded[..., : signals.shape[-1]] = signals
    parts = np.fft.rfft(padded, norm="ortho")[..., bins].view(np.float32)
    power = np.einsum("wcb,wcb->wb", parts, parts) * (size / signals[0].size)
    return np.sqrt(power.reshape(len(windows), -1, 2 * pooled).sum(axis=-1) / pooled)


def column_names(front_end: FrontEnd) -> list[str]:
    size, bins, pooled = _grid(front_end)
    centres = np.arange(bins.start, bins.stop, pooled) + (pooled - 1) / 2
    return [f"{hz:.3f}Hz_whitened_amplitude" for hz in centres * front_end.rate / size]


def _grid(front_end: FrontEnd) -> tuple[int, slice, int]:
    """The transform's size, its bins that count, and how many of those make a column.

    Bins lie twice as close as the window can resolve, so that no frequency falls between two.
    """
    size = 2 * max(front_end.window_samples, math.ceil(front_end.rate / 2))
    pooled = max(round(front_end.window_s / _FINEST_S), 1)
    low, high = front_end.band_hz or (0, front_end.rate / 2)
    first = math.ceil(max(low, min(_LOWEST_HZ, high / 2)) * size / front_end.rate)
    count = max(int(high * size / front_end.rate - first) // pooled, 1)
    return size, slice(first, first + count * pooled), pooled
