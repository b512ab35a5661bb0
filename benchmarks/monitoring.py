"""Events in long files spliced from held-out clips, silence and noise; and an hour's cost.

    python benchmarks/monitoring.py events TABLE FOLDER [--folds 1,2] [--set KEY=VALUE]...
    python benchmarks/monitoring.py hour TABLE FOLDER [--folds 1]

TABLE is ESC-10's, with path, label, source and fold. For each fold, a model is trained on the
other folds and kept in FOLDER. A true event is a clip from its first to its last 50 ms within
40 dB of its loudest. A found event matches if it has the class, and their overlap is at least
half of their union.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.evaluation.experiment import Experiment
from soundmind.learn.calibration import CalibratedLearner
from soundmind.recipes.registry import build_recipe
from soundmind.runtime.model_file import Manifest, ModelFile, write_model_file
from soundmind.workflows.monitor import monitor
from soundmind.workflows.preparation import prepare

RATE = 44_100
GAPS_S, GAP_LEVELS_DBFS, BED_DBFS = (2, 8), (-60, -30), -50
# Each colour's amplitude falls with this power of the frequency.
WHITE, PINK, BROWN = 0, 0.5, 1


def read_rows(table):
    with table.open(encoding="utf-8") as file:
        return [
            row | {"path": (table.parent / row["path"]).resolve()} for row in csv.DictReader(file)
        ]


def model_without(fold, given, settings):
    """The classifier that `train` tests on this fold, as a model file."""
    path = given.folder / f"without-{fold}.smind"
    if not path.exists():
        data = prepare(load_dataset(given.table, DataOptions()))
        recipe = build_recipe("convnext-feca", "sound", settings=settings)
        study = Experiment.prepare(data.plan, data.split, recipe, given.seed)
        train, _ = study.fold_windows(study.split.folds[int(fold) - 1])
        save(path, study, CalibratedLearner.fit(study.new_learner(), train), train)
    return path


def save(path, study, classifier, windows):
    manifest = Manifest(
        soundmind_version=soundmind.__version__,
        model=study.recipe.name,
        settings={},
        target=study.plan.dataset.target,
        front_end=study.extractor.front_end,
        calibration=classifier.calibration,
        scores={},
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    graph = classifier.export(windows)
    write_model_file(path, ModelFile(manifest, graph, {}, classifier.novelty))


def noise(rng, samples, colour, level_dbfs):
    slope = np.maximum(np.fft.rfftfreq(samples, 1 / RATE), 50) ** -colour
    wave = np.fft.irfft(np.fft.rfft(rng.standard_normal(samples)) * slope, samples)
    return wave / wave.std() * 10 ** (level_dbfs / 20)


def splice(rows, seed):
    """The samples and the true events. Half of the gaps are silent, and half are noise."""
    rng, pieces, truth, at_s = np.random.default_rng(seed), [], [], 0.0
    for row in rng.permutation(rows):
        gap = np.zeros(round(RATE * rng.uniform(*GAPS_S)))
        if rng.random() < 0.5:
            colour = rng.choice([WHITE, PINK, BROWN])
            gap = noise(rng, len(gap), colour, rng.uniform(*GAP_LEVELS_DBFS))
        recording = soundmind.read(row["path"])
        assert recording.rate == RATE
        clip, step = recording.data.mean(axis=0), RATE // 20
        power = clip[: len(clip) // step * step].reshape(-1, step).var(axis=1)
        first, last = np.flatnonzero(power > 1e-4 * power.max())[[0, -1]]
        at_s += len(gap) / RATE
        truth.append((at_s + first / 20, at_s + (last + 1) / 20, row["label"]))
        at_s += len(clip) / RATE
        pieces += [gap, clip]
    return np.concatenate(pieces, dtype=np.float32), truth


def edge_errors(events, truth):
    """The errors in start and stop of each match. No event can match two."""
    return [
        (event.start - start, event.stop - stop)
        for start, stop, label in truth
        for event in events
        if event.label == label
        and min(stop, event.stop) - max(start, event.start)
        >= (max(stop, event.stop) - min(start, event.start)) / 2
    ]


def report(name, scenes):
    errors = np.abs([pair for events, truth in scenes for pair in edge_errors(events, truth)])
    found, true = (sum(map(len, side)) for side in zip(*scenes, strict=True))
    start_s, stop_s = np.median(errors, axis=0)
    print(
        f"{name}: F1 {2 * len(errors) / (found + true):.3f}, precision {len(errors) / found:.3f}, "
        f"recall {len(errors) / true:.3f} of {true}; median error {start_s:.2f} s at the start "
        f"and {stop_s:.2f} s at the stop"
    )


def events(given, rows, settings):
    plain, bedded = [], []
    for fold in given.folds.split(","):
        model = soundmind.load(model_without(fold, given, settings))
        samples, truth = splice(
            [row for row in rows if row["fold"] == fold], [given.seed, int(fold)]
        )
        plain.append((monitor(model, samples, rate=RATE).events, truth))
        samples += noise(np.random.default_rng(given.seed), len(samples), PINK, BED_DBFS)
        bedded.append((monitor(model, samples, rate=RATE).events, truth))
        report(f"fold {fold}", plain[-1:])
    report("all", plain)
    report(f"all, over unbroken pink noise at {BED_DBFS} dBFS", bedded)


def hour(given, rows, settings):
    fold = given.folds.split(",")[0]
    model = model_without(fold, given, settings)
    samples, _ = splice([row for row in rows if row["fold"] == fold], given.seed)
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (6, 60):
            path = Path(folder) / f"{minutes}.wav"
            with soundfile.SoundFile(path, "w", RATE, 1) as file:
                while lacking := 60 * minutes * RATE - file.frames:
                    file.write(samples[:lacking].clip(-1, 1))
            command = ["predict", model, path, "--timeline", "-o", path.with_suffix("")]
            start = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-m", "soundmind", *command], stdout=subprocess.DEVNULL
            )
            peak_kb = 0
            # The peak that wait4 gives would count this process's own memory, from the fork.
            while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
                status = Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2]
                peak_kb = int(status.split()[0]) if status else peak_kb
                time.sleep(0.05)
            assert ended[1] == 0
            print(
                f"{minutes} min: {time.perf_counter() - start:.1f} s, "
                f"{ended[2].ru_utime + ended[2].ru_stime:.1f} s of CPU, {peak_kb / 1024:.0f} MB"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("events", "hour"))
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--folds", default="1,2,3,4,5")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[])
    given = parser.parse_args()
    settings = dict(pair.split("=", 1) for pair in given.set)
    {"events": events, "hour": hour}[given.what](given, read_rows(given.table), settings)


if __name__ == "__main__":
    main()
