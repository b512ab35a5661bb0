"""Wavelet entropy and wavelet-packet band energies.

Both transform the signal, less its mean, with Daubechies' wavelet of eight taps, treating it as
periodic: PyWavelets' "db4" in mode "periodization". That keeps the signal's energy, except that a
level of odd length repeats its last coefficient.
"""

import math
from collections.abc import Iterable

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals, map_rows

RHYTHMS_HZ = {"delta": (0.5, 4.0), "theta": (4.0, 8.0), "alpha": (8.0, 13.0), "beta": (13.0, 30.0)}

_LOW_PASS = (
    0.2303778133088965,
    0.7148465705529157,
    0.6308807679298589,
    -0.027983769416859854,
    -0.18703481171909309,
    0.030841381835560764,
    0.0328830116668852,
    -0.010597401785069032,
)
_HIGH_PASS = tuple(tap * (-1) ** k for k, tap in enumerate(reversed(_LOW_PASS)))
_TAPS = len(_LOW_PASS)


def wavelet_entropy(x: ArrayLike, *, levels: int | None = None) -> Array:
    """Wavelet entropy (Rosso et al. 2001) in nats, from (..., samples) to (...).

    It is the Shannon entropy of the shares of energy in each level's details and in the last
    approximation, and 0 for a constant signal. `levels` defaults to the most that leave seven
    coefficients or more, which is 6 for 512 samples.
    """
    if levels is not None and levels < 1:
        raise InputError(f"Wavelet entropy needs 1 level or more, not {levels}.")
    signals = checked_signals(x, "Wavelet entropy", min_samples=2 ** (levels or 1))
    depth = levels or max((signals.shape[-1] // (_TAPS - 1)).bit_length() - 1, 1)

    def entropies(rows: Array) -> Array:
        approximation = _centred(rows)
        energies = np.empty((len(rows), depth + 1))
        for level in range(depth):
            halves = _split(approximation)
            # The next level overwrites the approximation's energy with that of its details.
            energies[:, [level + 1, level]] = np.square(halves).sum(axis=-1)
            approximation = halves[:, :1].copy()
        present = energies > 0
        total = energies.sum(axis=1, keepdims=True)
        shares = np.divide(energies, total, out=np.ones_like(energies), where=present)
        return (shares * np.log(1 / shares)).sum(axis=1)

    return map_rows(entropies, signals)


def wavelet_packet_energies(
    x: ArrayLike,
    rate: float,
    *,
    bands_hz: Iterable[tuple[float, float]] = tuple(RHYTHMS_HZ.values()),
) -> Array:
    """The sum of squared packet coefficients in each band, from (..., samples) to (..., bands).

    The tree is split until its leaves are at most 1 Hz wide, or as far as a short signal allows.
    A leaf that straddles a band's edge counts in proportion. Beyond half the rate there is nothing.
    """
    signals = checked_signals(x, "A wavelet packet", min_samples=2)
    bands = list(bands_hz)
    if not 0 < rate < math.inf:
        raise InputError(f"A wavelet packet needs a rate above 0 Hz, not {rate}.")
    if not bands or not all(0 <= low < high for low, high in bands):
        raise InputError(f"Give bands as (low, high) in hertz, such as [(8, 13)], not {bands}.")
    depth = min(max(math.ceil(math.log2(rate / 2)), 1), signals.shape[-1].bit_length() - 1)
    edges_hz = np.linspace(0, rate / 2, 2**depth + 1)
    overlaps = np.array([np.diff(edges_hz.clip(low, high)) / edges_hz[1] for low, high in bands])
    # Each high-pass branch mirrors its spectrum, which leaves the tree in Gray-code order.
    ranks = np.arange(2**depth)
    by_frequency = ranks ^ (ranks >> 1)

    def energies(rows: Array) -> Array:
        nodes = _centred(rows)
        for _ in range(depth):
            nodes = _split(nodes)
        leaves = np.square(nodes).sum(axis=-1).take(by_frequency, axis=1)
        return (leaves[:, np.newaxis] * overlaps).sum(axis=-1)

    return map_rows(energies, signals)


def _centred(rows: Array) -> Array:
    """The root of each row's tree, as (rows, 1, samples)."""
    # A mean is rounded, so removing only that would leave a constant signal a trace of energy.
    shifted = rows - rows[:, :1]
    return (shifted - shifted.mean(axis=1, keepdims=True))[:, np.newaxis]


@njit(cache=True, nogil=True, fastmath={"contract"})
def _split(nodes: Array) -> Array:
    """Turn each of (rows, nodes, coefficients) into two of half the length, low band first."""
    n_rows, n_nodes, n = nodes.shape
    half = (n + 1) // 2
    children = np.empty((n_rows, 2 * n_nodes, half))
    sources = np.empty(2 * half + _TAPS - 2, np.uint32)
    for i in range(len(sources)):
        sources[i] = min((i + 1 - _TAPS // 2) % (2 * half), n - 1)
    wrapped = np.empty(len(sources))

    for row in range(n_rows):
        for node in range(n_nodes):
            for i in range(len(sources)):
                wrapped[i] = nodes[row, node, sources[i]]
            for i in range(half):
                low = high = 0.0
                for k in range(_TAPS):
                    low += _LOW_PASS[k] * wrapped[2 * i + k]
                    high += _HIGH_PASS[k] * wrapped[2 * i + k]
                children[row, 2 * node, i], children[row, 2 * node + 1, i] = low, high
    return children
