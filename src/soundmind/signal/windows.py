"""Cutting a stream of blocks into windows."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals

_SHORTEST_TAIL = 0.1


class Windower:
    """Takes consecutive (channels, samples) blocks, and cuts a window at every one of `hops`.

    Both methods return the windows' first samples, and the windows as (windows, channels, samples).
    """

    def __init__(self, channels: int, length: int, *hops: int) -> None:
        self._length, self._hops = length, hops
        self._buffer: Array = np.empty((channels, 0), np.float32)
        self._received = 0

    @property
    def next_stop(self) -> int:
        """How many samples must have come for the next window to be complete."""
        return min(self._next_start(hop) for hop in self._hops) + self._length

    def push(self, block: Array) -> tuple[Array, Array]:
        buffer = np.concatenate([self._buffer, block], axis=-1)
        last = self._received + block.shape[-1] - self._length
        grids = (np.arange(self._next_start(hop), last + 1, hop) for hop in self._hops)
        starts = reduce(np.union1d, grids)
        self._received += block.shape[-1]
        self._buffer = buffer[:, -self._length :].copy()
        return starts, _cut(buffer, starts - self._received + buffer.shape[-1], self._length)

    def finish(self) -> tuple[Array, Array]:
        """One more window, ending with the stream, if any hop `leaves_a_tail`."""
        count = int(any(self.leaves_a_tail()))
        return np.full(count, self._received - self._buffer.shape[-1]), self._buffer[None][:count]

    def leaves_a_tail(self) -> list[bool]:
        return [_leaves_a_tail(self._received, self._length, hop) for hop in self._hops]

    def _next_start(self, hop: int) -> int:
        return max((self._received - self._length) // hop + 1, 0) * hop


def _leaves_a_tail(total: int, length: int, hop: int) -> bool:
    """Unless next to nothing is left. A stream shorter than a window is one of its own length."""
    if total < length:
        return total > 0
    return (total - length) % hop > _SHORTEST_TAIL * length


def _cut(rows: Array, starts: Array, length: int) -> Array:
    windows = np.empty((len(starts), len(rows), length), rows.dtype)
    for window, start in zip(windows, starts.tolist(), strict=True):
        window[:] = rows[:, start : start + length]
    return windows


def cut_windows(x: ArrayLike, length: int, *, hop: int | None = None) -> Array:
    """Cut signals into windows of one length, as the recipes do.

    If more than a tenth of a window is left over, one more window ends with the signal. A signal
    that is shorter than a window is one window of its own length.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit.
    length : int
        The length of a window in samples.
    hop : int, optional
        The number of samples from one window to the next, from 1 to `length`. By default the
        windows do not overlap.

    Returns
    -------
    ndarray, shape (windows, ..., length)
        Copies of the windows, as floats.

    Examples
    --------
    >>> from soundmind.signal import cut_windows
    >>> cut_windows(np.arange(7), 4, hop=2).tolist()
    [[0.0, 1.0, 2.0, 3.0], [2.0, 3.0, 4.0, 5.0], [3.0, 4.0, 5.0, 6.0]]
    """
    signals = checked_signals(x, "Cutting windows", min_samples=1)
    hop = length if hop is None else hop
    if not 1 <= hop <= length:
        raise InputError(f"The hop must be from 1 to the window's length of {length}, not {hop}.")
    total = signals.shape[-1]
    tail = [max(total - length, 0)] * _leaves_a_tail(total, length, hop)
    starts = np.array([*range(0, total - length + 1, hop), *tail])
    rows = signals.reshape(-1, total).astype(np.result_type(signals, np.float32), copy=False)
    return _cut(rows, starts, min(length, total)).reshape(len(starts), *signals.shape[:-1], -1)
