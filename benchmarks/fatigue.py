"""Figures for docs/reference/results.md.

SOUNDMIND_DATA=FOLDER python benchmarks/fatigue.py [ablation] [reconstruction] [entropies]
"""

import argparse
import os
from pathlib import Path

import numpy as np

from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import cross_validate
from soundmind.frontend.steps import versions
from soundmind.learn.ensemble import RidgeEnsemble, View
from soundmind.learn.estimators.crbm import ConvolutionalRBM
from soundmind.papers.fatigue_crbm.learner import FatigueMaps
from soundmind.papers.fatigue_crbm.recipe import FatigueCrbm
from soundmind.recipes.auto_eeg import AutoEeg
from soundmind.tasks.intervals import balanced_accuracy
from soundmind.workflows.preparation import prepare

HIDDEN = {"hide_labels": 0.7}
VARIANTS = {
    "all stages": {},
    "no cleaning (the default)": {"clean": False},
    "no C-RBM": {"crbm_filters": 0},
    "no selection": {"features": 13},
    "forest": {"classifier": "forest"},
    "k-NN": {"classifier": "knn"},
    "CNN": {"classifier": "cnn"},
    "70% hidden, no self-training": HIDDEN | {"rounds": 0},
    "70% hidden, adopting items": HIDDEN,
    "70% hidden, adopting windows": HIDDEN | {"adopt": "windows"},
    "paper preset": FatigueCrbm.presets["paper"],
}


class AutoWithEntropies(AutoEeg):
    """`auto` with one more view: the 13 features, uncleaned."""

    def front_end(self, dataset):
        plain = super().front_end(dataset)
        return plain.model_copy(update={"steps": plain.steps | versions("fatigue")})

    def learner(self, front_end, seed):
        views = super().learner(front_end, seed)._views
        return RidgeEnsemble([*views, View(("fatigue",), penalties=(0.2,))], seed=seed)


def studies(table, recipe, seeds):
    path = Path(os.environ["SOUNDMIND_DATA"]) / "tables" / f"{table}.csv"
    dataset = load_dataset(path, DataOptions(rate=128 if table == "adhd" else None))
    for seed in seeds:
        prepared = prepare(dataset, seed=seed)
        yield Experiment.prepare(prepared.plan, prepared.split, recipe, seed)


def report(name, table, recipe, seeds):
    scores, counts = [], []
    for study in studies(table, recipe, seeds):
        outcome = cross_validate(study)
        scores.append(
            balanced_accuracy(study.plan.y[outcome.items], outcome.tested.column("answer"))
        )
        counts += [fold["self_training"] for fold in outcome.details if "self_training" in fold]
    line = f"{name:32} {np.mean(scores):.3f}  ({' '.join(f'{score:.3f}' for score in scores)})"
    if adopted := sum(count["adopted"] for count in counts):
        right = sum(count["adopted"] * (count["adopted_right"] or 0) for count in counts)
        pool = sum(count["unlabelled"] for count in counts)
        line += f"  adopted {adopted / pool:.0%} of the pool, {right / adopted:.0%} rightly"
    print(line, flush=True)


def ablation(seeds):
    for name, settings in VARIANTS.items():
        report(name, "workload", FatigueCrbm(**{"clean": True} | settings), seeds)


def reconstruction(seeds):
    """The C-RBM's error on each fold's unseen people, by epoch."""
    epochs, errors = (0, 1, 2, 5, 20), []
    for study in studies("workload", FatigueCrbm(clean=True), seeds):
        for train, test in map(study.fold_windows, study.split.folds):
            maps = FatigueMaps(train, study.recipe, study.seed)
            seen, unseen = maps.selected(train), maps.selected(test)
            machines = (ConvolutionalRBM(**maps.crbm.get_params() | {"epochs": n}) for n in epochs)
            errors.append([machine.fit(seen).reconstruction_error(unseen) for machine in machines])
    for count, error in zip(epochs, np.mean(errors, axis=0), strict=True):
        print(f"after {count:2} epochs: {error:.3f}")


def entropies(seeds):
    for table in ("workload", "adhd"):
        report(f"{table}, auto", table, AutoEeg(), seeds)
        report(f"{table}, with the 13 features", table, AutoWithEntropies(), seeds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ablation, reconstruction, entropies)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.seeds)
