"""The fold runner: a new learner for each fold, judged on what it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from soundmind.data.splitting.splits import Fold
from soundmind.errors import InputError
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import Fit, Fitted
from soundmind.evaluation.scheduling import run_fits
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.recording import Array
from soundmind.rows import rows_by
from soundmind.tasks.target import Tested, Verdict


@dataclass(frozen=True)
class FoldResult:
    fold: Fold
    test: Windows
    fitted: Fitted
    verdicts: Mapping[int, Verdict]
    """By item number."""


@dataclass(frozen=True)
class OutOfFold:
    """The verdict on every tested item, in the data set's order."""

    items: Array
    tested: Tested
    fold_names: Sequence[str]
    folds: Sequence[FoldResult]

    @property
    def details(self) -> list[dict[str, Any]]:
        return [{"fold": result.fold.name, **result.fitted.details} for result in self.folds]


class CrossValidation:
    """The fits of all folds, and what they add up to. `exports` keeps each one's graph."""

    def __init__(self, experiment: Experiment, *, exports: bool = False) -> None:
        self._experiment, self._folds = experiment, experiment.split.folds
        self.windows = [_fold_windows(experiment, fold) for fold in self._folds]
        ablations = experiment.ablations()
        self.fits = [
            Fit.of(experiment, *pair, ablations=ablations, exports=exports) for pair in self.windows
        ]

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
