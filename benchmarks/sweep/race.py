"""What a row of the sweep is, and how its two sides are compared and timed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

ROWS = []
SERVERS = set()
"""The running processes whose CPU time counts as that of a request."""

_BURST_S, _ENOUGH_S, _MOST_ROUNDS = 0.01, 0.6, 7
# A row this slow that has no peer to be fair to is run once.
_LONG_S = 4


@dataclass
class Race:
    input: str
    ours: Callable[[], object]
    theirs: Callable[[], object] | None = None
    tolerance: float | None = None
    """How far the results may differ, as a share of the largest value."""
    agree: Callable[[object, object], bool] | None = None
    """Judges the two results, where they are not arrays that should be alike."""
    reset: Callable[[], object] = lambda: None
    """Untimed, before each call: it undoes whatever would let us answer from a cache."""
    calls: int = 1
    """How many calls one run of a side stands for."""
    limit_s: float | None = None
    cause: Callable[..., dict[str, float]] | None = None
    """From `causes`: where our time goes. It is measured only if we are not twice as fast."""


@dataclass(frozen=True)
class Row:
    name: str
    """Its first word is the command, public name or route that it covers."""
    interface: str
    peer: str
    prepare: Callable[..., Race]
    """From the `Inputs`, and whether the large one is wanted."""
    sizes: tuple[bool, ...]


def row(name, interface, peer="", *, sized=True):
    def register(prepare):
        ROWS.append(Row(name, interface, peer, prepare, (False, True) if sized else (False,)))
        return prepare

    return register


def cpu_time():
    """Of this process, its finished children and the servers. It needs Linux."""
    import resource

    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    # This is how the kernel numbers the CPU clock of a process.
    servers_s = sum(time.clock_gettime(~pid << 3 | 2) for pid in SERVERS)
    return time.process_time() + children.ru_utime + children.ru_stime + servers_s


def measure(race, clock):
    """Our time, and the peer's if there is one, once their results are known to agree."""
    sides = [side for side in (race.ours, race.theirs) if side]
    # The first run compiles, imports and fills the system's cache, and is seldom the quickest.
    first_s, results = zip(*(_timed(race, side, clock) for side in sides), strict=True)
    _check(race, *results)
    if not race.theirs and first_s[0] > _LONG_S:
        return first_s
    return np.minimum(first_s, least_times_s(race, sides, clock)) / race.calls


def least_times_s(race, sides, clock):
    """The sides take turns, so that both meet the same machine."""
    rounds = []
    while len(rounds) < _MOST_ROUNDS and np.sum(rounds) < _ENOUGH_S:
        rounds.append([_burst_s(race, side, clock) for side in sides])
    return np.min(rounds, axis=0)


def _burst_s(race, side, clock):
    times_s = []
    while sum(times_s) < _BURST_S:
        times_s.append(_timed(race, side, clock)[0])
    return statistics.median(times_s)


def _timed(race, side, clock):
    race.reset()
    start = clock()
    result = side()
    return clock() - start, result


def _check(race, ours, theirs=None):
    if race.agree and not race.agree(ours, theirs):
        raise AssertionError(f"The results do not agree:\n{ours!r:.500}\n{theirs!r:.500}")
    if race.tolerance is not None:
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        allowed = race.tolerance * np.abs(theirs).max()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed)
