"""The items that the models got most confidently wrong, and typical ones to compare them with."""

from collections import Counter
from typing import Any

import numpy as np

from soundmind.evaluation.audit.labels import contradicted, evidence
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold
from soundmind.recording import Array
from soundmind.rows import rows_by

_MOST_MISTAKES = 6


def mistakes(experiment: Experiment, outcome: OutOfFold) -> dict[str, Any]:
    """The worst `mistakes`, all `suspects`, and a `typical` item of each class that they involve.

    A mistake's `window_s` is the part of the item that spoke most for the wrong class. A typical
    item has the median support among those of its class that were got right, and so has its window.
    """
    dataset, tested = experiment.plan.dataset, outcome.tested
    predicted, support = tested.column("answer"), tested.column("support")
    cases = _Cases(experiment, outcome)

    def described(row: int, *, typical: bool = False) -> dict[str, Any]:
        verdict = tested.verdicts[row]
        ranked = np.argsort(cases.outputs(row)[:, verdict.answer])
        return cases.describe(row, ranked[len(ranked) // 2 if typical else -1]) | {
            "predicted": dataset.classes[verdict.answer],
            "probability": float(verdict.shown[verdict.answer]),
            "reason": verdict.reason,
        }

    surest_first = np.argsort(-support.max(axis=1), kind="stable")
    is_wrong = (predicted != tested.y)[surest_first]
    wrong, right = surest_first[is_wrong].tolist(), surest_first[~is_wrong]
    worst, suspects = _across_groups(wrong, outcome), _suspects(wrong, experiment, outcome)
    typical = {}
    for label in np.union1d(tested.y[worst + suspects], predicted[worst + suspects]):
        if len(own := right[tested.y[right] == label]):
            typical[dataset.classes[label]] = described(own[len(own) // 2], typical=True)
    return {
        "mistakes": [described(row) for row in worst],
        "suspects": [described(row) for row in suspects],
        "typical": typical,
    }


def largest_errors(experiment: Experiment, outcome: OutOfFold) -> list[dict[str, Any]]:
    """For a regression or tags: the wrong answers whose outputs lie furthest from the truth."""
    target, tested = experiment.plan.dataset.target, outcome.tested
    cases, y = _Cases(experiment, outcome), tested.y.reshape(len(tested.y), -1)
    is_wrong = (tested.column("answer").reshape(y.shape) != y).any(axis=1)
    order = np.argsort(-np.abs(tested.column("support") - y).sum(axis=1), kind="stable")
    return [
        cases.describe(row, np.abs(cases.outputs(row) - y[row]).sum(axis=1).argmax())
        | {"predicted": target.cells(tested.verdicts[row])["predicted"]}
        for row in _across_groups(order[is_wrong[order]].tolist(), outcome)
    ]


class _Cases:
    """The tested items with their windows, by their row in `outcome.tested`."""

    def __init__(self, experiment: Experiment, outcome: OutOfFold) -> None:
        self._items, self._outcome = experiment.plan.dataset.items, outcome
        self._windows = {
            int(fold.test.item[rows[0]]): (fold, rows)
            for fold in outcome.folds
            for rows in rows_by(fold.test.item)
        }

    def outputs(self, row: int) -> Array:
        """(windows, outputs) of the model that was tested on the item."""
        fold, rows = self._windows[self._outcome.items[row]]
        return fold.fitted.outputs[rows]

    def describe(self, row: int, window: int | np.integer) -> dict[str, Any]:
        """What the report needs to show the item at this one of its windows."""
        number = int(self._outcome.items[row])
        item, (fold, rows) = self._items[number], self._windows[number]
        shown = fold.test.take(rows[window : window + 1])
        return {
            "item": number,
            "path": item.path,
            "trial": item.trial,
            "start": item.start,
            "group": self._outcome.tested.groups[row],
            "label": item.label,
            "window_s": [float(shown["start_s"][0]), float(shown["stop_s"][0])],
        }


def _across_groups(wrong: list[int], outcome: OutOfFold) -> list[int]:
    """Each group's first mistake goes before any second, so that one cannot fill the list."""
    seen: Counter[str] = Counter()
    turns = {}
    for row in wrong:
        turns[row] = seen[outcome.tested.groups[row]]
        seen[outcome.tested.groups[row]] += 1
    chosen = sorted(wrong, key=turns.__getitem__)[:_MOST_MISTAKES]
    return [row for row in wrong if row in chosen]


def _suspects(wrong: list[int], experiment: Experiment, outcome: OutOfFold) -> list[int]:
    """Those that the `suspect-label` finding counts. A model at chance doubts nothing."""
    dataset, tested = experiment.plan.dataset, outcome.tested
    items = [dataset.items[item] for item in outcome.items]
    doubted = set(contradicted(items, dataset.classes, evidence(tested)))
    if not (doubted and dataset.target.figures(tested).beats_chance):
        return []
    return [row for row in wrong if row in doubted]
