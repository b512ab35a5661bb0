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
    """Measure how irregular a signal is, by its sample entropy.

    It is log(B / A). B counts the matching pairs among the first `samples - order` templates, which
    are runs of consecutive samples, and A counts those that still match one sample on.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit, of at least `order + 2` samples.
    order : int
        The length of a template in samples, from 1 to 32.
    tolerance : float
        The largest difference between matching samples, in standard deviations of the signal.

    Returns
    -------
    ndarray, shape (...)
        In nats. Where no pair matches, the result is not infinite but the most that a signal of
        this length can score, which is the logarithm of the number of pairs.

    References
    ----------
    Richman and Moorman (2000). Physiological time-series analysis using approximate entropy and
    sample entropy.

    Examples
    --------
    >>> from soundmind.features import sample_entropy
    >>> wave, noise = np.sin(np.arange(512) / 4), np.random.default_rng(0).normal(size=512)
    >>> sample_entropy([wave, noise]).round(1).tolist()
    [0.2, 2.3]
    """
    signals = _checked(x, "Sample entropy", order, tolerance)
    return map_rows(
        lambda rows: sample_entropies(rows, rows.argsort(), int(order), float(tolerance)), signals
    )


def approximate_entropy(x: ArrayLike, *, order: int = 2, tolerance: float = 0.2) -> Array:
    """Measure how irregular a signal is, by its approximate entropy.

    Take the mean logarithm of the share of templates, or runs of consecutive samples, that match
    each one. The entropy is how far it falls from `order` to `order + 1` samples.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit, of at least `order + 2` samples.
    order : int
        The length of a template in samples, from 1 to 32.
    tolerance : float
        The largest difference between matching samples, in standard deviations of the signal.

    Returns
    -------
    ndarray, shape (...)
        In nats. A template matches itself, so the result is finite. It is slightly negative when
        nothing else matches.

    References
    ----------
    Pincus (1991). Approximate entropy as a measure of system complexity.

    Examples
    --------
    >>> from soundmind.features import approximate_entropy
    >>> wave, noise = np.sin(np.arange(512) / 4), np.random.default_rng(0).normal(size=512)
    >>> approximate_entropy([wave, noise]).round(1).tolist()
    [0.2, 1.4]
    """
    signals = _checked(x, "Approximate entropy", order, tolerance)
    return map_rows(
        lambda rows: approximate_entropies(rows, rows.argsort(), int(order), float(tolerance)),
        signals,
    )


def fuzzy_entropy(x: ArrayLike, *, order: int = 2, tolerance: float = 0.2) -> Array:
    """Measure how irregular a signal is, by its fuzzy entropy.

    It is the sample entropy of the standardised signal, with two changes: each template's own mean
    is removed, and a pair at distance d counts as exp(-d² / `tolerance`) of a match.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit, of at least `order + 2` samples.
    order : int
        The length of a template in samples, from 1 to 32.
    tolerance : float
        The width of the similarity, in variances of the signal.

    Returns
    -------
    ndarray, shape (...)
        In nats. The similarity is computed in single precision and never falls below 2⁻¹⁰⁰, so the
        result is finite and good to about 1e-6.

    References
    ----------
    Chen, Wang, Xie and Yu (2007). Characterization of surface EMG signal based on fuzzy entropy.

    Examples
    --------
    >>> from soundmind.features import fuzzy_entropy
    >>> wave, noise = np.sin(np.arange(512) / 4), np.random.default_rng(0).normal(size=512)
    >>> fuzzy_entropy([wave, noise]).round(1).tolist()
    [0.3, 1.4]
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
