"""Causal filters that run block by block.

SciPy designs them and a model stores their coefficients. They are applied here, since importing
`scipy.signal` would take longer than all the rest of a prediction.
"""

from collections.abc import Iterable, Sequence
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

# SciPy's designs for the default bands at 128 Hz. Its import would be a fifth of a short `train`.
_MAINS = (
    (0.924218407698, 1.42886098068, 0.924218407698, 1, 1.42886098068, 0.848436815396),
    (0.910339395414, 1.78569495839, 0.910339395414, 1, 1.78569495839, 0.820678790829),
)
_FROM_1_TO_45_HZ = (
    (0.259546656107, 0.519093312213, 0.259546656107, 1, 0.665372567303, 0.143789812614),
    (1, 2, 1, 1, 0.911936548132, 0.536671971209),
    (1, -2, 1, 1, -1.90939967511, 0.911803097878),
    (1, -2, 1, 1, -1.96139552891, 0.96377749947),
)
_UP_TO_45_HZ = (
    (0.279497129058, 0.558994258115, 0.279497129058, 1, 0.683899419413, 0.148061470368),
    (1, 2, 1, 1, 0.911291193655, 0.529783880529),
)
_STORED_DESIGNS: dict[object, tuple[Section, ...]] = {
    (128, 1, 45, 50, 60): _FROM_1_TO_45_HZ + _MAINS,
    (128, 0, 45, 50, 60): _UP_TO_45_HZ + _MAINS,
}


def design_filter(
    rate: float, band_hz: tuple[float, float], notch_hz: Sequence[float] = ()
) -> tuple[Section, ...]:
    """A Butterworth band-pass, or a low-pass if the band starts at 0, followed by notches."""
    if stored := _STORED_DESIGNS.get((rate, *band_hz, *notch_hz)):
        return stored
    from scipy.signal import butter, iirnotch

    edges_hz, kind = (band_hz, "bandpass") if band_hz[0] > 0 else (band_hz[1], "lowpass")
    notches = [np.hstack(iirnotch(hz, _NOTCH_QUALITY, rate)) for hz in notch_hz if hz < rate / 2]
    sections = np.vstack([butter(_ORDER, edges_hz, kind, fs=rate, output="sos"), *notches])
    return tuple(map(tuple, sections.tolist()))


# Designing a filter takes longer than applying it to a short signal.
_designed = lru_cache(design_filter)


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
    sections = _designed(rate, (band_hz[0], band_hz[1]), tuple(notch_hz))
    return RunningFilter(sections).push(np.subtract(signals, signals[..., :1], dtype=np.float64))
