"""Hjorth's parameters (Hjorth 1970)."""

import numpy as np
from numpy.typing import ArrayLike

from soundmind.recording import Array
from soundmind.signal.batches import map_rows


def hjorth(x: ArrayLike) -> tuple[Array, Array, Array]:
    """Compute Hjorth's three parameters. All are 0 for a constant signal.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit.

    Returns
    -------
    activity : ndarray, shape (...)
        The variance, in the signal's unit squared.
    mobility : ndarray, shape (...)
        The standard deviation of the differences between samples, over that of the signal. It is
        about the mean frequency, in radians per sample.
    complexity : ndarray, shape (...)
        The mobility of the differences over that of the signal, which is 1 for a sine.

    References
    ----------
    Hjorth (1970). EEG analysis based on time domain properties.

    Examples
    --------
    >>> from soundmind.features import hjorth
    >>> activity, mobility, complexity = hjorth(2 * np.sin(0.1 * np.arange(10_000)))
    >>> print(f"{activity:.1f} {mobility:.1f} {complexity:.1f}")
    2.0 0.1 1.0
    """
    activity, mobility, complexity = np.moveaxis(map_rows(_parameters, np.asarray(x)), -1, 0)
    return activity, mobility, complexity


def _parameters(rows: Array) -> Array:
    variances = np.empty((3, len(rows)))
    rows -= rows.sum(axis=1, keepdims=True) / rows.shape[1]
    for order, variance in enumerate(variances):
        if order:
            # Differences sum to the last sample less the first.
            drift = (rows[:, -1:] - rows[:, :1]) / (rows.shape[1] - 1)
            rows = rows[:, 1:] - rows[:, :-1]
            rows -= drift
        variance[:] = np.vecdot(rows, rows) / rows.shape[1]
    mobilities = np.sqrt(_ratio(variances[1:], variances[:-1]))
    variances[1:] = mobilities[0], _ratio(mobilities[1], mobilities[0])
    return variances.T


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)
