"""Changing the sampling rate block by block."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from math import ceil

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import CACHED_VALUES, checked_signals

# soxr gathers about 900 samples before it gives any: no time in sound, but 7 s of EEG at 128 Hz.
_SOXR_FROM_HZ = 8000
# Flat up to 90% of the lower Nyquist frequency, and 90 dB down from it on.
_CUTOFF, _REACH, _TAPER = 0.95, 64, 10.0
_RUN = 32
_MOST_KEPT_WEIGHTS = 2**21


class RunningResampler:
    """Resamples consecutive (channels, samples) blocks, whatever their sizes, to one result."""

    def __init__(self, rate: float, new_rate: float, channels: int, dtype: type) -> None:
        self._step = rate / new_rate
        self._sinc = self._soxr = None
        if max(rate, new_rate) < _SOXR_FROM_HZ and rate != new_rate:
            self._sinc = _SincResampler(self._step, channels, dtype)
        elif rate != new_rate:
            self._soxr = soxr.ResampleStream(rate, new_rate, channels, dtype)

    def inputs_for(self, outputs: int) -> int:
        """Before this many samples have gone in, fewer than `outputs` have come out."""
        return int((outputs - 1) * self._step) + (self._sinc.reach if self._sinc else 0)

    def push(self, block: Array, *, last: bool = False) -> Array:
        """What is ready so far. The filter holds a few samples back until the `last` block."""
        if self._soxr:
            return self._soxr.resample_chunk(np.ascontiguousarray(block.T), last).T
        return self._sinc.push(block, last=last) if self._sinc else block


class _SincResampler:
    """Gives runs of `_RUN` samples. Those that start alike between two samples share a product."""

    def __init__(self, step: float, channels: int, dtype: type) -> None:
        self._step = step
        self.reach = sinc_reach(step)
        self._span = ceil(_RUN * step) + 2 * self.reach + 1
        self._buffer: Array = np.zeros((channels, self.reach), dtype)
        self._received = self._dropped = self._given = 0

    def push(self, block: Array, *, last: bool) -> Array:
        self._received += block.shape[-1]
        wanted = int(self._received / self._step + 0.5) - self._given
        silence = np.zeros((len(block), last * self._span), block.dtype)
        buffer = np.concatenate([self._buffer, block, silence], axis=1)
        starts = self._given + _RUN * np.arange(int(buffer.shape[1] / self._step) // _RUN + 2)
        firsts, phases = np.divmod(starts * self._step, 1)
        firsts = firsts.astype(int) - self._dropped
        count = int(firsts.searchsorted(buffer.shape[1] - self._span, "right"))
        self._buffer = buffer[:, firsts[count] :].copy()
        self._given += count * _RUN
        self._dropped += int(firsts[count])
        if not count:
            return buffer[:, :0]
        return self._runs(buffer, firsts[:count], phases[:count])[:, :wanted]

    def _runs(self, buffer: Array, firsts: Array, phases: Array) -> Array:
        spans = sliding_window_view(buffer, self._span, axis=1)
        runs = np.empty((len(buffer), len(firsts), _RUN), buffer.dtype)
        alike = defaultdict(list)
        for number, phase in enumerate(phases.tolist()):
            alike[phase].append(number)
        most = max(CACHED_VALUES // (len(buffer) * self._span), 1)
        for phase, numbers in alike.items():
            weights = _weights_by_phase(self._step, self._span)(phase)
            for start in range(0, len(numbers), most):
                some = numbers[start : start + most]
                # NumPy lays picked spans out run by run, whichever axis they are picked on.
                picked = spans.swapaxes(0, 1)[firsts[some]].reshape(-1, self._span)
                runs[:, some] = (picked @ weights.T).reshape(len(some), -1, _RUN).swapaxes(0, 1)
        return runs.reshape(len(buffer), -1)


def sinc_reach(step: float) -> int:
    """How many inputs count on either side of an output, if outputs lie `step` inputs apart."""
    return ceil(_REACH * max(step, 1))


@lru_cache(maxsize=4)
def _weights_by_phase(step: float, span: int) -> Callable[[float], Array]:
    """At a rate like 173.61 Hz each run has its own phase, but every recording has the same."""
    remembering = lru_cache(_MOST_KEPT_WEIGHTS // (span * _RUN))
    return remembering(partial(sinc_weights, step, span=span, outputs=_RUN))


def sinc_weights(step: float, phase: float, span: int, outputs: int) -> Array:
    """(outputs, span). The first output lies `sinc_reach(step) + phase` inputs into the span."""
    reach = sinc_reach(step)
    distances = np.arange(span) - reach - phase - step * np.arange(outputs)[:, None]
    inside = np.maximum(1 - (distances / reach) ** 2, 0)
    taper = np.exp(_TAPER * (np.sqrt(inside) - 1)) * (inside > 0)
    weights = np.sinc(distances * _CUTOFF / max(step, 1)) * taper
    return weights / weights.sum(axis=1, keepdims=True)


def resample(x: ArrayLike, rate: float, new_rate: float) -> Array:
    """Change the sampling rate as the recipes do, without aliasing.

    Where both rates are below 8 kHz, a windowed sinc keeps frequencies up to 90% of the lower
    Nyquist frequency. Otherwise the library soxr does the work.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit.
    rate : float
        Their sampling rate in Hz.
    new_rate : float
        The rate that is wanted, in Hz.

    Returns
    -------
    ndarray of float64, shape (..., new_samples)
        Signals of the same duration, to the nearest sample.

    Examples
    --------
    >>> from soundmind.signal import resample
    >>> resample(np.zeros((19, 5000)), rate=500, new_rate=128).shape
    (19, 1280)
    """
    signals = checked_signals(x, "Resampling", min_samples=1)
    if not (rate > 0 and new_rate > 0):
        raise InputError(f"Rates must be above 0, not {rate:g} and {new_rate:g} Hz.")
    rows = signals.reshape(-1, signals.shape[-1])
    resampler = RunningResampler(rate, new_rate, len(rows), np.float64)
    # An offset would be a step at both ends.
    level = rows.mean(axis=-1, keepdims=True, dtype=np.float64)
    step = max(4 * CACHED_VALUES // len(rows), 1)
    blocks = [
        resampler.push(rows[:, start : start + step] - level, last=start + step >= rows.shape[1])
        + level
        for start in range(0, rows.shape[1], step)
    ]
    return np.hstack(blocks).reshape(*signals.shape[:-1], -1)
