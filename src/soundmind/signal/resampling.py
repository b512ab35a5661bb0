"""Changing the sampling rate block by block."""

from functools import lru_cache
from math import ceil

import numpy as np
import soxr
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals

# soxr gathers about 900 samples before it gives any: no time in sound, but 7 s of EEG at 128 Hz.
_SOXR_FROM_HZ = 8000
# Flat up to 90% of the lower Nyquist frequency, and 90 dB down from it on.
_CUTOFF, _REACH, _TAPER = 0.95, 64, 10.0
_RUN = 32


class RunningResampler:
    """Resamples consecutive (channels, samples) blocks, whatever their sizes, to one result."""

    def __init__(self, rate: float, new_rate: float, channels: int, dtype: type) -> None:
        self._sinc = self._soxr = None
        if max(rate, new_rate) < _SOXR_FROM_HZ and rate != new_rate:
            self._sinc = _SincResampler(rate / new_rate, channels, dtype)
        elif rate != new_rate:
            self._soxr = soxr.ResampleStream(rate, new_rate, channels, dtype)

    def push(self, block: Array, *, last: bool = False) -> Array:
        """What is ready so far. The filter holds a few samples back until the `last` block."""
        if self._soxr:
            return self._soxr.resample_chunk(np.ascontiguousarray(block.T), last).T
        return self._sinc.push(block, last=last) if self._sinc else block


class _SincResampler:
    """Gives `_RUN` samples at a time, each run by the same product, so that rounding is alike."""

    def __init__(self, step: float, channels: int, dtype: type) -> None:
        self._step = step
        self._reach = ceil(_REACH * max(step, 1))
        self._span = ceil(_RUN * step) + 2 * self._reach + 1
        self._buffer: Array = np.zeros((self._reach, channels), dtype)
        self._received = self._dropped = self._given = 0

    def push(self, block: Array, *, last: bool) -> Array:
        self._received += block.shape[-1]
        wanted = int(self._received / self._step + 0.5) - self._given
        silence = np.zeros((last * self._span, len(block)), block.dtype)
        buffer = np.ascontiguousarray(np.concatenate([self._buffer, block.T, silence]))
        runs = [buffer[:0]]
        while True:
            first, phase = divmod(self._given * self._step, 1)
            buffer, self._dropped = buffer[int(first) - self._dropped :], int(first)
            if len(buffer) < self._span:
                break
            runs.append(_weights(self._step, phase, self._reach, self._span) @ buffer[: self._span])
            self._given += _RUN
        self._buffer = buffer.copy()
        return np.concatenate(runs, dtype=buffer.dtype)[:wanted].T


@lru_cache(maxsize=64)
def _weights(step: float, phase: float, reach: int, span: int) -> Array:
    distances = np.arange(span) - reach - phase - step * np.arange(_RUN)[:, None]
    inside = np.maximum(1 - (distances / reach) ** 2, 0)
    taper = np.exp(_TAPER * (np.sqrt(inside) - 1)) * (inside > 0)
    weights = np.sinc(distances * _CUTOFF / max(step, 1)) * taper
    return weights / weights.sum(axis=1, keepdims=True)


def resample(x: ArrayLike, rate: float, new_rate: float) -> Array:
    """The recipes' resampling, along the last axis."""
    signals = checked_signals(x, "Resampling", min_samples=1)
    if not (rate > 0 and new_rate > 0):
        raise InputError(f"Rates must be above 0, not {rate:g} and {new_rate:g} Hz.")
    rows = signals.reshape(-1, signals.shape[-1]).astype(np.float64)
    resampler = RunningResampler(rate, new_rate, len(rows), np.float64)
    # An offset would be a step at both ends.
    level = rows.mean(axis=-1, keepdims=True)
    return (resampler.push(rows - level, last=True) + level).reshape(*signals.shape[:-1], -1)
