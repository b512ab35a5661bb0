"""Regression and tags: their figures, and their time beside a script on the usual libraries.

    python benchmarks/targets.py age      the speakers' ages, for three seeds
    python benchmarks/targets.py tags     mixtures of one or two ESC-10 clips, in the official folds
    python benchmarks/targets.py speed    simulated EEG at two sizes, beside pyRiemann

The first two need the public recordings, in the folder that SOUNDMIND_DATA names. The mixtures are
made here, and each clip's own label is its tag.
"""

import csv
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

import soundmind

MIXTURES_IN_A_FOLD = 80
RATE, CHANNELS, SECONDS = 128, 8, 20


def tables():
    return Path(os.environ["SOUNDMIND_DATA"]) / "tables"


def age():
    for seed in range(3):
        run = soundmind.train(tables() / "speaker-age.csv", label="age", seed=seed)
        own = run.results["conformal"]
        print(
            f"{run.headline} Intervals of {own['width']:.1f} years cover {own['coverage']:.1%}. "
            f"By person: {run.results['by_person']['mae']['value']:.2f}."
        )


def write_mixtures(folder):
    """Half are of one clip, and half of two from one fold at equal RMS."""
    with (tables() / "esc10.csv").open(encoding="utf-8") as file:
        clips = list(csv.DictReader(file))
    rng, rows = np.random.default_rng(0), []
    for fold in "12345":
        own = [clip for clip in clips if clip["fold"] == fold]
        for number in range(MIXTURES_IN_A_FOLD):
            chosen = [own[at] for at in rng.choice(len(own), 1 + number % 2, replace=False)]
            sounds, rates = zip(
                *(soundfile.read(tables() / c["path"]) for c in chosen), strict=True
            )
            length = min(map(len, sounds))
            mixed = sum(sound[:length] / np.sqrt(np.mean(sound**2)) for sound in sounds)
            name = f"{len(rows):04}.flac"
            soundfile.write(folder / name, 0.9 * mixed / np.abs(mixed).max(), rates[0])
            rows.append((name, ";".join(clip["label"] for clip in chosen), fold))
    with (folder / "mixtures.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "label", "fold"), *rows])
    return folder / "mixtures.csv"


def tags():
    with tempfile.TemporaryDirectory() as folder:
        run = soundmind.train(write_mixtures(Path(folder)))
    f1 = np.mean([row["f1"] for row in run.results["per_class"]])
    error = run.results["calibration"]["expected_error"]
    print(f"{run.headline} Mean F1 {f1:.3f}; calibration error {error:.3f}.")


def simulated_eeg(task, people):
    """Two recordings of each person. A rhythm grows with the value, or is there with its tag."""
    rng, times = np.random.default_rng(people), np.arange(RATE * SECONDS) / RATE
    y = rng.random((people, 1)) if task == "regression" else 1.0 * (rng.random((people, 3)) < 0.4)
    y, hertz = y.repeat(2, axis=0), np.array([[10], [20], [6]])[: y.shape[1]]
    sources = y[..., None] * np.sin(2 * np.pi * hertz * times + rng.uniform(0, 7, (*y.shape, 1)))
    data = rng.standard_normal((CHANNELS, y.shape[1])) @ sources
    return 10 * (0.3 * data + rng.standard_normal(data.shape)), y, np.arange(len(y)) // 2


def script(task, data, y, person):
    """A filter bank, tangent spaces and a linear model, cross-validated by person and refitted."""
    from pyriemann.estimation import Covariances
    from pyriemann.tangentspace import TangentSpace
    from scipy.signal import butter, sosfiltfilt
    from sklearn.linear_model import LogisticRegression, RidgeCV
    from sklearn.metrics import average_precision_score, mean_absolute_error
    from sklearn.model_selection import GroupKFold
    from sklearn.multiclass import OneVsRestClassifier

    def covariances(band):
        filtered = sosfiltfilt(butter(4, band, "band", fs=RATE, output="sos"), data)
        windows = filtered.reshape(len(data), CHANNELS, -1, 4 * RATE).swapaxes(1, 2)
        return Covariances("oas").transform(windows.reshape(-1, CHANNELS, 4 * RATE))

    def fitted(rows):
        spaces = [TangentSpace().fit(band[rows]) for band in bands]
        x = np.hstack([own.transform(band) for own, band in zip(spaces, bands, strict=True)])
        if task == "regression":
            return RidgeCV(np.logspace(-1, 4, 6)).fit(x[rows], truth[rows, 0]).predict(x)[:, None]
        return OneVsRestClassifier(LogisticRegression()).fit(x[rows], truth[rows]).predict_proba(x)

    bands = list(map(covariances, [(1, 4), (4, 8), (8, 13), (13, 30), (30, 45)]))
    truth, groups = (own.repeat(SECONDS // 4, axis=0) for own in (y, person))
    said = np.empty(truth.shape)
    for train, test in GroupKFold(5).split(truth, groups=groups):
        said[test] = fitted(train)[test]
    fitted(slice(None))
    metric = mean_absolute_error if task == "regression" else average_precision_score
    return metric(y, said.reshape(len(y), -1, y.shape[1]).mean(axis=1))


def ours(task, data, y, person, model):
    options = {"labels": y, "subjects": person, "rate": RATE, "task": task, "model": model}
    return soundmind.train(data, **options).score


def speed(sizes=(20, 200)):
    contenders = {
        "script": script,
        "auto": lambda *study: ours(*study, "auto"),
        "classic": lambda *study: ours(*study, "classic"),
    }
    for task in "regression", "tags":
        # Imports and compiling are not timed.
        for contender in contenders.values():
            contender(task, *simulated_eeg(task, 10))
        for people in sizes:
            study, parts = simulated_eeg(task, people), []
            for name, contender in contenders.items():
                start = time.process_time()
                figure = contender(task, *study)
                parts.append(f"{name} {time.process_time() - start:.2f} s ({figure:.3f})")
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{task}, {people} people: {'; '.join(parts)}; peak so far {peak_mb:.0f} MB")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (age, tags, speed)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or checks:
            checks[name]()
