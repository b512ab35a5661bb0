"""The rows of an array, sampled, or gathered by a key such as their item or group."""

import numpy as np

from soundmind.recording import Array


def rows_by(keys: Array) -> list[Array]:
    """The row numbers of each distinct key, in order of the keys."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def sampled_rows(count: int, most: int) -> Array:
    """At most `most` of `count` row numbers, in order and spread over them all.

    One is drawn from each stretch, since at a fixed step classes that take turns would be missed.
    """
    step = max(-(-count // most), 1)
    starts = np.arange(0, count, step)
    return np.random.default_rng(0).integers(starts, np.minimum(starts + step, count))


def mean_by(keys: Array, values: Array) -> Array:
    """The mean of `values` along the first axis for each distinct key, in order of the keys."""
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    sums = np.add.reduceat(values[order], starts, axis=0)
    return sums / counts.reshape(-1, *[1] * (values.ndim - 1)).astype(values.dtype)
