"""Cuts trials out of a live source, at its markers or at a steady pace."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from soundmind.data.labels.events import is_among
from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.tasks.trials import Trials

LATEST_MARKER_S = 30.0
MOST_WAITING = 1000


class TrialCutter:
    """For one connection to a source. Places count its samples, the dropped ones included."""

    def __init__(self, trials: Trials, rate: float, every_s: float | None) -> None:
        self._trials, self._rate = trials, rate
        offset, stop = trials.bounds(0, rate)
        self._length = stop - offset
        self._memory = self._length + max(-offset, 0) + round(LATEST_MARKER_S * rate)
        self._hop = every_s and max(round(every_s * rate), 1)
        self._blocks: deque[tuple[int, Array]] = deque()
        self._end = self._next = 0
        self._waiting: set[int] = set()
        self._done: deque[int] = deque(maxlen=MOST_WAITING)

    def mark(self, text: str | None, at_s: float) -> None:
        """Ask for the trial around this event, unless the model is for other events."""
        start, _ = self._trials.bounds(at_s, self._rate)
        # An event that is marked twice, as by a trigger and an annotation, is one trial.
        if start in self._done or not (text is None or is_among(text, self._trials.events)):
            return
        if len(self._waiting) >= MOST_WAITING:
            raise InputError(
                f"{MOST_WAITING:,} markers are waiting for their samples. Send each when it occurs."
            )
        self._waiting.add(start)

    def push(self, block: Array, place: int) -> None:
        """Take (channels, samples) that start at `place`."""
        if not self._blocks:
            self._next = place
        self._blocks.append((place, block))
        self._end = place + block.shape[1]
        while self._blocks[0][0] + self._blocks[0][1].shape[1] < place - self._memory:
            self._blocks.popleft()
        while self._hop and self._next + self._length <= self._end:
            self._waiting.add(self._next)
            self._next += int(self._hop)

    def interrupt(self) -> None:
        """No trial spans a gap."""
        self._blocks.clear()

    def cut(self, *, last: bool = False) -> Iterator[tuple[int, Array | None]]:
        """The place and samples of each trial whose time is over. None if some are missing."""
        for start in sorted(s for s in self._waiting if last or s + self._length <= self._end):
            self._waiting.remove(start)
            self._done.append(start)
            stop = start + self._length
            if not self._blocks or start < self._blocks[0][0] or stop > self._end:
                yield start, None
                continue
            pieces = [
                block[:, max(start - place, 0) : stop - place]
                for place, block in self._blocks
                if start - block.shape[1] < place < stop
            ]
            yield start, np.hstack(pieces)
