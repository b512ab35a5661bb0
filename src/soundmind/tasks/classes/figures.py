"""How well classes were predicted."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from soundmind.recording import Array
from soundmind.rows import rows_by
from soundmind.tasks.intervals import item_weights, mean_with_error, ranking_score, score
from soundmind.tasks.target import Figures, Interval, Tested, rows_of_groups

_CALIBRATION_BINS = 10


class ClassFigures(Figures):
    balanced_accuracy: Interval
    without_sensitivity: Interval | None = None
    """The balanced accuracy at the usual threshold, if `--sensitivity` changed any label."""
    auc: Interval
    """The area under the ROC curve, as the mean of each class against the rest."""
    kappa: Interval
    accuracy: float
    classes: list[str]
    confusion: list[list[int]]
    per_class: list[dict[str, Any]]
    over_classes: dict[str, dict[str, float]]
    """Of `per_class`: `macro` counts classes alike, and `weighted` by their items."""
    calibration: dict[str, Any]

    @classmethod
    def of(cls, classes: Sequence[str], tested: Tested, mix: Sequence[float] | None) -> Self:
        labels, predicted, sure = tested.y, tested.column("answer"), tested.sure
        right = predicted == labels
        headline = score(labels, predicted, tested.clusters, cross_validated=tested.cross_validated)
        usual, unmoved = tested.column("outputs").argmax(axis=1), None
        if (usual != predicted).any():
            unmoved = score(labels, usual, tested.clusters, cross_validated=tested.cross_validated)
        confusion = np.zeros((len(classes), len(classes)), dtype=int)
        np.add.at(confusion, (labels, predicted), 1)
        confidence = tested.column("shown")[np.arange(len(labels)), predicted]
        weights = item_weights(labels) * np.array(mix)[labels] if mix else np.ones(len(labels))
        per_class = _per_class(classes, confusion)
        return cls(
            balanced_accuracy=headline.interval,
            without_sensitivity=unmoved and unmoved.interval,
            chance=headline.chance,
            p_value=headline.p_value,
            auc=_auc(tested),
            kappa=_kappa(tested, predicted, confusion),
            accuracy=float(right.mean()),
            items=len(labels),
            classes=list(classes),
            confusion=confusion.tolist(),
            per_class=per_class,
            over_classes=class_averages(per_class),
            per_group=[
                {
                    "group": name,
                    "items": len(rows),
                    "balanced_accuracy": float(right[rows] @ item_weights(labels[rows])),
                }
                for name, rows in rows_of_groups(tested.groups).items()
            ],
            calibration=calibration_bins(confidence, right, weights),
            sure={
                "share": float(sure.mean()),
                "accuracy": float(right[sure].mean()) if sure.any() else None,
            },
        )

    @property
    def beats_chance(self) -> bool:
        # A threshold that finds nearly all of one class takes even a good model's score to chance.
        scores = (self.balanced_accuracy, self.without_sensitivity)
        return any(own and own.low > self.chance for own in scores)

    def sentence(self, subject: str) -> str:
        own, against, aside = self.balanced_accuracy, "against", ""
        if own.low <= self.chance:
            against = "which is not clearly above"
            if self.without_sensitivity and self.beats_chance:
                aside = (
                    f" Without --sensitivity it reaches {self.without_sensitivity.value:.1%}, "
                    "which is."
                )
        return (
            f"{subject} reaches {own.value:.1%} balanced accuracy (95% interval "
            f"{own.low:.1%} to {own.high:.1%}), {against} {self.chance:.1%} by chance.{aside}"
        )


def calibration_bins(confidence: Array, right: Array, weights: Array) -> dict[str, Any]:
    """Confidence against accuracy in bins of equal width, and their mean distance (the ECE)."""
    numbers = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    bins = [
        {
            "confidence": float(np.average(confidence[own], weights=weights[own])),
            "accuracy": float(np.average(right[own], weights=weights[own])),
            "items": len(own),
        }
        for own in rows_by(numbers)
    ]
    error = np.abs(np.bincount(numbers, weights * (confidence - right))).sum() / weights.sum()
    return {"expected_error": float(error), "bins": bins}


def _auc(tested: Tested) -> Interval:
    """With the influence of each item as DeLong et al. (1988) give it."""
    present, outputs = np.unique(tested.y), tested.column("outputs")
    if len(present) < 2:
        return Interval(value=0.5, low=0, high=1)
    merits = np.zeros(len(outputs))
    for number in present:
        own, scores = tested.y == number, outputs[:, number]
        beaten = _share_below(scores[~own], scores[own])
        area = beaten.mean()
        merits[own] += area + (beaten - area) / own.mean()
        merits[~own] += area + (1 - _share_below(scores[own], scores[~own]) - area) / (~own).mean()
    return ranking_score(
        merits / len(present),
        tested.clusters,
        chance=0.5,
        most=1 / (item_weights(tested.y) ** 2).sum(),
        cross_validated=tested.cross_validated,
    ).interval


def _share_below(others: Array, scores: Array) -> Array:
    """Ties count as half."""
    ranked = np.sort(others)
    return (ranked.searchsorted(scores) + ranked.searchsorted(scores, "right")) / (2 * len(ranked))


def _kappa(tested: Tested, predicted: Array, confusion: Array) -> Interval:
    """Cohen's, with an interval by the delta method."""
    count, right = len(predicted), predicted == tested.y
    true, said = confusion.sum(axis=1) / count, confusion.sum(axis=0) / count
    expected = true @ said
    room = max(1 - expected, 1e-12)
    kappa = float((right.mean() - expected) / room)
    influences = (right - (1 - kappa) * (said[tested.y] + true[predicted])) / room
    reach = mean_with_error(influences, tested.clusters, cross_validated=tested.cross_validated)[1]
    # Without a mistake there is no variance, so allow for three unseen ones (the rule of three).
    reach = max(reach, 3 / count / room)
    return Interval(value=kappa, low=max(kappa - reach, -1), high=min(kappa + reach, 1))


def _per_class(classes: Sequence[str], confusion: Array) -> list[dict[str, Any]]:
    counts = zip(np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0), strict=True)
    return [class_row(name, *own) for name, own in zip(classes, counts, strict=True)]


def class_averages(rows: Sequence[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """Over the classes that were tested. One that was never predicted has a precision of 0."""
    items = np.array([row["items"] for row in rows])
    return {
        name: {
            key: float(np.average([row[key] or 0 for row in rows], weights=weights))
            for key in ("precision", "recall", "f1")
        }
        for name, weights in {"macro": items > 0, "weighted": items}.items()
    }


def class_row(name: str, hits: int, true: int, claimed: int) -> dict[str, Any]:
    def share(part: int, whole: int) -> float | None:
        return float(part / whole) if whole else None

    return {
        "class": name,
        "items": int(true),
        "precision": share(hits, claimed),
        "recall": share(hits, true),
        "f1": share(2 * hits, true + claimed),
    }
