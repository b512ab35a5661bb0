"""How much of `auto`'s score on the ADHD set may come from the batches in which it was recorded.

    SOUNDMIND_DATA=FOLDER python benchmarks/adhd_batches.py [REPEATS]

The files state no dates, so their numbers stand in for the order of recording. Each design holds
out children who may share a batch. Its control deals the same folds anew within each class, which
keeps every fold's size and balance, and so differs only in who is held out together.
"""

import csv
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

import soundmind

TABLE = Path(os.environ["SOUNDMIND_DATA"]).resolve() / "tables" / "adhd.csv"
ROWS = list(csv.DictReader(TABLE.read_text().splitlines()))
PATHS = np.array([str((TABLE.parent / row["path"]).resolve()) for row in ROWS])
CHILDREN, LABELS = (np.array([row[column] for row in ROWS]) for column in ("subject", "label"))
NUMBERS = np.array([int(re.search(r"\d+", child)[0]) for child in CHILDREN])
CLASSES = [np.flatnonzero(label == LABELS) for label in np.unique(LABELS)]
FOLDS = 5


def score(rows, labels, folds):
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        with table.open("w", newline="") as file:
            cells = zip(PATHS[rows], labels, CHILDREN[rows], folds + 1, strict=True)
            csv.writer(file).writerows([("path", "label", "subject", "fold"), *cells])
        return soundmind.train(table, rate=128).balanced_accuracy


def places():
    """Where each child stands among those of the same class, by number, from 0 to 1."""
    found = np.empty(len(ROWS))
    for own in CLASSES:
        found[own] = NUMBERS[own].argsort().argsort() / len(own)
    return found


def runs_of_numbers(repeat, repeats):
    """Needs no look at the signals, so it cannot pick out children who are merely unusual."""
    return ((places() * FOLDS + repeat / repeats) % FOLDS).astype(int)


def clusters_of_signals(repeat, _):
    """Harsher than batches alone, since it also holds out whole kinds of child."""
    table = soundmind.features_table(TABLE, features="partial", per="item", rate=128)
    features = scale(table.set_index("subject").loc[CHILDREN].filter(like="coherency"))
    clusters = KMeans(2 * FOLDS, n_init=1, random_state=repeat).fit_predict(features)
    return np.argsort(np.bincount(clusters)).argsort()[clusters] % FOLDS


def dealt_anew(folds, seed):
    dealt, rng = folds.copy(), np.random.default_rng(seed)
    for own in CLASSES:
        dealt[own] = rng.permutation(folds[own])
    return dealt


def show(name, scores):
    print(f"{name:50}{np.mean(scores):.3f} ({min(scores):.3f}-{max(scores):.3f})", flush=True)


def main(repeats=5):
    everyone = np.arange(len(ROWS))
    for design in runs_of_numbers, clusters_of_signals:
        drawn = [design(repeat, repeats) for repeat in range(repeats)]
        show(design.__name__, [score(everyone, LABELS, folds) for folds in drawn])
        controls = map(dealt_anew, drawn, range(repeats))
        show("  its control", [score(everyone, LABELS, folds) for folds in controls])
    for own in CLASSES:
        halves = np.where(places()[own] < 0.5, "early", "late")
        folds = NUMBERS[own].argsort().argsort() % FOLDS
        show(f"low against high numbers, within {LABELS[own[0]]}", [score(own, halves, folds)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
