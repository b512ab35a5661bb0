"""Two ways to measure where our time goes. Each gives the share of every cause that it names."""

import sys
import threading
from pathlib import Path

import numpy as np

from .race import least_times_s

_SAMPLES, _BETWEEN_SAMPLES_S = 300, 0.001
_WAITING = {"threading.py", "queue.py", "thread.py"}


def timed(parts):
    """`parts` are pieces of our work that can be run by themselves, by what they are."""

    def shares(race, clock, ours_s):
        parts_s = least_times_s(race, parts.values(), clock) / race.calls
        return dict(zip(parts, np.minimum(parts_s / ours_s, 1), strict=True))

    return shares


def sampled(places):
    """`places` are, for each cause, parts of the `file:function` below which its work lies."""

    def shares(race, clock, ours_s):
        stacks = _busy_stacks(race)
        return {
            cause: np.mean([any(place in stack for place in own) for stack in stacks])
            for cause, own in places.items()
        }

    return shares


def _busy_stacks(race):
    stacks, running, done = [], threading.Event(), threading.Event()

    def sample():
        while not done.wait(_BETWEEN_SAMPLES_S):
            for thread, frame in sys._current_frames().items() if running.is_set() else ():
                is_idle = Path(frame.f_code.co_filename).name in _WAITING
                if thread != sampler.ident and not is_idle:
                    stacks.append(" ".join(_calls(frame)))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        while len(stacks) < _SAMPLES:
            race.reset()
            running.set()
            race.ours()
            running.clear()
    finally:
        done.set()
        sampler.join()
    return stacks


def _calls(frame):
    while frame:
        yield f"{frame.f_code.co_filename}:{frame.f_code.co_name}"
        frame = frame.f_back
