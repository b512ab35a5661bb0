"""Predictions in; the figures of results.json out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from soundmind.evaluation.intervals import item_weights, score
from soundmind.frontend.windows import rows_by
from soundmind.recording import Array
from soundmind.runtime.decisions import Verdict

_CALIBRATION_BINS = 10


def summarise(
    classes: Sequence[str],
    labels: Array,
    verdicts: Sequence[Verdict],
    *,
    groups: Sequence[str],
    clusters: Array,
    cross_validated: bool,
    is_own_test: bool,
    prevalence: Sequence[float] | None = None,
) -> dict[str, Any]:
    """All arguments but `classes` have one row for each tested item.

    With a stated `prevalence`, the probabilities are checked as if the items were so mixed.
    """
    predicted = np.array([verdict.label for verdict in verdicts])
    confidence = np.array([verdict.probabilities[verdict.label] for verdict in verdicts])
    weights = item_weights(labels) * np.array(prevalence)[labels] if prevalence else None
    right = predicted == labels
    headline = score(labels, predicted, clusters, cross_validated=cross_validated)
    sure = np.array([verdict.reason is None for verdict in verdicts])
    # A model that does not beat chance here is saved as never sure.
    sure &= headline.low > headline.chance or not is_own_test
    confusion = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(confusion, (labels, predicted), 1)
    return {
        "balanced_accuracy": {"value": headline.value, "low": headline.low, "high": headline.high},
        "chance": headline.chance,
        "p_value": headline.p_value,
        "accuracy": float(right.mean()),
        "items": len(labels),
        "classes": list(classes),
        "confusion": confusion.tolist(),
        "per_class": _per_class(classes, confusion),
        "per_group": _per_group(labels, right, groups),
        "calibration": _calibration(confidence, right, weights),
        "sure": {
            "share": float(sure.mean()),
            "accuracy": float(right[sure].mean()) if sure.any() else None,
        },
    }


def _per_class(classes: Sequence[str], confusion: Array) -> list[dict[str, Any]]:
    counts = zip(np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0), strict=True)
    return [
        {
            "class": name,
            "items": int(true),
            "precision": _share(hits, claimed),
            "recall": _share(hits, true),
            "f1": _share(2 * hits, true + claimed),
        }
        for name, (hits, true, claimed) in zip(classes, counts, strict=True)
    ]


def _per_group(labels: Array, right: Array, groups: Sequence[str]) -> list[dict[str, Any]]:
    members: dict[str, list[int]] = {}
    for index, name in enumerate(groups):
        members.setdefault(name, []).append(index)
    return [
        {
            "group": name,
            "items": len(rows),
            "balanced_accuracy": float(np.average(right[rows], weights=item_weights(labels[rows]))),
        }
        for name, rows in members.items()
    ]


def _calibration(confidence: Array, right: Array, weights: Array | None) -> dict[str, Any]:
    """Confidence against accuracy in bins of equal width, and their mean distance (the ECE)."""
    weights = np.ones(len(right)) if weights is None else weights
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


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
