"""Changing the sampling rate block by block."""

import numpy as np
import soxr

from soundmind.recording import Array


class RunningResampler:
    """Resamples consecutive (channels, samples) blocks, whatever their sizes, to one result."""

    def __init__(self, rate: float, new_rate: float, channels: int, dtype: type) -> None:
        self._stream = (
            None if rate == new_rate else soxr.ResampleStream(rate, new_rate, channels, dtype)
        )

    def push(self, block: Array, *, last: bool = False) -> Array:
        """What is ready so far. The filter holds a few samples back until the `last` block."""
        if self._stream is None:
            return block
        return self._stream.resample_chunk(np.ascontiguousarray(block.T), last).T
