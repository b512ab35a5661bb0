"""Balanced accuracy, with an interval and a p-value that allow for groups.

docs/evaluation.md gives the method, and benchmarks/honesty.py checks it by simulation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, ndtri, stdtrit

from soundmind.recording import Array

_TAIL = 0.025
# Folds train on each other's test groups, which ties their errors together. Set by simulation.
_CROSS_VALIDATION_INFLATION = 1.5


@dataclass(frozen=True)
class Score:
    value: float
    low: float
    high: float
    chance: float
    p_value: float


def item_weights(labels: Array) -> Array:
    """The weights under which the mean of right and wrong is the balanced accuracy."""
    counts = np.bincount(labels)
    return 1 / (counts[labels] * np.count_nonzero(counts))


def balanced_accuracy(labels: Array, predicted: Array) -> float:
    return float(np.average(predicted == labels, weights=item_weights(labels)))


def score(labels: Array, predicted: Array, clusters: Array, *, cross_validated: bool) -> Score:
    """A Clopper-Pearson interval on the effective number of items.

    The p-value is under 0.05 exactly where the whole interval is above chance.
    """
    value, chance = balanced_accuracy(labels, predicted), 1 / len(np.unique(labels))
    size = _effective_size(labels, predicted == labels, clusters, value)
    if cross_validated:
        size /= _CROSS_VALIDATION_INFLATION
    right, wrong = value * size, (1 - value) * size
    return Score(
        value,
        low=float(betaincinv(right, wrong + 1, _TAIL)) if right else 0.0,
        high=float(betaincinv(right + 1, wrong, 1 - _TAIL)) if wrong else 1.0,
        chance=chance,
        p_value=min(2 * float(betainc(right, wrong + 1, chance)), 1.0) if right else 1.0,
    )


def _effective_size(labels: Array, right: Array, clusters: Array, value: float) -> float:
    """How many independent items would be as precise as these."""
    weights = item_weights(labels)
    # The size if all items of a cluster were one, and if they had nothing in common.
    fewest = 1 / (np.bincount(clusters, weights) ** 2).sum()
    most = 1 / (weights**2).sum()
    recalls = np.bincount(labels, right) / np.maximum(np.bincount(labels), 1)
    influences = np.bincount(clusters, weights * (right - recalls[labels]))
    freedom = max(fewest - 1, 1)
    variance = (influences**2).sum() * fewest / freedom
    size = value * (1 - value) / variance if variance > 1e-15 else most
    return float(np.clip(size, fewest, most) * (ndtri(_TAIL) / stdtrit(freedom, _TAIL)) ** 2)
