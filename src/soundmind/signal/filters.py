"""Causal filters that run block by block."""

from collections.abc import Iterable
from functools import lru_cache
from math import ceil, log
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals

Section: TypeAlias = tuple[float, float, float, float, float, float]
"""One second-order section: b0, b1, b2, a0, a1, a2."""

_ORDER = 4
_NOTCH_QUALITY = 15
_NEGLIGIBLE = 1e-9
_MOST_TAPS = 2**18


def design_filter(
    rate: float, band_hz: tuple[float, float], notch_hz: Iterable[float] = ()
) -> tuple[Section, ...]:
    """A Butterworth band-pass, or a low-pass if the band starts at 0, followed by notches."""
    from scipy import signal

    low, high = band_hz
    edges, kind = ((low, high), "bandpass") if low > 0 else (high, "lowpass")
    sections = signal.butter(_ORDER, edges, kind, fs=rate, output="sos").tolist()
    for frequency in notch_hz:
        if frequency < rate / 2:
            sections.append(np.hstack(signal.iirnotch(frequency, _NOTCH_QUALITY, rate)).tolist())
    return tuple(map(tuple, sections))


class RunningFilter:
    """Filters consecutive blocks along the last axis, as `scipy.signal.sosfilt` would the whole.

    It convolves with the impulse response, because importing `scipy.signal` would take longer
    than all the rest of a prediction.
    """

    def __init__(self, sections: tuple[Section, ...]) -> None:
        self._response = _impulse_response(sections)
        self._history: Array | None = None

    def push(self, block: Array) -> Array:
        if not block.shape[-1]:
            return block
        known = block if self._history is None else np.concatenate([self._history, block], axis=-1)
        length = known.shape[-1]
        taps = self._response[:length]
        size = _quick_size(block.shape[-1] + max(len(taps), length - block.shape[-1]))
        filtered = np.fft.irfft(np.fft.rfft(known, size) * np.fft.rfft(taps, size), size)
        self._history = known[..., -len(self._response) :]
        return filtered[..., length - block.shape[-1] : length]


def _quick_size(least: int) -> int:
    """A transform length with only small factors, at most a quarter above `least`."""
    step = 1 << max(least.bit_length() - 3, 0)
    return -(-least // step) * step


@lru_cache(maxsize=8)
def _impulse_response(sections: tuple[Section, ...]) -> Array:
    slowest_pole = max(np.abs(np.roots(section[3:])).max(initial=0.5) for section in sections)
    taps = min(ceil(log(_NEGLIGIBLE) / log(min(slowest_pole, 1 - 1e-9))), _MOST_TAPS)
    size = _quick_size(2 * taps)
    coefficients = np.array(sections)
    gains = np.fft.rfft(coefficients[:, :3], size) / np.fft.rfft(coefficients[:, 3:], size)
    return np.fft.irfft(gains.prod(axis=0), size)[:taps]


def band_pass(
    x: ArrayLike, rate: float, band_hz: tuple[float, float], *, notch_hz: Iterable[float] = ()
) -> Array:
    """The recipes' causal filter, which starts from rest on the signal less its first sample."""
    signals = checked_signals(x, "Filtering", min_samples=1).astype(np.float64)
    if not 0 <= band_hz[0] < band_hz[1] < rate / 2:
        raise InputError(f"The band {band_hz} must rise, and end below {rate / 2:g} Hz.")
    return RunningFilter(design_filter(rate, band_hz, notch_hz)).push(signals - signals[..., :1])
