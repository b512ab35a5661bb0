"""Several models' predictions on the same items: which differences hold, and what choosing costs.

docs/explanation/evaluation.md gives the method, and benchmarks/comparison.py checks it by
simulation.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtr, stdtrit

from soundmind.recording import Array
from soundmind.tasks.intervals import item_weights

_ERROR_RATE = 0.05
# Folds train on each other's test groups, which ties their errors together, and more so where a
# group has a single class. These factors on the variance were set by simulation.
_INFLATION, _SINGLE_CLASS_INFLATION = 1.5, 2.0
_RESAMPLES = 1000


@dataclass(frozen=True)
class Difference:
    """The merit of model `first` less that of `second`, which is never higher."""

    first: int
    second: int
    value: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Ranking:
    order: list[int]
    """The models, from the highest score down."""
    differences: list[Difference]
    """Of every pair. The intervals and two-sided p-values hold for all pairs together."""
    after_choosing: float
    """What the model that comes first can be expected to score on new groups."""

    @property
    def contenders(self) -> list[int]:
        """The leader, and those that it does not clearly beat."""
        beaten = {d.second for d in self.differences if d.first == self.order[0] and d.low > 0}
        return [model for model in self.order if model not in beaten]

    @property
    def winner(self) -> int | None:
        return self.order[0] if len(self.contenders) == 1 else None


def rank(
    strata: Array,
    merits: Array,
    clusters: Array,
    *,
    cross_validated: bool,
    seed: int = 0,
    are_errors: bool = False,
) -> Ranking:
    """`strata` and the (models, items) `merits` are as `Target.merits` gives them.

    Merits are shares, such as whether a prediction was right, unless they are negated errors.
    """
    unit, most = (float(np.abs(merits).mean()) or 1.0, np.inf) if are_errors else (1.0, 1.0)
    clusters = np.unique(clusters, return_inverse=True)[1]
    merits = merits.astype(float)
    order = np.argsort(-(merits @ item_weights(strata) / unit).round(12), kind="stable").tolist()
    pairs = list(combinations(order, 2))
    inflation = _inflation(strata, clusters) if cross_validated else 1
    differences = []
    for first, second in pairs:
        value, variance, freedom = _paired(
            strata, (merits[first] - merits[second]) / unit, clusters
        )
        value, error = value * unit, np.sqrt(variance * inflation) * unit
        # Bonferroni's correction, over all pairs since the leader is not known beforehand.
        reach = float(-stdtrit(freedom, _ERROR_RATE / 2 / len(pairs)) * error)
        p_value = min(float(2 * len(pairs) * stdtr(freedom, -value / error)), 1.0)
        low, high = max(value - reach, -most), min(value + reach, most)
        differences.append(Difference(first, second, value, low, high, p_value))
    return Ranking(order, differences, _after_choosing(strata, merits, clusters, seed))


def _inflation(strata: Array, clusters: Array) -> float:
    classes_in_each = np.bincount(np.unique(np.stack([clusters, strata]), axis=1)[0])
    return _SINGLE_CLASS_INFLATION if np.median(classes_in_each) == 1 else _INFLATION


def _paired(strata: Array, gains: Array, clusters: Array) -> tuple[float, float, float]:
    """The balanced mean of the gains, its cluster-robust variance, and the degrees of freedom."""
    weights = item_weights(strata)
    by_class = np.bincount(strata, gains) / np.maximum(np.bincount(strata), 1)
    influences = np.bincount(clusters, weights * (gains - by_class[strata]))
    squares = np.bincount(clusters, weights) ** 2
    # Satterthwaite's count: a few heavy clusters, as those of a rare class are, leave few degrees.
    size = squares.sum() ** 2 / (squares**2).sum()
    freedom = max(size - 1, 1)
    # One imagined disagreement (after Agresti and Min 2005) keeps few real ones from seeming exact.
    variance = (influences**2).sum() * size / freedom + weights.max() ** 2
    return max(float(weights @ gains), 0.0), float(variance), float(freedom)


def _after_choosing(strata: Array, merits: Array, clusters: Array, seed: int) -> float:
    """Choose on a resample of the clusters and score on the others (Tsamardinos et al. 2018).

    The choice is scored by its lead over the mean model, since few clusters may lack a class.
    """
    weights = item_weights(strata)
    sizes = np.bincount(clusters, weights)
    earned = np.stack([np.bincount(clusters, weights * model) for model in merits], axis=1)
    leads = earned - earned.mean(axis=1, keepdims=True)
    rng = np.random.default_rng(seed)
    drawn = rng.multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), _RESAMPLES)
    chosen, left = (drawn @ earned).argmax(axis=1), drawn == 0
    lead = (left @ leads)[np.arange(_RESAMPLES), chosen].sum() / ((left @ sizes).sum() or 1)
    scores = earned.sum(axis=0)
    return float(np.clip(scores.mean() + lead, scores.min(), scores.max()))
