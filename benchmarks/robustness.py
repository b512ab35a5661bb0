"""`auto` on held-out clips in real noise, in a room and over a phone.

SOUNDMIND_DATA=/path/to/data python benchmarks/robustness.py [SET ...] [KEY=VALUE ...]

Every clip is scored by the model of the fold that did not train on it. The noise is that of the
recordings in `backgrounds`, which no model hears in training. The room and the phone are simulated
here, by other code than the product's. The sets that are not in `DEGRADED` are scored clean only.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import CrossValidation
from soundmind.evaluation.scheduling import run_fits
from soundmind.frontend.cache import extract_all
from soundmind.graphs import Graph
from soundmind.recipes.registry import build_recipe
from soundmind.rows import mean_by
from soundmind.signal.degradation import excerpt, mix
from soundmind.signal.resampling import resample
from soundmind.tasks.intervals import balanced_accuracy
from soundmind.workflows.preparation import prepare

DATA = Path(os.environ["SOUNDMIND_DATA"])
SETS = {
    "emodb": {},
    "esc10": {},
    "nemo": {},
    "insects": {},
    "speaker-age": {"label": "age", "task": "regression"},
}
DEGRADED = ("emodb", "esc10")


def degraded(condition, items, rate):
    files = sorted((DATA / "backgrounds").glob("*.ogg")) if condition == "noise" else []
    noises = [at_rate(soundmind.read(file), rate) for file in files]
    for number, item in enumerate(items):
        clip, rng = at_rate(item.recording, rate), np.random.default_rng(number)
        if condition == "noise":
            clip = mix(clip, excerpt(noises[number % len(noises)], len(clip), rng), rate, snr_db=10)
        elif condition == "room":
            response = rng.standard_normal(count := int(0.6 * rate)) * np.logspace(0, -3, count)
            response = np.r_[1, response / np.linalg.norm(response)]
            clip = fftconvolve(clip, response)[: len(clip)]
        else:
            clip = sosfilt(butter(4, (300, 3400), "band", fs=rate, output="sos"), clip)
            clip = resample_poly(clip, 8000, rate)
        recording = soundmind.read(clip.astype("f4"), rate=8000 if condition == "phone" else rate)
        yield replace(item, recording=recording)


def at_rate(recording, rate):
    return resample(recording.data.mean(axis=0), recording.rate, rate)


def measure(name, settings):
    dataset = load_dataset(DATA / "tables" / f"{name}.csv", DataOptions.of(SETS[name]))
    audited = prepare(dataset)
    recipe = build_recipe(settings.get("model", "auto"), "sound", settings=own(settings))
    experiment = Experiment.prepare(audited.plan, audited.split, recipe, 0)
    folds = CrossValidation(experiment, exports=name in DEGRADED)
    outcome = folds.outcome(run_fits(experiment, folds.fits, "Fitting"))
    scores = {"clean": dataset.target.score(outcome.tested)}
    for condition in ("noise", "room", "phone") if name in DEGRADED else ():
        items = list(degraded(condition, dataset.items, int(experiment.extractor.front_end.rate)))
        arrays, owners = extract_all(experiment.extractor, items)
        answers = np.empty(len(items), int)
        for result in outcome.folds:
            graph, rows = Graph(result.fitted.graph), np.isin(owners, result.fold.test)
            shares = graph({each: arrays[each][rows] for each in graph.inputs})["probabilities"]
            pooled = mean_by(owners[rows], np.log(shares + 1e-12))
            answers[np.unique(owners[rows])] = pooled.argmax(axis=1)
        scores[condition] = balanced_accuracy(audited.plan.y, answers)
    copied = np.mean([fold["trained_on_copies"] for fold in outcome.details])
    wide = np.mean(["fullband (linear)" in fold["view_weights"] for fold in outcome.details])
    shown = "  ".join(f"{condition} {score:.3f}" for condition, score in scores.items())
    print(f"{name:12} {shown}  folds with copies {copied:.0%}, full band {wide:.0%}", flush=True)


def own(settings):
    return {"robustness": False} | {k: v for k, v in settings.items() if k != "model"}


if __name__ == "__main__":
    given = dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
    for chosen in [word for word in sys.argv[1:] if "=" not in word] or SETS:
        measure(chosen, given)
