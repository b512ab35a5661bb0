"""Hjorth's parameters (Hjorth 1970)."""

import numpy as np
from numpy.typing import ArrayLike

from soundmind.recording import Array


def hjorth(x: ArrayLike) -> tuple[Array, Array, Array]:
    """Activity, mobility (per sample) and complexity. All are 0 for a constant signal."""
    signal = np.asarray(x, dtype=np.float64)
    slope = np.diff(signal)
    activity, slope_variance = signal.var(axis=-1), slope.var(axis=-1)
    mobility = np.sqrt(_ratio(slope_variance, activity))
    slope_mobility = np.sqrt(_ratio(np.diff(slope).var(axis=-1), slope_variance))
    return activity, mobility, _ratio(slope_mobility, mobility)


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
