"""What moving a threshold over the out-of-fold probabilities would do."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from soundmind.recording import Array

_MOST_POINTS = 80


def roc_curves(classes: Sequence[str], labels: Array, probabilities: Array) -> list[dict[str, Any]]:
    """Each class against the rest. The area is exact, though the curve is thinned."""
    curves = []
    # A given test split may lack a class.
    for number in np.unique(labels):
        taken, hits = _counts_by_threshold(probabilities[:, number], labels == number)
        true_rate = np.append(0, hits / hits[-1])
        false_rate = np.append(0, (taken - hits) / (taken - hits)[-1])
        kept = _spread_along(true_rate + false_rate)
        curves.append(
            {
                "class": classes[number],
                "auc": float(np.trapezoid(true_rate, false_rate)),
                "false_positive_rate": false_rate[kept].round(4).tolist(),
                "true_positive_rate": true_rate[kept].round(4).tolist(),
            }
        )
    return curves


def coverage_curve(labels: Array, probabilities: Array) -> dict[str, list[float]]:
    """The accuracy when only the most confident share of the items is answered."""
    right = probabilities.argmax(axis=1) == labels
    taken, hits = _counts_by_threshold(probabilities.max(axis=1), right)
    kept = _spread_along(taken)
    return {
        "share": (taken / len(labels))[kept].round(4).tolist(),
        "accuracy": (hits / taken)[kept].round(4).tolist(),
    }


def _counts_by_threshold(scores: Array, wanted: Array) -> tuple[Array, Array]:
    """For each distinct score from the top: how many items reach it, and how many wanted ones."""
    _, ranks = np.unique(-scores, return_inverse=True)
    return np.bincount(ranks).cumsum(), np.bincount(ranks, wanted).cumsum()


def _spread_along(progress: Array) -> Array:
    """Indices of points that are evenly spaced in a rising quantity, with both of its ends."""
    if len(progress) <= _MOST_POINTS:
        return np.arange(len(progress))
    marks = np.linspace(progress[0], progress[-1], _MOST_POINTS)
    return np.unique(np.searchsorted(progress, marks))
