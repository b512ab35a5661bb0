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
    return map_rows(lambda rows: _entropies(rows, int(depth)), signals)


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
    members = np.empty((len(ranks), len(bands)))
    members[ranks ^ (ranks >> 1)] = overlaps.T
    return map_rows(lambda rows: _leaf_energies(rows, depth) @ members, signals)


@njit(cache=True, nogil=True)
def _entropies(rows: Array, depth: int) -> Array:
    entropies, energies = np.zeros(len(rows)), np.empty(depth + 1)
    details, scratch = np.empty(rows.shape[1]), np.empty((2, rows.shape[1] + _TAPS))
    for row in range(len(rows)):
        approximation = _centred(rows[row])
        for level in range(depth):
            half = (len(approximation) + 1) // 2
            _split(approximation, approximation[:half], details[:half], scratch)
            approximation, energies[level] = approximation[:half], _energy(details[:half])
        energies[depth] = _energy(approximation)
        total = energies.sum()
        for energy in energies:
            if energy > 0:
                entropies[row] += energy / total * math.log(total / energy)
    return entropies


@njit(cache=True, nogil=True)
def _leaf_energies(rows: Array, depth: int) -> Array:
    energies = np.empty((len(rows), 2**depth))
    # Odd lengths are rounded up, by less than one coefficient for each leaf.
    room = rows.shape[1] + 2**depth
    nodes, children, scratch = np.empty(room), np.empty(room), np.empty((2, room + _TAPS))
    for row in range(len(rows)):
        n = rows.shape[1]
        for i, sample in enumerate(_centred(rows[row])):
            nodes[i] = sample
        for level in range(depth):
            half = (n + 1) // 2
            for node in range(2**level):
                pair = children[2 * node * half : 2 * (node + 1) * half]
                _split(nodes[node * n : (node + 1) * n], pair[:half], pair[half:], scratch)
            nodes, children, n = children, nodes, half
        for leaf in range(2**depth):
            energies[row, leaf] = _energy(nodes[leaf * n : (leaf + 1) * n])
    return energies


@njit(inline="always")
def _centred(x: Array) -> Array:
    # A mean is rounded, so removing only that would leave a constant signal a trace of energy.
    x -= x[0]
    x -= _sum(x) / len(x)
    return x


@njit(fastmath={"reassoc"})
def _sum(x: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


@njit(fastmath={"reassoc", "contract"})
def _energy(x: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * x[i]
    return total


@njit(fastmath={"contract"})
def _split(x: Array, low: Array, high: Array, scratch: Array) -> None:
    """Fill the two bands of half the length. Either may overwrite `x`."""
    # With alternate samples side by side, the filters read in order, and so they vectorise.
    odd, even, half = scratch[0], scratch[1], len(low)
    for i in range(half - 1):
        even[i + 1], odd[i + 2] = x[2 * i], x[2 * i + 1]
    even[half], odd[half + 1] = x[2 * half - 2], x[-1]
    # The signal is periodic.
    odd[1], even[0] = odd[half + 1], even[half]
    odd[0], even[half + 1] = odd[half], even[1]
    odd[half + 2], even[half + 2] = odd[2], even[2]
    for i in range(half):
        slow = fast = 0.0
        for k in range(_TAPS // 2):
            slow += _LOW_PASS[2 * k] * odd[i + k] + _LOW_PASS[2 * k + 1] * even[i + k]
            fast += _HIGH_PASS[2 * k] * odd[i + k] + _HIGH_PASS[2 * k + 1] * even[i + k]
        low[i], high[i] = slow, fast
