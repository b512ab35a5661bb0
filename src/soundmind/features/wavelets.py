"""Wavelet entropy and wavelet-packet band energies.

Both transform the signal, less its mean, with Daubechies' wavelet of eight taps, treating it as
periodic: PyWavelets' "db4" in mode "periodization". That keeps the signal's energy, except that a
level of odd length repeats its last coefficient.
"""

import math
from collections.abc import Iterable

import numpy as np
import pywt
from numpy.typing import ArrayLike
from scipy.special import entr

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals, map_rows

RHYTHMS_HZ = {"delta": (0.5, 4.0), "theta": (4.0, 8.0), "alpha": (8.0, 13.0), "beta": (13.0, 30.0)}

_WAVELET = pywt.Wavelet("db4")


def wavelet_entropy(x: ArrayLike, *, levels: int | None = None) -> Array:
    """Measure how evenly a signal's energy is spread over octaves.

    It is the Shannon entropy of the shares of energy in each level's details and in the last
    approximation, with the wavelet db4.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit.
    levels : int, optional
        The depth of the transform. By default it is the most that leaves seven coefficients or
        more, which is 6 for 512 samples.

    Returns
    -------
    ndarray, shape (...)
        In nats, and 0 for a constant signal.

    References
    ----------
    Rosso et al. (2001). Wavelet entropy: a new tool for analysis of short duration brain electrical
    signals.

    Examples
    --------
    >>> from soundmind.features import wavelet_entropy
    >>> wave, noise = np.sin(np.arange(512) / 4), np.random.default_rng(0).normal(size=512)
    >>> wavelet_entropy([wave, noise]).round(1).tolist()
    [0.7, 1.3]
    """
    if levels is not None and levels < 1:
        raise InputError(f"Wavelet entropy needs 1 level or more, not {levels}.")
    signals = checked_signals(x, "Wavelet entropy", min_samples=2 ** (levels or 1))
    depth = levels or max(pywt.dwt_max_level(signals.shape[-1], _WAVELET), 1)
    return map_rows(lambda rows: _entropies(rows, int(depth)), signals)


def wavelet_packet_energies(
    x: ArrayLike,
    rate: float,
    *,
    bands_hz: Iterable[tuple[float, float]] = tuple(RHYTHMS_HZ.values()),
) -> Array:
    """Compute the energy in frequency bands, from a packet transform with the wavelet db4.

    The tree is split until its leaves are at most 1 Hz wide, or as far as a short signal allows. A
    leaf that straddles a band's edge counts in proportion.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit.
    rate : float
        The sampling rate in Hz. There is no energy beyond half of it.
    bands_hz : iterable of (float, float)
        The edges of each band in Hz. By default the bands are delta (0.5 to 4), theta (4 to 8),
        alpha (8 to 13) and beta (13 to 30).

    Returns
    -------
    ndarray, shape (..., bands)
        The sum of the squared coefficients, in the signal's unit squared.

    References
    ----------
    Coifman and Wickerhauser (1992). Entropy-based algorithms for best basis selection.

    Examples
    --------
    >>> from soundmind.features import wavelet_packet_energies
    >>> alpha = np.sin(2 * np.pi * 11 * np.arange(512) / 128)
    >>> int(wavelet_packet_energies(alpha, rate=128).argmax())  # the third band
    2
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


def _entropies(rows: Array, depth: int) -> Array:
    approximation, levels = _centred(rows), []
    for _ in range(depth):
        approximation, details = _split(approximation)
        levels.append(details)
    energies = np.column_stack([np.vecdot(level, level) for level in (*levels, approximation)])
    totals = energies.sum(axis=1, keepdims=True)
    return entr(energies / np.where(totals > 0, totals, 1)).sum(axis=1)


def _leaf_energies(rows: Array, depth: int) -> Array:
    # One call splits all nodes of a level, which is several times as fast as pywt.WaveletPacket.
    nodes = _centred(rows)[:, None]
    for level in range(1, depth + 1):
        halves = np.stack(_split(nodes), axis=2)
        nodes = halves.reshape(len(rows), 2**level, halves.shape[-1])
    return np.vecdot(nodes, nodes)


def _centred(rows: Array) -> Array:
    # A mean is rounded, so removing only that would leave a constant signal a trace of energy.
    rows = rows - rows[:, :1]
    return rows - rows.mean(axis=1, keepdims=True)


def _split(x: Array) -> tuple[Array, Array]:
    return pywt.dwt(x, _WAVELET, "periodization")
