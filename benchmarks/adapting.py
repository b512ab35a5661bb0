"""What adapting gains for held-out people, what a bad sample costs, and how long it all takes.

SOUNDMIND_DATA=/path/to/data python benchmarks/adapting.py [--model classic] nemo emodb imagery

The peer is the usual script on the same features: scikit-learn's ridge classifier, trained on
people who are each centred on their mean. It needs the training data to use a label.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

import soundmind
from soundmind.evaluation import fit
from soundmind.evaluation.diagnostics import adaptation as measuring
from soundmind.rows import mean_by
from soundmind.tasks.intervals import balanced_accuracy

DATA = Path(os.environ["SOUNDMIND_DATA"])
SAMPLE = 15
NOISES = {"pink noise": 0.5, "brown noise": 1.0}


@contextmanager
def timed(seconds, name):
    start = time.process_time()
    yield
    seconds[name] += time.process_time() - start


def train(data, model):
    """The run with what it was made from, and the CPU time that adapting added to it."""
    seconds, kept, variation = defaultdict(float), [], fit._variation

    def timed_variation(*arguments):
        start = time.thread_time()
        record = variation(*arguments)
        seconds["added"] += time.thread_time() - start
        return record

    def timed_measuring(experiment, outcome, *, full):
        kept.extend([experiment, outcome])
        with timed(seconds, "added"):
            return measuring.adaptation(experiment, outcome, full=full)

    with (
        patch.object(fit, "_variation", timed_variation),
        patch("soundmind.workflows.train.adaptation", timed_measuring),
        timed(seconds, "all"),
    ):
        run = soundmind.train(data, model=model)
    print(
        f"{run.headline}\nOf {seconds['all']:.1f} s in train, adapting took {seconds['added']:.2f}."
    )
    return run, *kept


def show(title, y, before, after, more=""):
    y, before, after = map(np.concatenate, (y, before, after))
    old, new = balanced_accuracy(y, before), balanced_accuracy(y, after)
    print(f"  {title:44} {old:.3f} -> {new:.3f} ({new - old:+.3f}){more}")


def noise(model, slope, rng):
    """Recordings of noise whose amplitude falls with this slope."""
    front_end, parts = model.manifest.front_end, []
    for _ in range(SAMPLE):
        length = round(front_end.rate * min(front_end.window_s, 4))
        spectrum = np.fft.rfft(rng.normal(size=(front_end.width, length)))
        samples = np.fft.irfft(spectrum * np.arange(2, spectrum.shape[1] + 2) ** -slope, length)
        samples *= (0.05 if front_end.modality == "sound" else 20) / samples.std()
        recording = soundmind.read(
            samples,
            modality=front_end.modality,
            rate=front_end.rate,
            channel_names=front_end.channels or None,
        )
        parts.append(recording)
    return parts


def bad_samples(run, experiment, outcome):
    """Each held-out person is adapted to unlabelled items of one class, for each class in turn."""
    target, items = experiment.windows.target, experiment.plan.dataset.items
    columns, refused = defaultdict(lambda: ([], [], [])), []
    for fold in outcome.folds:
        for visit in measuring._visits(target, items, fold):
            windows = visit.windows
            for label in np.unique(visit.y):
                used = np.flatnonzero(visit.y == label)[:SAMPLE]
                sample = windows.take(np.isin(windows.unit, used))
                sample = replace(sample, y=sample.y * 0 - 1, unit=np.arange(len(sample)))
                found = len(sample) > 1 and visit.variation.correction(target, sample)
                after = found(windows) if found else windows.scores
                answers = (mean_by(windows.unit, s).argmax(axis=1) for s in (windows.scores, after))
                refused.append(not found)
                for column, values in zip(columns[label], (visit.y, *answers), strict=True):
                    column.append(np.delete(values, used))
    # Class by class, since pooling them would reward a model for leaning away from its sample.
    for label, own in sorted(columns.items()):
        show(f"{SAMPLE} unlabelled, all {target.classes[label]}", *own)
    print(f"  {np.mean(refused):.0%} of those samples are refused")
    for name, slope in NOISES.items():
        try:
            run.model.adapt(noise(run.model, slope, np.random.default_rng(0)))
            print(f"  {name} is accepted")
        except soundmind.InputError:
            print(f"  {name} is refused")


def peer(experiment, outcome, unlabelled):
    """One draw for each person or recording, on each item's mean features."""
    windows, target, rng = experiment.windows, experiment.windows.target, np.random.default_rng(0)
    learner_inputs = [name for name in windows.arrays if windows.arrays[name].shape[1:2] > (8,)]
    table = np.hstack([windows[name] for name in learner_inputs if windows.arrays[name].ndim == 2])
    firsts = windows.one_per_item()
    table, y, groups = mean_by(windows.item, table), firsts.y, firsts.group
    columns, seconds, count = defaultdict(lambda: ([], [], [])), defaultdict(float), 0
    for fold in outcome.folds:
        trained = np.isin(firsts.item, fold.fold.train)
        rows = StandardScaler().fit(table[trained]).transform(table).clip(-4, 4)
        people = np.unique(groups[trained], return_inverse=True)[1]
        centred = rows[trained] - mean_by(people, rows[trained])[people]
        ridge = RidgeClassifier(alpha=table.shape[1] * 0.3, class_weight="balanced")
        plain = ridge.fit(rows[trained], y[trained]).predict(rows)
        ridge.fit(centred, y[trained])
        visits = list(measuring._visits(target, experiment.plan.dataset.items, fold))
        owns = [np.searchsorted(firsts.item, visit.items) for visit in visits]
        owns = [
            o if v.spans_s is not None else rng.permutation(o)
            for v, o in zip(visits, owns, strict=True)
        ]
        for own in owns:
            used, rest = own[:unlabelled], own[unlabelled:]
            after = ridge.predict(rows[rest] - rows[used].mean(axis=0))
            for column, values in zip(
                columns[f"{unlabelled} unlabelled"], (y[rest], plain[rest], after), strict=True
            ):
                column.append(values)
        for own in owns[:: len(owns) // 3 + 1]:
            used = own[np.unique(y[own], return_index=True)[1]]
            rest, mean = np.setdiff1d(own, used), rows[used].mean(axis=0)
            with timed(seconds, "refit"):
                ridge.fit(np.vstack([centred, rows[used] - mean]), np.append(y[trained], y[used]))
            count += 1
            after = ridge.predict(rows[rest] - mean)
            for column, values in zip(
                columns["1 for each class"], (y[rest], plain[rest], after), strict=True
            ):
                column.append(values)
    for title, own in columns.items():
        show(f"scikit-learn, {title}", *own)
    print(f"  scikit-learn refits in {1000 * seconds['refit'] / count:.0f} ms, given the features")


def costs(run, experiment):
    """Of 15 items, from their files."""
    items = experiment.plan.dataset.items
    own = [item for item in items if item.subject == items[0].subject]
    own = [own[n] for n in np.random.default_rng(0).permutation(len(own))[:SAMPLE]]
    recordings, labels = [item.recording for item in own], [item.label for item in own]
    model, seconds = run.model, defaultdict(float)
    model.predict(recordings[:1])
    with timed(seconds, "predict"):
        model.predict(recordings)
    with timed(seconds, "adapt"):
        adapted = model.adapt(recordings, labels=labels)
    bare = model.manifest.model_copy(update={"variation": None})
    bare = soundmind.Model(replace(model.file, manifest=bare, variation_table=None))
    with tempfile.TemporaryDirectory() as folder:
        sizes = [
            each.save(Path(folder) / "m", force=True).stat().st_size for each in (bare, adapted)
        ]
    print(
        f"  {SAMPLE} items are predicted in {seconds['predict']:.2f} s, and adapted to in "
        f"{seconds['adapt']:.2f} s. The file grows by {sizes[1] / sizes[0] - 1:.1%} in all."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    for name in arguments.names:
        table = DATA / "tables" / f"{name}.csv"
        run, experiment, outcome = train(table if table.exists() else DATA / name, arguments.model)
        for full in (False, True):
            measured = measuring.adaptation(experiment, outcome, full=full)
            print(" with --full-report" if full else " by default")
            for point in measured["points"]:
                kind, change = (
                    "for each class" if point["labelled"] else "unlabelled",
                    point["change"],
                )
                print(
                    f"  {point['count']:2} {kind:41} {point['before']:.3f} -> {point['after']:.3f} "
                    f"({change['value']:+.3f}, from {change['low']:+.3f} to {change['high']:+.3f})"
                )
        bad_samples(run, experiment, outcome)
        peer(experiment, outcome, 20 if measured["same_recording"] else SAMPLE)
        costs(run, experiment)


if __name__ == "__main__":
    main()
