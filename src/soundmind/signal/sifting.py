"""Empirical mode decomposition: a signal as a sum of oscillations, fastest first."""

import numpy as np
from numpy.typing import ArrayLike

from soundmind.errors import InputError, import_extra
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals, compiled_kernel, map_rows

numba = import_extra("numba", "features")


def emd(
    x: ArrayLike, *, modes: int | None = None, tolerance: float = 0.05, max_sifts: int = 30
) -> Array:
    """Split signals into oscillations, fastest first, by empirical mode decomposition.

    A sift subtracts the mean of two natural cubic splines, through the maxima and through the
    minima. At each end of the signal a spline takes the height of its nearest extremum, or of the
    end sample if that lies further out.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit.
    modes : int, optional
        How many modes to take out, by default the base-2 logarithm of the length. Once fewer than
        three extrema are left, the remaining modes are zero.
    tolerance : float
        A mode is done when a sift removes less than this share of its energy.
    max_sifts : int
        A mode is also done after this many sifts, so the decomposition always ends.

    Returns
    -------
    ndarray, shape (..., modes + 1, samples)
        The modes and then the residue. They sum to the signal.

    References
    ----------
    Huang et al. (1998). The empirical mode decomposition and the Hilbert spectrum for nonlinear and
    non-stationary time series analysis.

    Examples
    --------
    >>> from soundmind.signal import emd
    >>> fast, slow = np.sin(np.arange(1000) / 2), np.sin(np.arange(1000) / 30)
    >>> mode, residue = emd(fast + slow, modes=1)
    >>> print(f"{np.corrcoef(mode, fast)[0, 1]:.1f} {np.corrcoef(residue, slow)[0, 1]:.1f}")
    1.0 1.0
    """
    signals = checked_signals(x, "EMD", min_samples=1)
    count = signals.shape[-1].bit_length() - 1 if modes is None else modes
    if count < 0 or max_sifts < 1 or not tolerance >= 0:
        raise InputError(
            "EMD needs modes and tolerance of 0 or more and max_sifts of 1 or more, "
            f"not {count}, {tolerance} and {max_sifts}."
        )

    def decompose(rows: Array) -> Array:
        parts = np.zeros((len(rows), count + 1, rows.shape[1]))
        parts[:, -1] = rows
        _peel_modes(parts, float(tolerance), int(max_sifts))
        return parts

    return map_rows(decompose, signals)


@compiled_kernel(error_model="numpy")
def _peel_modes(parts: Array, tolerance: float, max_sifts: int) -> None:
    """Move one mode after another out of the residue, which is the last row of each signal."""
    n = parts.shape[2]
    peaks, troughs = np.empty(n + 2, np.int64), np.empty(n + 2, np.int64)
    envelopes = np.empty(n)
    scratch = np.empty((3, n + 2))

    for row in range(len(parts)):
        residue = parts[row, -1]
        for index in range(parts.shape[1] - 1):
            mode = parts[row, index]
            n_peaks, n_troughs = _find_extrema(residue, peaks, troughs)
            if n_peaks + n_troughs < 3:
                break
            for i in range(n):
                mode[i] = residue[i]
            for _ in range(max_sifts):
                envelopes.fill(0.0)
                _add_envelope(envelopes, mode, peaks[: n_peaks + 2], 1.0, scratch)
                _add_envelope(envelopes, mode, troughs[: n_troughs + 2], -1.0, scratch)
                energy = removed = 0.0
                for i in range(n):
                    mean = envelopes[i] / 2
                    energy += mode[i] * mode[i]
                    removed += mean * mean
                    mode[i] -= mean
                if removed < tolerance * energy:
                    break
                n_peaks, n_troughs = _find_extrema(mode, peaks, troughs)
                if n_peaks + n_troughs < 3:
                    break
            for i in range(n):
                residue[i] -= mode[i]


@numba.njit(nogil=True)
def _find_extrema(x: Array, peaks: Array, troughs: Array) -> tuple[int, int]:
    """List each kind of extremum between the two ends of `x`. A plateau counts at its middle."""
    n_peaks = n_troughs = 0
    rising = falling = False
    arrival = 0
    for i in range(len(x) - 1):
        if x[i + 1] == x[i]:
            continue
        # Turns in noise are unpredictable, so always write, and advance only past a true one.
        peaks[n_peaks + 1] = troughs[n_troughs + 1] = (arrival + i) // 2
        rises = x[i + 1] > x[i]
        n_peaks += rising & ~rises
        n_troughs += falling & rises
        rising, falling, arrival = rises, ~rises, i + 1
    peaks[0] = troughs[0] = 0
    peaks[n_peaks + 1] = troughs[n_troughs + 1] = len(x) - 1
    return n_peaks, n_troughs


@numba.njit(error_model="numpy", fastmath={"contract"})
def _add_envelope(total: Array, x: Array, knots: Array, side: float, scratch: Array) -> None:
    """Add the spline through `x` at `knots`: above the signal for `side` 1, below it for -1."""
    last = len(knots) - 1
    height, factor, bend = scratch[0], scratch[1], scratch[2]
    for k in range(last + 1):
        height[k] = x[knots[k]]
    height[0] = side * max(side * height[0], side * height[1])
    height[last] = side * max(side * height[last], side * height[last - 1])

    # The Thomas algorithm gives `bend`, a sixth of the second derivative at each knot.
    factor[0] = bend[0] = bend[last] = 0.0
    for k in range(1, last):
        left, right = knots[k] - knots[k - 1], knots[k + 1] - knots[k]
        turn = (height[k + 1] - height[k]) / right - (height[k] - height[k - 1]) / left
        pivot = 2 * (left + right) - left * factor[k - 1]
        factor[k] = right / pivot
        bend[k] = (turn - left * bend[k - 1]) / pivot
    for k in range(last - 1, 0, -1):
        bend[k] -= factor[k] * bend[k + 1]

    for k in range(last):
        start, width = knots[k], knots[k + 1] - knots[k]
        linear = (height[k + 1] - height[k]) / width - width * (2 * bend[k] + bend[k + 1])
        constant, square, cubic = height[k], 3 * bend[k], (bend[k + 1] - bend[k]) / width
        for t in range(width):
            total[np.uint64(start + t)] += constant + t * (linear + t * (square + t * cubic))
    total[-1] += height[last]
