"""The fold runner: a new learner for each fold, judged on what it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from soundmind.data.splits import FOLDS, Fold, deal_groups
from soundmind.errors import InputError
from soundmind.evaluation.intervals import balanced_accuracy
from soundmind.evaluation.study import Study
from soundmind.frontend.windows import Windows
from soundmind.learn.classifier import Classifier
from soundmind.progress import in_parallel, track
from soundmind.recording import Array
from soundmind.runtime.decisions import Verdict, decide

T = TypeVar("T")
R = TypeVar("R")

# The random split is only an illustration, so it stops once its figure is good to a point or two.
_ENOUGH_RANDOM_WINDOWS = 400
_RANDOM_INNER_GROUPS = 20


@dataclass(frozen=True)
class FoldResult:
    fold: Fold
    classifier: Classifier
    test: Windows
    window_probabilities: Array
    verdicts: dict[int, Verdict]
    """By item number."""


@dataclass(frozen=True)
class OutOfFold:
    """The verdict on every tested item, in the data set's order."""

    items: Array
    probabilities: Array
    reasons: Sequence[str | None]
    fold_names: Sequence[str]
    folds: Sequence[FoldResult]

    @property
    def predicted(self) -> Array:
        return self.probabilities.argmax(axis=1)

    @property
    def details(self) -> list[dict[str, Any]]:
        return [
            {"fold": result.fold.name, **result.classifier.learner.details()}
            for result in self.folds
        ]


def run_fits(study: Study, work: Callable[[T], R], jobs: Sequence[T], description: str) -> list[R]:
    """`work` on each job, in threads if the recipe's learners allow it."""
    if study.new_learner().fits_in_threads:
        return list(in_parallel(work, jobs, description))
    return [work(job) for job in track(jobs, description)]


def cross_validate(study: Study) -> OutOfFold:
    results = run_fits(
        study, partial(run_fold, study), study.split.folds, "Testing on unseen groups"
    )
    by_item = {item: (v, r.fold.name) for r in results for item, v in r.verdicts.items()}
    items = sorted(by_item)
    verdicts, names = zip(*(by_item[item] for item in items), strict=True)
    probabilities = np.array([verdict.probabilities for verdict in verdicts])
    reasons = [verdict.reason for verdict in verdicts]
    return OutOfFold(np.array(items), probabilities, reasons, names, results)


def run_fold(study: Study, fold: Fold) -> FoldResult:
    train, test = study.sides(fold)
    if lost := set(range(train.n_classes)) - set(train.label.tolist()):
        raise InputError(
            f"Class {study.plan.dataset.classes[min(lost)]} is too short to split into blocks of "
            f"time {study.gap_s:g} s apart. Record more of it, or use a shorter window."
        )
    classifier = study.fit(train)
    probabilities, novelties = classifier.predict(test)
    faults = test["fault"]
    order = np.argsort(test.item, kind="stable")
    verdicts = {
        int(test.item[rows[0]]): decide(
            probabilities[rows], novelties[rows], faults[rows], classifier.calibration
        )
        for rows in np.split(order, np.flatnonzero(np.diff(test.item[order])) + 1)
    }
    return FoldResult(fold, classifier, test, probabilities, verdicts)


def random_split_accuracy(study: Study) -> float:
    """What shuffling all windows and testing on a fifth of them would claim, window by window."""
    jobs = []
    for cohort in study.plan.cohorts.values():
        windows = study.windows.of_items(cohort)
        windows = windows.take(windows.label >= 0)
        each = np.arange(len(windows))
        folds = deal_groups(each, windows.label, FOLDS, seed=study.seed)
        inner = np.random.default_rng(study.seed).permutation(each) % _RANDOM_INNER_GROUPS
        shuffled = replace(windows, item=each, group=inner)
        wanted = np.ceil(FOLDS * _ENOUGH_RANDOM_WINDOWS / len(study.windows))
        # A learner that needs all cores is slow, so it gets the single 80:20 split of the papers.
        count = min(wanted, FOLDS) if study.new_learner().fits_in_threads else 1
        jobs += [
            (shuffled.take(folds != fold), shuffled.take(folds == fold))
            for fold in np.unique(folds)[: int(count)]
        ]

    def predict(sides: tuple[Windows, Windows]) -> Array:
        train, test = sides
        return study.new_learner().fit(train).predict_proba(test.without_labels()).argmax(axis=1)

    predicted = run_fits(study, predict, jobs, "Testing on a random split")
    labels = np.concatenate([test.label for _, test in jobs])
    return balanced_accuracy(labels, np.concatenate(predicted))
