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
    parameters = map_rows(
        lambda rows: hjorth_of_centred(rows - rows.mean(axis=1, keepdims=True)), np.asarray(x)
    )
    activity, mobility, complexity = np.moveaxis(parameters, -1, 0)
    return activity, mobility, complexity


def hjorth_of_centred(signals: Array) -> Array:
    """The (..., 3) parameters of signals whose mean is 0, with sums in their own precision."""
    variances = np.empty((3, *signals.shape[:-1]))
    for order, variance in enumerate(variances):
        if order:
            # Differences sum to the last sample less the first.
            drift = (signals[..., -1:] - signals[..., :1]) / (signals.shape[-1] - 1)
            signals = signals[..., 1:] - signals[..., :-1]
            signals -= drift
        variance[:] = np.vecdot(signals, signals) / signals.shape[-1]
    mobilities = np.sqrt(_ratio(variances[1:], variances[:-1]))
    variances[1:] = mobilities[0], _ratio(mobilities[1], mobilities[0])
    return np.moveaxis(variances, 0, -1)


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)
