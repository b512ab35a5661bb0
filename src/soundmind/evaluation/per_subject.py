"""Each person's own score, in a run that fits a model to each."""

from dataclasses import replace
from typing import Any

import numpy as np

from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold
from soundmind.recording import Array
from soundmind.rows import rows_by

_BLOCKS = 10


def subject_scores(experiment: Experiment, outcome: OutOfFold) -> list[dict[str, Any]]:
    """The rows of `per_subject` in results.json. Empty if one model serves everybody."""
    plan, scores = experiment.plan, []
    target = plan.dataset.target
    for person, cohort in plan.cohorts.items():
        if person is None or not len(rows := np.flatnonzero(np.isin(outcome.items, cohort))):
            continue
        clusters = _clusters(experiment, outcome.items[rows], person)
        figures = target.figures(replace(outcome.tested.take(rows), clusters=clusters))
        shown = {"items", target.headline, "auc", "kappa", "chance", "p_value"}
        scores.append(
            {"subject": person, "unseen": plan.unseen_of(person)}
            | figures.model_dump(include=shown)
            | {"beats_chance": figures.beats_chance}
        )
    return scores


def _clusters(experiment: Experiment, items: Array, person: str) -> Array:
    """What one person's interval treats as independent: their groups, or blocks of their trials.

    Two sessions as two clusters could never show anything, however many trials they hold. Where
    each holds several classes, knowing the session cannot give the answers away, so the interval
    may be for these sessions. Trials that are close in time still count as one cluster.
    """
    plan, groups = experiment.plan, experiment.split.groups[items]
    if not plan.dataset.trials or plan.unseen_of(person) == "block":
        return groups
    clusters = groups * _BLOCKS
    for rows in rows_by(groups):
        if len(np.unique(plan.y[items[rows]], axis=0)) > 1:
            clusters[rows] += np.arange(len(rows)) * _BLOCKS // len(rows)
    return clusters
