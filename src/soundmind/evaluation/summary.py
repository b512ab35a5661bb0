"""Predictions in; the figures of results.json out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from soundmind.evaluation.intervals import item_weights, score
from soundmind.recording import Array

_CALIBRATION_BINS = 10


def summarise(
    classes: Sequence[str],
    labels: Array,
    probabilities: Array,
    *,
    sure: Array,
    groups: Sequence[str],
    clusters: Array,
    cross_validated: bool,
) -> dict[str, Any]:
    """All arguments but `classes` have one row for each tested item."""
    predicted = probabilities.argmax(axis=1)
    right = predicted == labels
    headline = score(labels, predicted, clusters, cross_validated=cross_validated)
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
        "calibration": _calibration(probabilities.max(axis=1), right),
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


def _calibration(confidence: Array, right: Array) -> dict[str, Any]:
    """Confidence against accuracy in bins of equal width, and their mean distance (the ECE)."""
    numbers = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    bins = [
        {
            "confidence": float(confidence[numbers == number].mean()),
            "accuracy": float(right[numbers == number].mean()),
            "items": int((numbers == number).sum()),
        }
        for number in np.unique(numbers)
    ]
    error = sum(part["items"] * abs(part["confidence"] - part["accuracy"]) for part in bins)
    return {"expected_error": error / len(right), "bins": bins}


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
