"""The fold runner: a new learner for each fold, judged on what it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from soundmind.data.splits import Fold
from soundmind.errors import InputError
from soundmind.evaluation.fit import Fit, Fitted
from soundmind.evaluation.halves import blanked_halves
from soundmind.evaluation.scheduling import run_fits
from soundmind.evaluation.study import Study
from soundmind.frontend.windows import Windows, rows_by
from soundmind.recording import Array
from soundmind.runtime.decisions import Verdict


@dataclass(frozen=True)
class FoldResult:
    fold: Fold
    test: Windows
    fitted: Fitted
    verdicts: Mapping[int, Verdict]
    """By item number."""

    @property
    def window_probabilities(self) -> Array:
        return self.fitted.probabilities


@dataclass(frozen=True)
class OutOfFold:
    """The verdict on every tested item, in the data set's order."""

    items: Array
    verdicts: Sequence[Verdict]
    fold_names: Sequence[str]
    folds: Sequence[FoldResult]

    @property
    def predicted(self) -> Array:
        return np.array([verdict.label for verdict in self.verdicts])

    @property
    def probabilities(self) -> Array:
        """With all classes taken as equally common, as the headline takes them."""
        return np.array([verdict.balanced for verdict in self.verdicts])

    @property
    def support(self) -> Array:
        return np.array([verdict.support for verdict in self.verdicts])

    @property
    def details(self) -> list[dict[str, Any]]:
        return [{"fold": result.fold.name, **result.fitted.details} for result in self.folds]


class CrossValidation:
    """The fits of a study's folds, and what they add up to. `exports` keeps each one's graph."""

    def __init__(self, study: Study, *, exports: bool = False) -> None:
        self._study, self._folds = study, study.split.folds
        self.sides = [_sides(study, fold) for fold in self._folds]
        blanks = blanked_halves(study)
        self.fits = [Fit.of(study, *sides, blanks=blanks, exports=exports) for sides in self.sides]

    def outcome(self, done: Mapping[Fit, Fitted]) -> OutOfFold:
        results = [
            FoldResult(fold, test, done[fit], _verdicts(self._study, test, done[fit]))
            for fold, (_, test), fit in zip(self._folds, self.sides, self.fits, strict=True)
        ]
        by_item = {item: (v, r.fold.name) for r in results for item, v in r.verdicts.items()}
        items = sorted(by_item)
        verdicts, names = zip(*(by_item[item] for item in items), strict=True)
        return OutOfFold(np.array(items), verdicts, names, results)


def cross_validate(study: Study) -> OutOfFold:
    folds = CrossValidation(study)
    return folds.outcome(run_fits(study, folds.fits, "Testing on unseen groups"))


def _verdicts(study: Study, test: Windows, fitted: Fitted) -> dict[int, Verdict]:
    classes, faults = study.plan.dataset.classes, test["fault"]
    calibration = fitted.calibration.at(classes, study.point)
    return {
        int(test.item[rows[0]]): calibration.decide(
            classes, fitted.probabilities[rows], fitted.novelties[rows], faults[rows]
        )
        for rows in rows_by(test.item)
    }


def _sides(study: Study, fold: Fold) -> tuple[Windows, Windows]:
    train, test = study.sides(fold)
    if lost := set(range(train.n_classes)) - set(train.label.tolist()):
        raise InputError(
            f"Class {study.plan.dataset.classes[min(lost)]} is too short to split into blocks of "
            f"time {study.gap_s:g} s apart. Record more of it, or use a shorter window."
        )
    return study.with_inner_groups(train), test
