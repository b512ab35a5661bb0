"""Each paper's preset at its full length, on the nearest public set.

    SOUNDMIND_DATA=FOLDER python benchmarks/presets.py RECIPE [--seeds 0 1 2] [--folds N]

It leaves out the refit, the report and `fatigue-crbm`'s study, which change no score. The preset
of `eeg-face` needs photographs, and is the `paper` part of identification.py. That of
`convnext-feca` takes over an hour of CPU time for each fit, and `--folds` leaves out the fit on a
random split too.
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import cross_validate
from soundmind.evaluation.random_split import RandomSplit
from soundmind.evaluation.scheduling import run_fits
from soundmind.recipes.registry import build_recipe
from soundmind.workflows.preparation import prepare

DATA = {
    "adhd-conformer": "tables/adhd.csv",
    "fatigue-crbm": "tables/workload.csv",
    "speech-text": "emodb",
    "convnext-feca": "tables/esc10.csv",
}


def random_split_score(experiment, *, by_window=False):
    split = RandomSplit(experiment)
    done = run_fits(experiment, split.fits, "Testing on a random split")
    return split.score(done, by_window=by_window)


def measure(name, seed, folds):
    start, options = time.process_time(), DataOptions(rate=128 if "adhd" in name else None)
    dataset = load_dataset(Path(os.environ["SOUNDMIND_DATA"], DATA[name]), options)
    audited = prepare(dataset, seed=seed)
    split = replace(audited.split, folds=audited.split.folds[:folds])
    settings = {"robustness": False} if dataset.modality == "sound" else {}
    recipe = build_recipe(name, dataset.modality, preset="paper", settings=settings)
    experiment = Experiment.prepare(audited.plan, split, recipe, seed)
    outcome = cross_validate(experiment)
    figures = dataset.target.figures(outcome.tested)
    tested = f"{figures.items} items in {len(split.folds)} of {len(audited.split.folds)} folds"
    print(figures.sentence(f"With seed {seed}, on {tested}, {name}"))
    if accuracy := outcome.details[0].get("accuracy"):
        print("First fold, last epoch:", *(f"{key} {own[-1]:.3f}" for key, own in accuracy.items()))
    if folds is None:
        print(f"Random split, by window: {random_split_score(experiment, by_window=True):.3f}")
    print(f"{time.process_time() - start:.0f} s of CPU in this process")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipe", choices=DATA)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--folds", type=int, help="Only the first so many.")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        measure(arguments.recipe, seed, arguments.folds)
