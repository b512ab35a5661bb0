"""Intervals and p-values that allow for groups.

docs/explanation/evaluation.md gives the methods, and benchmarks/honesty.py checks them by
simulation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, ndtri, stdtr, stdtrit

from soundmind.recording import Array
from soundmind.tasks.target import Interval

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

    @property
    def interval(self) -> Interval:
        return Interval(value=self.value, low=self.low, high=self.high)


def item_weights(labels: Array) -> Array:
    """The weights under which the mean of right and wrong is the balanced accuracy."""
    counts = np.bincount(labels)
    return 1 / (counts[labels] * np.count_nonzero(counts))


def balanced_accuracy(labels: Array, predicted: Array) -> float:
    return float(np.average(predicted == labels, weights=item_weights(labels)))


def score(labels: Array, predicted: Array, clusters: Array, *, cross_validated: bool) -> Score:
    """Balanced accuracy, with a Clopper-Pearson interval on the effective number of items.

    The p-value is under 0.05 exactly where the whole interval is above chance.
    """
    value, chance = balanced_accuracy(labels, predicted), 1 / len(np.unique(labels))
    weights, right = item_weights(labels), predicted == labels
    recalls = np.bincount(labels, right) / np.maximum(np.bincount(labels), 1)
    variance, fewest = _variance(weights * (right - recalls[labels]), weights, clusters)
    # Between the size if all items of a cluster were one, and if they had nothing in common.
    size = np.clip(_size(value, variance), fewest, 1 / (weights**2).sum())
    return _clopper_pearson(value, chance, size * _student_factor(fewest), cross_validated)


def ranking_score(
    merits: Array, clusters: Array, *, chance: float, most: float, cross_validated: bool
) -> Score:
    """The same for an area under a curve, given as each item's jackknife pseudo-value.

    `most` is the number of independent trials that a perfect score would stand for.
    """
    value, weights = float(merits.mean().clip(0, 1)), np.full(len(merits), 1 / len(merits))
    variance, fewest = _variance(weights * (merits - value), weights, clusters)
    size = np.clip(_size(value, variance), 1, most)
    return _clopper_pearson(value, chance, size * _student_factor(fewest), cross_validated)


def unanimous_score(value: float, clusters: int, *, chance: float, cross_validated: bool) -> Score:
    """The same for outcomes that are all alike, which do not show what a cluster has in common.

    Each cluster counts as one trial. That is the worst case, and leaves no spread to be in doubt.
    """
    return _clopper_pearson(value, chance, clusters, cross_validated)


def mean_with_error(
    values: Array, clusters: Array, *, cross_validated: bool, unseen_variance: float = 0
) -> tuple[float, float, float]:
    """The mean, how far its 95% interval reaches, and the two-sided p-value of a mean of 0."""
    mean, weights = float(values.mean()), np.full(len(values), 1 / len(values))
    variance, fewest = _variance(weights * (values - mean), weights, clusters)
    variance += unseen_variance
    error = np.sqrt(variance * (_CROSS_VALIDATION_INFLATION if cross_validated else 1)) + 1e-300
    freedom = max(fewest - 1, 1)
    p_value = 2 * stdtr(freedom, -min(abs(mean), 1e9 * error) / error)
    return mean, float(-stdtrit(freedom, _TAIL) * error), float(p_value)


def design_effect(values: Array, clusters: Array) -> float:
    """How many items count as one: 1 if the values ignore the clusters, up to a cluster's size."""
    centred = values - values.mean()
    return max(float((np.bincount(clusters, centred) ** 2).sum() / (centred @ centred or 1)), 1.0)


def _variance(influences: Array, weights: Array, clusters: Array) -> tuple[float, float]:
    """The cluster-robust variance of a weighted mean, and the effective number of clusters."""
    count = 1 / (np.bincount(clusters, weights) ** 2).sum()
    return (np.bincount(clusters, influences) ** 2).sum() * count / max(count - 1, 1), count


def _size(value: float, variance: float) -> float:
    """How many independent trials would give a share this precise."""
    return value * (1 - value) / variance if variance > 1e-15 else np.inf


def _student_factor(clusters: float) -> float:
    """What is left of a size that was estimated from the spread of so few clusters."""
    return float(ndtri(_TAIL) / stdtrit(max(clusters - 1, 1), _TAIL)) ** 2


def _clopper_pearson(value: float, chance: float, size: float, cross_validated: bool) -> Score:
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
