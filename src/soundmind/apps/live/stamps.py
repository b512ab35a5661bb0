"""Finds dropped samples from their time stamps, as they arrive.

As in `io.clocks`, a loss is a delay that is never made up. A live source cannot look ahead, so
late samples are held back until the stream has caught up, or has clearly failed to.
"""

from collections.abc import Iterator

import numpy as np

from soundmind.apps.live.events import Dropped
from soundmind.recording import Array

_MEMORY_S = 2.0
_PATIENCE_S = 1.0
_MOST_JITTER_S = 0.1


class StampWatch:
    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._count = 0
        self._recent_s: Array = np.empty(0)
        self._held: list[Array] = []
        self._held_s: Array = np.empty(0)

    def push(self, block: Array, stamps_s: Array) -> Iterator[Array | Dropped]:
        """Take (channels, samples). Yield what is known to be unbroken, and the gaps between."""
        delays_s = stamps_s - (self._count + np.arange(len(stamps_s))) / self._rate
        self._count += len(stamps_s)
        self._held.append(block)
        self._held_s = np.concatenate([self._held_s, np.nan_to_num(delays_s).clip(-1e10, 1e10)])
        patience = max(2, round(_PATIENCE_S * self._rate))
        while len(self._held_s):
            ahead_s = self._held_s[:patience]
            usual_s = self._recent_s if len(self._recent_s) else ahead_s[:1]
            on_time = np.flatnonzero(ahead_s <= usual_s.min() + self._tolerance_s())
            if len(on_time):
                yield self._release(on_time[-1] + 1)
            elif len(ahead_s) < patience:
                return
            else:
                loss_s = ahead_s.min() - usual_s.min()
                # Shifted rather than forgotten, since the source's jitter is what it was.
                self._recent_s = self._recent_s + loss_s
                yield Dropped(max(1, round(loss_s * self._rate)) / self._rate)

    def _tolerance_s(self) -> float:
        is_known = len(self._recent_s) >= _PATIENCE_S * self._rate
        jitter_s = min(np.ptp(self._recent_s), _MOST_JITTER_S) if is_known else _MOST_JITTER_S
        return jitter_s + 0.75 / self._rate

    def _release(self, count: int) -> Array:
        held = np.concatenate(self._held, axis=1)
        recent_s = np.concatenate([self._recent_s, self._held_s[:count]])
        self._recent_s = recent_s[-max(2, round(_MEMORY_S * self._rate)) :]
        self._held, self._held_s = [held[:, count:]], self._held_s[count:]
        return held[:, :count]
