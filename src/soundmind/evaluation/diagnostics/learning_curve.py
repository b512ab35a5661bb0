"""The score on the same test folds, when each trains on fewer of its groups."""

from dataclasses import replace
from typing import Any

import numpy as np

from soundmind.data.splitting.splits import Fold
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold, cross_validate
from soundmind.recording import Array

_SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4)
# Inner folds hold out groups, so a class needs one to be held out and one to remain.
_FEWEST_IN_A_CLASS = 2


def learning_curve(experiment: Experiment, outcome: OutOfFold) -> list[dict[str, Any]]:
    """From the fewest groups to all. Where none can be spared, that is a single point."""
    split, labels, target = experiment.split, experiment.plan.strata, experiment.plan.dataset.target
    rng = np.random.default_rng(experiment.seed)
    orders = [_joining_order(split.groups[f.train], labels[f.train], rng) for f in split.folds]

    def point(result: OutOfFold, counts: list[int]) -> dict[str, Any]:
        figure = getattr(target.figures(result.tested), target.headline)
        return {"groups": float(np.mean(counts)), **figure.model_dump()}

    def reduced(fold: Fold, dropped: Array) -> Fold:
        return replace(fold, train=fold.train[~np.isin(split.groups[fold.train], dropped)])

    larger = [len(order) for order, _ in orders]
    points = [point(outcome, larger)]
    for share in reversed(_SHARES):
        counts = [max(round(share * len(order)), fewest) for order, fewest in orders]
        if counts == larger:
            continue
        folds = tuple(
            reduced(fold, order[count:])
            for fold, (order, _), count in zip(split.folds, orders, counts, strict=True)
        )
        smaller = replace(experiment, split=replace(split, folds=folds))
        # The gap around a test block can swallow the few short blocks that a class has left.
        if not any(smaller.lacking(smaller.fold_windows(fold)[0]) for fold in folds):
            points.insert(0, point(cross_validate(smaller), counts))
        larger = counts
    return points


def _joining_order(groups: Array, labels: Array, rng: np.random.Generator) -> tuple[Array, int]:
    """The labelled groups, so ordered that any first part mirrors the classes' shares.

    Also how many of them it takes for every class to have enough.
    """
    names = rng.permutation(np.unique(groups[labels >= 0]))
    places = np.full(len(names), np.inf)
    for label in np.unique(labels[labels >= 0]):
        own = np.flatnonzero(np.isin(names, groups[labels == label]))
        turns = np.arange(len(own))
        places[own] = np.minimum(
            places[own], np.where(turns < _FEWEST_IN_A_CLASS, 0, turns / len(own))
        )
    return names[np.argsort(places, kind="stable")], int((places == 0).sum())
