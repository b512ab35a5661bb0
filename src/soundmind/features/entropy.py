"""Sample, approximate and fuzzy entropy: how often stretches that look alike go on alike.

A template is a run of consecutive samples. Each entropy compares the templates of `order` samples
with those one sample longer, by their largest absolute difference. All are in nats, are unchanged
by the signal's unit and offset, and are 0 for a constant signal.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.features._matches import approximate_entropies, sample_entropies
from soundmind.features._similarity import total_similarity
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals, map_rows

# A template must leave room beside it in the 64-bit words that hold its matches.
_HIGHEST_ORDER = 32


def sample_entropy(x: ArrayLike, *, order: int = 2, tolerance: float = 0.2) -> Array:
    """Sample entropy (Richman and Moorman 2000), from (..., samples) to (...).

    It is log(B / A), where B counts the pairs among the first `samples - order` templates that
    differ by at most `tolerance` standard deviations, and A those that still do one sample on.
    Where no pair does, the result is not infinite but the most that a signal of this length can
    score: the logarithm of the number of pairs.
    """
    signals = _checked(x, "Sample entropy", order, tolerance)
    return map_rows(
        lambda rows: sample_entropies(rows, rows.argsort(), int(order), float(tolerance)), signals
    )


def approximate_entropy(x: ArrayLike, *, order: int = 2, tolerance: float = 0.2) -> Array:
    """Approximate entropy (Pincus 1991), from (..., samples) to (...).

    It is the fall, from `order` to `order + 1` samples, in the mean logarithm of the share of
    templates within `tolerance` standard deviations of each one. A template matches itself, so
    the result is finite; it is slightly negative when nothing else matches.
    """
    signals = _checked(x, "Approximate entropy", order, tolerance)
    return map_rows(
        lambda rows: approximate_entropies(rows, rows.argsort(), int(order), float(tolerance)),
        signals,
    )


def fuzzy_entropy(x: ArrayLike, *, order: int = 2, tolerance: float = 0.2) -> Array:
    """Fuzzy entropy (Chen et al. 2007) of the standardised signal, from (..., samples) to (...).

    It is sample entropy with each template's own mean removed, and with a pair at distance d
    counting as exp(-d² / `tolerance`) of a match. That similarity is computed in single precision
    and never falls below 2⁻¹⁰⁰, so the result is finite and good to about 1e-6.
    """
    signals = _checked(x, "Fuzzy entropy", order, tolerance)
    templates = signals.shape[-1] - order

    def entropies(rows: Array) -> Array:
        shorter, longer = (
            total_similarity(rows, tuple(range(length)), int(templates), float(tolerance))
            for length in (order, order + 1)
        )
        return np.log(shorter / longer)

    return map_rows(entropies, signals)


def _checked(x: ArrayLike, purpose: str, order: int, tolerance: float) -> Array:
    if not isinstance(order, int | np.integer) or not 1 <= order <= _HIGHEST_ORDER:
        raise InputError(
            f"{purpose} needs a whole order from 1 to {_HIGHEST_ORDER}, not {order}. 2 is usual."
        )
    if not 0 < tolerance < math.inf:
        raise InputError(f"{purpose} needs a tolerance above 0, not {tolerance}. 0.2 is usual.")
    return checked_signals(x, purpose, min_samples=order + 2)
