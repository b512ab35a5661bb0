"""What each stage of `fatigue-crbm` adds, on the workload set.

SOUNDMIND_DATA=FOLDER python benchmarks/fatigue.py [--seeds 0 1 2]
"""

import argparse
import os
from pathlib import Path

import numpy as np

from soundmind.data.loading import load_dataset
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import cross_validate
from soundmind.papers.fatigue_crbm.recipe import FatigueCrbm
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


def report(name, recipe, dataset, seeds):
    scores, counts = [], []
    for seed in seeds:
        prepared = prepare(dataset, seed=seed)
        study = Experiment.prepare(prepared.plan, prepared.split, recipe, seed)
        outcome = cross_validate(study)
        scores.append(
            balanced_accuracy(study.plan.y[outcome.items], outcome.tested.column("answer"))
        )
        counts += [fold["self_training"] for fold in outcome.details]
    line = f"{name:32} {np.mean(scores):.3f}  ({' '.join(f'{score:.3f}' for score in scores)})"
    if adopted := sum(count["adopted"] for count in counts):
        right = sum(count["adopted"] * (count["adopted_right"] or 0) for count in counts)
        pool = sum(count["unlabelled"] for count in counts)
        line += f"  adopted {adopted / pool:.0%} of the pool, {right / adopted:.0%} rightly"
    print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    seeds = parser.parse_args().seeds
    dataset = load_dataset(Path(os.environ["SOUNDMIND_DATA"], "tables", "workload.csv"))
    for name, settings in VARIANTS.items():
        report(name, FatigueCrbm(**{"clean": True} | settings), dataset, seeds)
