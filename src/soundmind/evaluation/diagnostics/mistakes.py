"""The items that the models got most confidently wrong, and typical ones to compare them with."""

from collections import Counter
from typing import Any

import numpy as np

from soundmind.evaluation.audit import evidence, suspect_labels
from soundmind.evaluation.audit.naming import place
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold
from soundmind.rows import rows_by

_MOST_MISTAKES = 6


def mistakes(experiment: Experiment, outcome: OutOfFold) -> dict[str, Any]:
    """The worst `mistakes`, all `suspects`, and a `typical` item of each class that they involve.

    A mistake's `window_s` is the part of the item that spoke most for the wrong class. A typical
    item has the median support among those of its class that were got right, and so has its window.
    """
    dataset, tested = experiment.plan.dataset, outcome.tested
    predicted, support = tested.column("answer"), tested.column("support")
    windows = {
        int(result.test.item[rows[0]]): (result, rows)
        for result in outcome.folds
        for rows in rows_by(result.test.item)
    }

    def described(row: int, *, typical: bool = False) -> dict[str, Any]:
        number = int(outcome.items[row])
        item, verdict, (result, own) = dataset.items[number], tested.verdicts[row], windows[number]
        ranked = own[np.argsort(result.fitted.outputs[own, verdict.answer])]
        window = result.test.take(ranked[[len(own) // 2 if typical else -1]])
        return {
            "item": number,
            "path": item.path,
            "trial": item.trial,
            "start": item.start,
            "group": tested.groups[row],
            "label": item.label,
            "predicted": dataset.classes[verdict.answer],
            "probability": float(verdict.shown[verdict.answer]),
            "reason": verdict.reason,
            "window_s": [float(window["start_s"][0]), float(window["stop_s"][0])],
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
    dataset, tested = experiment.plan.dataset, outcome.tested
    y = tested.y.reshape(len(tested.y), -1)
    is_wrong = (tested.column("answer").reshape(y.shape) != y).any(axis=1)
    order = np.argsort(-np.abs(tested.column("support") - y).sum(axis=1), kind="stable")
    rows = _across_groups(order[is_wrong[order]].tolist(), outcome)
    return [
        {
            "place": place(item),
            "path": item.path,
            "group": tested.groups[row],
            "label": item.label,
            "predicted": dataset.target.cells(tested.verdicts[row])["predicted"],
        }
        for row, item in ((row, dataset.items[outcome.items[row]]) for row in rows)
    ]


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
    items, shares = [dataset.items[item] for item in outcome.items], evidence(tested)
    rows = [row for row in wrong if suspect_labels([items[row]], dataset.classes, shares[[row]])]
    return rows if rows and dataset.target.figures(tested).beats_chance else []
