"""Cutting a stream of blocks into windows."""

import numpy as np
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals

_SHORTEST_TAIL = 0.1


class Windower:
    """Takes consecutive (channels, samples) blocks.

    Both methods return the windows' first samples, and the windows as (windows, channels, samples).
    """

    def __init__(self, channels: int, length: int, hop: int) -> None:
        self._length, self._hop = length, hop
        self._buffer: Array = np.empty((channels, 0), np.float32)
        self._received = 0
        self._next_start = 0

    def push(self, block: Array) -> tuple[Array, Array]:
        buffer = np.concatenate([self._buffer, block], axis=-1)
        self._received += block.shape[-1]
        starts = np.arange(self._next_start, self._received - self._length + 1, self._hop)
        self._next_start += len(starts) * self._hop
        self._buffer = buffer[:, -self._length :].copy()
        windows = np.empty((len(starts), len(buffer), self._length), buffer.dtype)
        for window, start in zip(windows, starts - self._received + buffer.shape[-1], strict=True):
            window[:] = buffer[:, start : start + self._length]
        return starts, windows

    def finish(self) -> tuple[Array, Array]:
        """One more window, ending with the stream, unless next to nothing is left uncovered.

        A stream shorter than a window is one window of its own length.
        """
        uncovered = self._received - (self._next_start - self._hop + self._length)
        if self._next_start:
            count = int(uncovered > _SHORTEST_TAIL * self._length)
        else:
            count = min(self._received, 1)
        return np.full(count, self._received - self._buffer.shape[-1]), self._buffer[None][:count]


def cut_windows(x: ArrayLike, length: int, *, hop: int | None = None) -> Array:
    """(..., samples) as (windows, ..., length), cut as the recipes cut it: see `Windower`."""
    signals = checked_signals(x, "Cutting windows", min_samples=1)
    hop = length if hop is None else hop
    if not 1 <= hop <= length:
        raise InputError(f"The hop must be from 1 to the window's length of {length}, not {hop}.")
    rows = signals.reshape(-1, signals.shape[-1])
    windower = Windower(len(rows), length, hop)
    windows = np.concatenate(
        [cut for _, cut in (windower.push(rows), windower.finish()) if len(cut)]
    )
    return windows.reshape(len(windows), *signals.shape[:-1], -1)
