"""The fold runner: a new learner for each fold, judged on what it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from soundmind.data.splitting.splits import Fold
from soundmind.errors import InputError
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import Fit, Fitted
from soundmind.evaluation.missing_channels import ChannelLoss
from soundmind.evaluation.scheduling import run_fits
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.recording import Array
from soundmind.rows import rows_by
from soundmind.runtime.decisions import Tolerance
from soundmind.tasks.target import Tested, Verdict, log_of

_BLOCKS = 10


@dataclass(frozen=True)
class FoldResult:
    fold: Fold
    test: Windows
    fitted: Fitted
    verdicts: Mapping[int, Verdict]
    """By item number."""

    @property
    def details(self) -> dict[str, Any]:
        """The test loss is worked out here, after the fit, so that it can choose nothing."""
        details, test = {"fold": self.fold.name, **self.fitted.details}, self.test.labelled()
        if test.target.task == "classes":
            shares = self.fitted.outputs[self.test.known, test.y]
            details["test_loss"] = float(np.average(-log_of(shares), weights=test.weights()))
        return details


@dataclass(frozen=True)
class OutOfFold:
    """The verdict on every tested item, in the data set's order."""

    items: Array
    tested: Tested
    fold_names: Sequence[str]
    folds: Sequence[FoldResult]

    @property
    def details(self) -> list[dict[str, Any]]:
        return [result.details for result in self.folds]


class CrossValidation:
    """The fits of all folds, and what they add up to. `exports` keeps each one's graph."""

    def __init__(self, experiment: Experiment, *, exports: bool = False) -> None:
        self._experiment, self._folds = experiment, experiment.split.folds
        self.windows = [_fold_windows(experiment, fold) for fold in self._folds]
        self._losses: dict[str | None, tuple[ChannelLoss, list[int]]] = {}
        ablations = experiment.ablations()
        self.fits = [
            Fit.of(experiment, *pair, ablations=ablations, exports=exports) for pair in self.windows
        ]

    def probe_channels(self) -> None:
        """Have the fits find out, too, which channels each model can do without."""
        if not self._experiment.extractor.front_end.repairs:
            return
        for person, cohort in self._experiment.plan.cohorts.items():
            if own := [n for n, fold in enumerate(self._folds) if fold.test[0] in cohort]:
                loss = ChannelLoss(self._experiment, [self.windows[n][1] for n in own])
                for number, probes in zip(own, loss.probes, strict=True):
                    self.fits[number] = replace(self.fits[number], probes=probes)
                self._losses[person] = loss, own

    def tolerance(self, done: Mapping[Fit, Fitted], person: str | None) -> Tolerance:
        """What `probe_channels` found for this person's model, or for the only one."""
        if person not in self._losses:
            return Tolerance()
        loss, own = self._losses[person]
        return loss.tolerance([done[self.fits[number]] for number in own])

    def outcome(self, done: Mapping[Fit, Fitted]) -> OutOfFold:
        results = [
            FoldResult(fold, test, done[fit], _verdicts(self._experiment, test, done[fit]))
            for fold, (_, test), fit in zip(self._folds, self.windows, self.fits, strict=True)
        ]
        by_item = {item: (v, r.fold.name) for r in results for item, v in r.verdicts.items()}
        items = sorted(by_item)
        verdicts, names = zip(*(by_item[item] for item in items), strict=True)
        split = self._experiment.split
        tested = Tested(
            self._experiment.plan.y[items],
            verdicts,
            [split.group_names[group] for group in split.groups[items]],
            split.clusters[items],
            cross_validated=len(split.folds) > 1,
        )
        return OutOfFold(np.array(items), tested, names, results)


def cross_validate(experiment: Experiment) -> OutOfFold:
    folds = CrossValidation(experiment)
    return folds.outcome(run_fits(experiment, folds.fits, "Testing on unseen groups"))


def _verdicts(experiment: Experiment, test: Windows, fitted: Fitted) -> dict[int, Verdict]:
    classes, faults = test.target.classes, test["fault"]
    calibration = fitted.calibration.at(classes, experiment.point)
    return {
        int(test.item[rows[0]]): calibration.decide(
            classes, fitted.outputs[rows], fitted.novelties[rows], faults[rows]
        )
        for rows in rows_by(test.item)
    }


def _fold_windows(experiment: Experiment, fold: Fold) -> FoldWindows:
    train, test = experiment.fold_windows(fold)
    if lost := experiment.lacking(train):
        raise InputError(
            f"{lost} is too short to split into blocks of "
            f"time {experiment.gap_s:g} s apart. Record more of it, or use a shorter window."
        )
    return experiment.with_inner_groups(train), test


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
