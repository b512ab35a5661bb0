"""How often a model is sure and wrong on another corpus or another EEG reference.

SOUNDMIND_DATA=/path/to/data python benchmarks/certainty.py
"""

import csv
import os
from collections import defaultdict
from pathlib import Path

import numpy as np

import soundmind

DATA = Path(os.environ["SOUNDMIND_DATA"])
ADHD_CHANNELS = "Fp1,Fp2,F3,F4,C3,C4,P3,P4,O1,O2,F7,F8,T7,T8,P7,P8,Fz,Cz,Pz"
REFERENCES = {"T7 and T8": ("T7", "T8"), "Cz": ("Cz",), "the average": None}


def rows_of(name):
    with (DATA / "tables" / f"{name}.csv").open(encoding="utf-8") as file:
        return [row | {"path": DATA / "tables" / row["path"]} for row in csv.DictReader(file)]


def show(title, predictions, rows):
    sure = np.array([prediction.sure for prediction in predictions])
    wrong = np.array([p.label != row["label"] for p, row in zip(predictions, rows, strict=True)])
    print(f"{title:50} sure {sure.mean():6.1%}, sure and wrong {(sure & wrong).mean():6.1%}")


def other_corpus(own, other):
    run = soundmind.train(DATA / "tables" / f"{own}.csv")
    sure, error = run.results["sure"], run.results["calibration"]["expected_error"]
    print(f"{own}, unseen: sure {sure['share']:.1%}, right {sure['accuracy']:.1%}, ECE {error:.3f}")
    rows = rows_of(other)[::3]
    show(f"{own} on a third of {other}", run.model.predict([row["path"] for row in rows]), rows)


def other_reference(name, **reading):
    """Each third of the people is kept from training in turn, and referred to other electrodes."""
    rows, tested, found = rows_of(name), [], defaultdict(list)
    for third in range(3):
        kept = sorted({row["subject"] for row in rows})[third::3]
        train, test = ([r for r in rows if (r["subject"] in kept) == k] for k in (False, True))
        model = soundmind.train(
            [soundmind.read(row["path"], **reading) for row in train],
            labels=[row["label"] for row in train],
            subjects=[row["subject"] for row in train],
        ).model
        channels = model.manifest.front_end.channels
        recordings = [soundmind.read(row["path"], **reading).pick(channels) for row in test]
        tested += test
        found["as recorded"] += model.predict(recordings)
        for title, reference in REFERENCES.items():
            picked = [channels.index(channel) for channel in reference or channels]
            arrays = [each.data - each.data[picked].mean(axis=0) for each in recordings]
            predictions = model.predict(arrays, rate=recordings[0].rate, channel_names=channels)
            found[f"referred to {title}"] += predictions
    for title, predictions in found.items():
        show(f"{name}, unseen people, {title}", predictions, tested)


if __name__ == "__main__":
    other_reference("adhd", rate=128, channel_names=ADHD_CHANNELS)
    other_reference("workload")
    other_corpus("emodb", "nemo")
    other_corpus("nemo", "emodb")
