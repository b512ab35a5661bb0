"""ESC-10 on its official folds: FECA against none, the six features, and the other networks.

    python benchmarks/urban_sound.py TABLE [--processes N] [--set KEY=VALUE]... [--only NAME]

TABLE has path, label, source and fold. It is meant for a GPU, which the processes share.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np

from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.evaluation.comparison import rank
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import cross_validate
from soundmind.recipes.registry import build_recipe
from soundmind.tasks.intervals import score
from soundmind.workflows.preparation import prepare

FEATURES = ("spectrogram,mfcc", "spectrogram", "mfcc", "mel,mfcc", "spectrogram,mel")
# The others are compared with the first, which is the default.
ABLATIONS = {"mel": ("convnext-feca", {}), "mel, no FECA": ("convnext", {})} | {
    name: ("convnext-feca", {"features": name}) for name in FEATURES
}

PICTURE = {"resample_hz": 16_000, "frame": 512, "frame_step": 160, "bands": 80, "crop_s": 2.56}
BUDGET = PICTURE | {"epochs": 20}
OTHERS = ("cnn10", "resnet-se", "ecapa-tdnn", "eres2net", "eres2netv2", "campplus")
NETWORKS = {name: (name, BUDGET) for name in OTHERS} | {
    "convnext-feca from scratch": ("convnext-feca", BUDGET | {"weights": None}),
    "convnext-feca, residual blocks": ("convnext-feca", BUDGET | {"blocks": "residual"}),
}


@cache
def prepared(table):
    return prepare(load_dataset(table, DataOptions()))


def predict_fold(table, model, settings, fold, seed):
    """The predicted class of each tested item, and the number of parameters."""
    data, recipe = prepared(table), build_recipe(model, "sound", settings=settings)
    study = Experiment.prepare(data.plan, data.split, recipe, seed)
    one = replace(study.split, folds=[study.split.folds[fold]])
    outcome = cross_validate(replace(study, split=one))
    predicted = dict(zip(outcome.items.tolist(), outcome.tested.column("answer"), strict=True))
    return predicted, outcome.details[0]["parameters"]


def report(data, name, jobs):
    """Prints the score, and returns whether each item was right."""
    results = [job.result() for job in jobs]
    pairs = sorted(pair for predicted, _ in results for pair in predicted.items())
    items, predicted = np.array(pairs).T
    labels, groups = (
        data.plan.y[items],
        np.unique(data.split.groups[items], return_inverse=True)[1],
    )
    found = score(labels, predicted, groups, cross_validated=len(jobs) > 1)
    size = f"{results[0][1] / 1e6:.2f}M parameters"
    print(f"{name:32}{found.value:.3f} ({found.low:.3f} to {found.high:.3f})  {size}", flush=True)
    return predicted == labels


def report_difference(data, right, default):
    pair = np.stack([right, default])
    ranking = rank(data.plan.y, pair, data.split.groups, cross_validated=True)
    found, sign = ranking.differences[0], -1 if ranking.order[0] else 1
    low, high = sorted((sign * found.low, sign * found.high))
    print(
        f"{'    less the default, paired':31}{sign * found.value:+.3f} ({low:+.3f} to {high:+.3f})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], help="for the pretrained networks")
    parser.add_argument("--only", choices=ABLATIONS, help="one row of the ablation")
    given = parser.parse_args()
    data, extra = prepared(given.table), dict(pair.split("=", 1) for pair in given.set)

    with ProcessPoolExecutor(given.processes, multiprocessing.get_context("spawn")) as pool:

        def start(model, settings, folds):
            return [
                pool.submit(predict_fold, given.table, model, settings, fold, given.seed)
                for fold in range(folds)
            ]

        networks = {
            name: start(*network, 1) for name, network in NETWORKS.items() if not given.only
        }
        ablations = {
            name: start(model, extra | settings, len(data.split.folds))
            for name, (model, settings) in ABLATIONS.items()
            if given.only in (None, name)
        }
        print(f"The first fold, from scratch, with {BUDGET}")
        for name, jobs in networks.items():
            report(data, name, jobs)
        print("\nAll folds, from ImageNet weights")
        right = []
        for name, jobs in ablations.items():
            right.append(report(data, name, jobs))
            if right[1:]:
                report_difference(data, right[-1], right[0])


if __name__ == "__main__":
    main()
