"""Sample and approximate entropy from bit sets, 64 comparisons to an instruction.

The samples within reach of sample j are one run of the sorted signal. So a single sweep of the
sorted signal, turning bit j on where that run begins and off where it ends, gives every sample
the set of those near it. Template i matches template j if bit j is in the set of sample i, bit
j + 1 in that of sample i + 1, and so on: a shift and an AND for each. Taking the j one word at a
time keeps memory linear.

`sorters` is the argsort of `rows`, which NumPy finds several times faster than Numba.
"""

import math
from typing import Any

import numpy as np

from soundmind.errors import import_extra
from soundmind.recording import Array
from soundmind.signal.batches import compiled_kernel

numba = import_extra("numba", "features")

_WORD_BITS = 64


@compiled_kernel()
def sample_entropies(rows: Array, sorters: Array, order: int, tolerance: float) -> Array:
    templates = rows.shape[1] - order
    entropies = np.empty(len(rows))
    for row in range(len(rows)):
        shorter, longer = _count_matches(rows[row], sorters[row], order, tolerance)
        # The last short template has no next sample, so its matches drop out on both sides.
        alike = shorter.sum() - (2 * shorter[-1] - 1) - templates
        still_alike = longer.sum() - templates
        pairs = templates * (templates - 1) / 2
        entropies[row] = math.log(alike / still_alike if still_alike else pairs)
    return entropies


@compiled_kernel()
def approximate_entropies(rows: Array, sorters: Array, order: int, tolerance: float) -> Array:
    entropies = np.empty(len(rows))
    for row in range(len(rows)):
        shorter, longer = _count_matches(rows[row], sorters[row], order, tolerance)
        entropies[row] = _mean_log_share(shorter) - _mean_log_share(longer)
    return entropies


@numba.njit(nogil=True)
def _count_matches(x: Array, sorter: Array, order: int, tolerance: float) -> tuple[Array, Array]:
    """For each template of `order` samples, and of one more: how many match it, itself included."""
    n = len(x)
    low, high = _runs_within(x, sorter, tolerance * x.std())
    shorter, longer = np.zeros(n - order + 1, np.int64), np.zeros(n - order, np.int64)
    toggles = np.zeros(n + 1, np.uint64)
    near, alike = np.empty(n, np.uint64), np.empty(n, np.uint64)
    # Words overlap by `order` bits, so that each template lies whole in the word that counts it.
    stride = _WORD_BITS - order
    counted = (np.uint64(1) << np.uint64(stride)) - np.uint64(1)

    for start in range(0, n - order + 1, stride):
        for j in range(start, min(start + _WORD_BITS, n)):
            bit = np.uint64(1) << np.uint64(j - start)
            toggles[low[j]] ^= bit
            toggles[high[j]] ^= bit
        members = np.uint64(0)
        for rank in range(n):
            members ^= toggles[rank]
            # An unsigned index spares the test for a negative one.
            near[np.uint64(sorter[rank])] = members
        toggles.fill(0)

        for i in range(n):
            alike[i] = near[i] & counted
        for lag in range(1, order):
            _extend(alike, near, lag)
        _tally(shorter, alike)
        _extend(alike, near, order)
        _tally(longer, alike)
    return shorter, longer


@numba.njit(nogil=True)
def _runs_within(x: Array, sorter: Array, reach: float) -> tuple[Array, Array]:
    """For each sample, the ranks from `low` up to `high` of the samples within `reach` of it."""
    n = len(x)
    ordered = np.full(n + 4, np.inf)
    for rank in range(n):
        ordered[rank] = x[np.uint64(sorter[rank])]
    low, high = np.empty(n, np.uint32), np.empty(n, np.uint32)
    ends = np.zeros(n + 1, np.uint32)
    end = np.uint64(0)
    for rank in range(n):
        # Looking four ahead replaces a branch that is taken at random with one seldom taken.
        passed = 4
        while passed == 4:
            passed = 0
            for ahead in range(4):
                passed += ordered[end + np.uint64(ahead)] - ordered[rank] <= reach
            end += np.uint64(passed)
        high[np.uint64(sorter[rank])] = end
        ends[end] += 1
    # Nearness is mutual, so a sample's run begins after the samples whose runs end before it.
    ended = 0
    for rank in range(n):
        ended += ends[rank]
        low[np.uint64(sorter[rank])] = ended
    return low, high


@numba.njit(inline="always")
def _extend(alike: Array, near: Array, lag: int) -> None:
    later = near[lag:]
    for i in range(len(later)):
        alike[i] &= later[i] >> np.uint64(lag)


@numba.njit(inline="always")
def _tally(counts: Array, alike: Array) -> None:
    for i in range(len(counts)):
        counts[i] += _popcount(alike[i])


@numba.njit(nogil=True)
def _mean_log_share(counts: Array) -> float:
    total = 0.0
    for count in counts:
        total += math.log(count / len(counts))
    return total / len(counts)


def _define_popcount(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), emit


_popcount: Any = import_extra("numba.extending", "features").intrinsic(_define_popcount)
