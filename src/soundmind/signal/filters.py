"""Causal filters that run block by block.

A model stores their coefficients. They are designed and applied here, since importing
`scipy.signal` would take longer than all the rest of a prediction or an enrolment.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import CACHED_VALUES, checked_signals

Section: TypeAlias = tuple[float, float, float, float, float, float]
"""One second-order section: b0, b1, b2, a0, a1, a2."""

_ORDER = 4
_NOTCH_QUALITY = 15
_RUN = 32


def design_filter(
    rate: float, band_hz: tuple[float, float], notch_hz: Iterable[float] = ()
) -> tuple[Section, ...]:
    """A Butterworth band-pass, or a low-pass if the band starts at 0, followed by notches."""
    low, high = np.tan(np.pi * np.array(band_hz) / rate)
    # One of each conjugate pair of the analogue low-pass's poles.
    poles = (high - low) * np.exp(1j * np.pi * (np.arange(1, _ORDER, 2) + _ORDER) / (2 * _ORDER))
    zeros = [-1] * len(poles)
    if low > 0:
        # A band-pass splits each into a fast and a slow one, whose product is `low * high`.
        fast = poles / 2 * (1 + np.sqrt(1 - 4 * low * high / poles**2))
        poles, zeros = np.hstack([fast, low * high / fast]), zeros + [1] * len(poles)
    sections = np.array([*map(_bilinear, poles, zeros)])
    # With all the gain in the first section, the slow ones cancel an offset exactly.
    sections[0, :3] *= (high - low) ** _ORDER / np.prod(np.abs(1 - poles) ** 2)
    notches = [_notch(2 * np.pi * hz / rate) for hz in notch_hz if hz < rate / 2]
    return tuple(map(tuple, np.vstack([sections, *notches]).tolist()))


def _bilinear(pole: complex, zero: int) -> Section:
    """The digital section for an analogue pair of poles, with a double zero at z = `zero`."""
    digital = (1 + pole) / (1 - pole)
    return 1, -2 * zero, 1, 1, -2 * digital.real, abs(digital) ** 2


def _notch(radians: float) -> Section:
    gain = 1 / (1 + np.tan(radians / (2 * _NOTCH_QUALITY)))
    middle = -2 * gain * np.cos(radians)
    return gain, middle, gain, 1, middle, 2 * gain - 1


class RunningFilter:
    """Filters consecutive blocks along the last axis, as `scipy.signal.sosfilt` would the whole.

    The recursion is unrolled over runs of samples, which turns it into matrix products.
    """

    def __init__(self, sections: tuple[Section, ...]) -> None:
        self._sections = sections
        self._state: Array = np.zeros((1, 2 * len(sections)))

    def push(self, block: Array) -> Array:
        if not block.size:
            return block
        rows = block.reshape(-1, block.shape[-1])
        filtered = np.empty(rows.shape)
        whole = rows.shape[1] // _RUN * _RUN
        step = max(2 * CACHED_VALUES // (len(rows) * _RUN), 1) * _RUN
        for start, stop in pairwise([*range(0, whole, step), whole, rows.shape[1]]):
            if start < stop:
                shape = len(rows), -1, min(stop - start, _RUN)
                self._advance(*(x[:, start:stop].reshape(shape) for x in (rows, filtered)))
        return filtered.reshape(block.shape)

    def _advance(self, runs: Array, out: Array) -> None:
        """Both are (rows, runs, samples)."""
        width, length = self._state.shape[1], runs.shape[-1]
        outputs, states = _unrolled(self._sections, length)
        known = np.empty((*runs.shape[:2], width + length))
        known[..., width:] = runs
        after = known[..., width:] @ states[width:]
        after[:, 0] += self._state @ states[:width]
        _carry(after, states[:width])
        known[:, 0, :width], known[:, 1:, :width] = self._state, after[:, :-1]
        np.matmul(known, outputs, out=out)
        self._state = after[:, -1].copy()


def _carry(states: Array, decay: Array) -> None:
    """To each of (rows, runs, width), add what is left of all before it: by pairs, in place."""
    if states.shape[1] > 1:
        states[:, 1::2] += states[:, :-1:2] @ decay
        _carry(states[:, 1::2], decay @ decay)
        states[:, 2::2] += states[:, 1:-1:2] @ decay


@lru_cache(maxsize=4 * _RUN)
def _unrolled(sections: tuple[Section, ...], length: int) -> tuple[Array, Array]:
    """From a state followed by `length` samples, the matrices to the outputs and the next state."""
    width = 2 * len(sections)
    basis = np.eye(width + 1)
    value, step = basis[width], np.empty((width + 1, width + 1))
    for index, section in enumerate(sections):
        b0, b1, b2, _, a1, a2 = np.divide(section, section[3])
        # The usual two delays nearly cancel in a slow filter, so the state is one and their sum.
        delay, total = basis[2 * index : 2 * index + 2]
        given, value = value, b0 * value + delay
        step[:, 2 * index] = b1 * given - a1 * value + total - delay
        step[:, 2 * index + 1] = step[:, 2 * index] + b2 * given - a2 * value
    step[:, width] = value
    states, outputs = np.eye(width + length, width), np.empty((width + length, length))
    for sample in range(length):
        both = states @ step[:width]
        both[width + sample] += step[width]
        states, outputs[:, sample] = both[:, :width], both[:, width]
    return outputs, states.copy()


def band_pass(
    x: ArrayLike, rate: float, band_hz: tuple[float, float], *, notch_hz: Iterable[float] = ()
) -> Array:
    """Filter signals as the recipes do, with a causal Butterworth filter of order 4.

    The filter starts from rest on the signal less its first sample, so an offset does not ring.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit.
    rate : float
        The sampling rate in Hz.
    band_hz : (float, float)
        The band to keep in Hz, which ends below half the rate. If it starts at 0, the filter is a
        low-pass.
    notch_hz : iterable of float
        Frequencies to remove as well, in Hz, such as `[50]` for the mains.

    Returns
    -------
    ndarray of float64, shape (..., samples)
        The filtered signals.

    Examples
    --------
    >>> from soundmind.signal import band_pass
    >>> seconds = np.arange(2560) / 256
    >>> alpha, hum = np.sin(2 * np.pi * 10 * seconds), np.sin(2 * np.pi * 50 * seconds)
    >>> band_pass([alpha, hum], 256, (1, 40), notch_hz=[50]).std(axis=-1).round(1).tolist()
    [0.7, 0.0]
    """
    signals = checked_signals(x, "Filtering", min_samples=1)
    if not 0 <= band_hz[0] < band_hz[1] < rate / 2:
        raise InputError(f"The band {band_hz} must rise, and end below {rate / 2:g} Hz.")
    sections = design_filter(rate, band_hz, notch_hz)
    return RunningFilter(sections).push(np.subtract(signals, signals[..., :1], dtype=np.float64))
