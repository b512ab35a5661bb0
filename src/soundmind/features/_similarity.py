"""Sums the fuzzy similarity of all pairs of templates, in a loop that the compiler vectorises."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from soundmind.errors import import_extra
from soundmind.recording import Array
from soundmind.signal.batches import compiled_kernel

numba = import_extra("numba", "features")

# 2^x from -1/2 to 1/2, good to 3e-7, highest power first. The library's exp does not vectorise.
_EXP2 = tuple(
    Chebyshev.interpolate(np.exp2, 5, domain=(-0.5, 0.5))
    .convert(kind=Polynomial)
    .coef[::-1]
    .astype(np.float32)
)
_MOST_HALVINGS = np.float32(100)
# Loops are padded to a multiple of this, since a scalar remainder would cost as much as the rest.
_LANES = 64
_FAR_AWAY = 1e15


@compiled_kernel(fastmath=True)
def total_similarity(rows: Array, lags: tuple[int, ...], templates: int, tolerance: float) -> Array:
    """The sum of exp(-d² / tolerance) over the pairs of the first `templates` of each row.

    `lags` is (0, 1, ...) up to the length of a template. A tuple's length is part of its type, so
    the loop over it is unrolled.

    The templates stand in a ring, and each is paired with the one `offset` places on. Unlike the
    rows of a triangle, these loops are all of one length.
    """
    padded = -(-templates // _LANES) * _LANES
    fixed = np.full((len(lags), padded), _FAR_AWAY, np.float32)
    ring = np.zeros((len(lags), templates + padded), np.float32)
    totals = np.zeros(len(rows))

    for row in range(len(rows)):
        x = rows[row]
        variance = x.var()
        # At this scale the similarity is 2^-d².
        scale = 1 / math.sqrt(variance * tolerance * math.log(2)) if x.min() < x.max() else 0.0
        for i in range(templates):
            mean = 0.0
            for lag in range(len(lags)):
                mean += x[i + lag] / len(lags)
            for lag in range(len(lags)):
                fixed[lag, i] = ring[lag, i] = ring[lag, templates + i] = (
                    x[i + lag] - mean
                ) * scale

        for offset in range(1, templates // 2 + 1):
            total = np.float32(0)
            for i in range(padded):
                distance = np.float32(0)
                for lag in range(len(lags)):
                    distance = max(distance, abs(fixed[lag, i] - ring[lag, np.uint64(i + offset)]))
                total += _half_to_the(min(distance * distance, _MOST_HALVINGS))
            # Halfway round the ring, each pair meets twice.
            totals[row] += total / 2 if 2 * offset == templates else total
    return totals


@numba.njit(inline="always")
def _half_to_the(power: np.float32) -> np.float32:
    whole = np.rint(power)
    fraction = np.float32(0)
    for coefficient in _EXP2:
        fraction = fraction * (whole - power) + coefficient
    # The whole halvings go straight into the exponent field of a float.
    return fraction * np.int32((127 - np.int32(whole)) << 23).view(np.float32)
