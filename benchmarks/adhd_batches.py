"""How much of `auto`'s score on the ADHD set may come from the batches in which it was recorded.

    SOUNDMIND_DATA=FOLDER python benchmarks/adhd_batches.py [REPEATS]

The files state no dates, so their numbers stand in for the order of recording. Each design holds
out children who may share a batch. Its control deals the same folds anew within each class, which
keeps every fold's size and balance, and so differs only in who is held out together.
"""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.evaluation.experiment import Experiment
from soundmind.recipes.registry import build_recipe
from soundmind.rows import mean_by
from soundmind.tasks.intervals import balanced_accuracy
from soundmind.workflows.preparation import prepare

TABLE = Path(os.environ["SOUNDMIND_DATA"]) / "tables" / "adhd.csv"
DATA = prepare(load_dataset(TABLE, DataOptions(rate=128)))
EXPERIMENT = Experiment.prepare(DATA.plan, DATA.split, build_recipe("auto", "eeg"), 0)
LABELS = DATA.plan.y
NUMBERS = np.array([int(re.search(r"\d+", item.subject)[0]) for item in DATA.plan.dataset.items])
CLASSES = [np.flatnonzero(label == LABELS) for label in (0, 1)]
FOLDS = 5


def score(labels, folds):
    """Both have an entry for each child. Those whose fold is -1 take no part."""
    windows = replace(EXPERIMENT.windows, y=labels[EXPERIMENT.windows.item])
    predicted, is_used = np.empty_like(labels), folds >= 0
    for fold in range(FOLDS):
        train, test = (np.flatnonzero(own) for own in (is_used & (folds != fold), folds == fold))
        learner, tested = (
            EXPERIMENT.new_learner().fit(windows.of_items(train)),
            windows.of_items(test),
        )
        logs = np.log(learner.predict(tested.without_labels()) + 1e-12)
        predicted[test] = mean_by(tested.item, logs).argmax(axis=1)
    return balanced_accuracy(labels[is_used], predicted[is_used])


def places():
    """Where each child stands among those of the same class, by number, from 0 to 1."""
    found = np.empty(len(LABELS))
    for own in CLASSES:
        found[own] = NUMBERS[own].argsort().argsort() / len(own)
    return found


def runs_of_numbers(repeat, repeats):
    """Needs no look at the signals, so it cannot pick out children who are merely unusual."""
    return ((places() * FOLDS + repeat / repeats) % FOLDS).astype(int)


def clusters_of_signals(repeat, _):
    """Harsher than batches alone, since it also holds out whole kinds of child."""
    features = scale(mean_by(EXPERIMENT.windows.item, EXPERIMENT.windows["partial"]).astype(float))
    clusters = KMeans(2 * FOLDS, n_init=1, random_state=repeat).fit_predict(features)
    return np.argsort(np.bincount(clusters)).argsort()[clusters] % FOLDS


def dealt_anew(folds, seed):
    dealt, rng = folds.copy(), np.random.default_rng(seed)
    for own in CLASSES:
        dealt[own] = rng.permutation(folds[own])
    return dealt


def show(name, scores):
    print(f"{name:50}{np.mean(scores):.3f} ({min(scores):.3f}-{max(scores):.3f})", flush=True)


def main(repeats=3):
    for design in runs_of_numbers, clusters_of_signals:
        drawn = [design(repeat, repeats) for repeat in range(repeats)]
        show(design.__name__, [score(LABELS, folds) for folds in drawn])
        controls = map(dealt_anew, drawn, range(repeats))
        show("  its control", [score(LABELS, folds) for folds in controls])
    for name, own in zip(DATA.plan.dataset.classes, CLASSES, strict=True):
        folds = np.full(len(LABELS), -1)
        folds[own] = NUMBERS[own].argsort().argsort() % FOLDS
        show(f"low against high numbers, within {name}", [score(1 * (places() >= 0.5), folds)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
