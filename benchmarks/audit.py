"""Plants each fault in real data and looks for its finding; measures false alarms and speed.

    SOUNDMIND_DATA=FOLDER python benchmarks/audit.py [PART...]

The parts are unplanted, copies, faults, labels, false-shortcuts and scaling. The default is all.
"""

import os
import sys
import time
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile
import soxr
from edfio import Edf, EdfSignal

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.screening.duplicates import find_matches, propose_pairs
from soundmind.data.screening.profiles import screen
from soundmind.evaluation.audit.signals import SILENT_PEAK
from soundmind.io import read

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from audited import audit, brainwaves, clean_study_has_shortcut, dataset, recording

TABLES = Path(os.environ["SOUNDMIND_DATA"]) / "tables"
SETS = ("adhd", "workload", "identity", "emodb", "esc10")
COPIES = 40


@cache
def load(name):
    return load_dataset(TABLES / f"{name}.csv", DataOptions(rate=128 if name == "adhd" else None))


def cpu_s(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def decode(study):
    return sum(block.size for item in study.items for block in item.recording.blocks())


def unplanted():
    for name in SETS:
        decode(load(name))  # So that both timings find the readers' caches alike.
        _, decoding_s = cpu_s(decode, load(name))
        findings, total_s = cpu_s(audit, load(name))
        print(f"{name}: decoding {decoding_s:.2f} CPU s, with the whole audit {total_s:.2f}")
        for finding in findings:
            print(f"  {finding.kind}: {finding.message}")


def changed(original, change, rate=None):
    samples = original.data[0] if original.modality == "sound" else original.data
    if rate:
        samples = soxr.resample(samples.T, original.rate, rate).T
    copy = recording(change(samples), rate or original.rate, original.channels)
    return replace(copy, format=original.format, recorded=original.recorded)


def trimmed(samples):
    """Without the first and the last fifth, and an odd number of samples more."""
    fifth = samples.shape[-1] // 5
    return samples[..., fifth | 1 : -fifth]


def encoded(original, path):
    samples = original.data
    if path.suffix == ".edf":
        pairs = list(zip(samples, original.channels, strict=True))[::-1]
        Edf([EdfSignal(row, original.rate, label=name) for row, name in pairs]).write(path)
    else:
        soundfile.write(path, 0.7 * samples[0], round(original.rate))
    return read(path)


def whole_seconds(original):
    return original.span(1, int(original.duration_s) - 1)


COPIERS = {
    "eeg": {
        "rescaled": lambda r, _: changed(r, lambda x: x / 1000),
        "trimmed": lambda r, _: changed(r, trimmed),
        "10 s excerpt": lambda r, _: changed(r.span(20.3, 30.3), np.copy),
        "at 200 Hz": lambda r, _: changed(r, np.copy, 200),
        "trimmed EDF, channels reversed": lambda r, to: encoded(whole_seconds(r), to / "c.edf"),
    },
    "sound": {
        "rescaled": lambda r, _: changed(r, lambda x: x / 10),
        "trimmed": lambda r, _: changed(r, trimmed),
        "at 8 kHz": lambda r, _: changed(r, np.copy, 8000),
        "MP3": lambda r, to: encoded(r, to / "c.mp3"),
        "Ogg": lambda r, to: encoded(r, to / "c.ogg"),
        "trimmed MP3 at 22 kHz": lambda r, to: encoded(changed(r, trimmed, 22050), to / "c.mp3"),
    },
}


def copies():
    for name in SETS:
        study = load(name)
        profiles = screen(study)
        known = find_matches(study, profiles).copies
        others = sorted(set(range(len(profiles))).difference(*known))
        chosen = np.random.default_rng(0).choice(others, COPIES, replace=False).tolist()
        planted = {(number, len(profiles) + order) for order, number in enumerate(chosen)}
        for change, copier in COPIERS[study.modality].items():
            with TemporaryDirectory() as scratch:
                added = []
                for number in chosen:
                    (folder := Path(scratch, str(number))).mkdir()
                    copy = copier(replace(study.items[number].recording), folder)
                    added.append(replace(study.items[number], path=str(folder), recording=copy))
                theirs = screen(replace(study, items=tuple(added)))
                both = replace(study, items=(*study.items, *added))
                found = find_matches(both, profiles + theirs).copies
            false = set(found) - planted - set(known)
            silent = sum(
                theirs[copy - len(profiles)].quality.peak.max() < SILENT_PEAK
                for _, copy in planted - set(found)
            )
            print(
                f"{name}, {change}: {len(planted & set(found))} of {COPIES}, {len(false)} false"
                + (f"; silent among the missed: {silent}" if silent else "")
            )


def on_channel(name, change):
    def plant(item):
        samples = item.recording.data.copy()
        row = item.recording.channels.index(name)
        samples[row] = change(samples[row], item.recording.rate)
        return replace(item, recording=changed(item.recording, lambda _: samples))

    return plant


def on_samples(change, rate=None):
    return lambda item: replace(item, recording=changed(item.recording, change, rate))


def on_header(**fields):
    return lambda item: replace(item, recording=replace(item.recording, **fields))


def hum(samples, rate):
    return samples + 3 * samples.std() * np.sin(2 * np.pi * 50 * np.arange(len(samples)) / rate)


def dated(step):
    def plant(item):
        date = datetime(2020, 1, 1) + timedelta(int(item.subject[-2:])) + step * is_task(item)
        return on_header(recorded=date)(item)

    return plant


def is_task(item):
    return item.label == "arithmetic"


def is_one(item):
    return item.path.endswith(("Subject07_1.edf", "03a01Fa.flac"))


def in_session(item):
    return replace(item, session="2" if is_task(item) else "1")


FLATTEN = on_channel("O1", lambda x, _: 0 * x)
# The set, the items to change (None for all), the change, and the words to look for.
FAULTS = [
    ("workload", is_task, on_samples(trimmed), "shortcut: The duration"),
    ("workload", is_task, on_samples(np.copy, 250), "shortcut: The sampling rate"),
    ("workload", is_task, on_header(format="BDF"), "shortcut: The file format"),
    ("workload", is_task, FLATTEN, "shortcut: The set of live channels"),
    ("workload", None, dated(timedelta(30)), "shortcut: The recording date"),
    ("workload", None, in_session, "confound: The session"),
    ("workload", None, dated(timedelta(minutes=5)), "confound: The classes always"),
    ("workload", lambda item: item.subject > "Subject05", None, "small: The score rests"),
    ("workload", is_one, FLATTEN, "quality: Flat"),
    ("workload", is_one, on_channel("O1", lambda x, _: x.clip(-15, 15)), "quality: Railed"),
    ("workload", is_one, on_channel("O1", hum), "quality: Mains"),
    ("workload", is_one, on_samples(lambda x: 1000 * x), "quality: Amplitudes"),
    ("workload", is_one, on_header(gaps=((500, 1500),)), "quality: Gaps"),
    ("emodb", is_one, on_samples(lambda x: (4 * x).clip(-1, 1)), "quality: Clipping"),
    ("emodb", is_one, on_samples(lambda x: x / 10**4), "quality: Silence"),
    ("emodb", is_one, on_samples(lambda x: hum(x, 16000)), "quality: Hum"),
]


def faults():
    def said(study):
        return [f"{each.kind}: {each.message}" for each in audit(study)]

    before = {name: said(load(name)) for name in ("workload", "emodb")}
    for name, is_chosen, plant, words in FAULTS:
        items = []
        for item in load(name).items:
            if is_chosen and not is_chosen(item):
                items.append(item)
            elif plant:
                items.append(plant(item))
        after = said(replace(load(name), items=tuple(items)))
        new = [text for text in after if text.startswith(words) and text not in before[name]]
        print(f"{name}: {new[0] if new else f'MISSED {words}'}")


def labels():
    for name, count in ("workload", 4), ("emodb", 20):
        table = pd.read_csv(TABLES / f"{name}.csv", dtype=str)
        table["path"] = [(TABLES / path).resolve().as_posix() for path in table["path"]]
        rng = np.random.default_rng(0)
        wrong = rng.choice(len(table), count, replace=False)
        classes = set(table["label"])
        for row in wrong:
            table.loc[row, "label"] = rng.choice(sorted(classes - {table.loc[row, "label"]}))
        findings = soundmind.train(table).findings
        named = {file for each in findings if each.kind == "suspect-label" for file in each.files}
        hits = len(named & set(table["path"][wrong]))
        print(
            f"{name}: {hits} of {count} changed labels named, "
            f"and {len(named) - hits} of the other {len(table) - count}"
        )


def false_shortcuts(studies=200):
    rng = np.random.default_rng(0)
    rates = []
    for design, classes, people in product(("between", "within", "mixed"), (2, 4), (14, 50)):
        alarms = sum(clean_study_has_shortcut(rng, people, classes, design) for _ in range(studies))
        rates.append(alarms / studies)
        print(f"{design}, {classes} classes, {people} people: {alarms} of {studies}")
    print(f"all: {np.mean(rates):.1%}")


def scaling():
    """Every recording shares a 10 Hz sine, and one in a hundred has a trimmed copy."""
    rng = np.random.default_rng(0)
    sine = 30 * np.sin(2 * np.pi * 10 * np.arange(30 * 128) / 128)
    signals = [(sine + brainwaves(rng, 30)).astype(np.float32) for _ in range(8000)]
    for count in 500, 2000, 8000:
        study = dataset(map(recording, [*signals[:count], *map(trimmed, signals[:count:100])]))
        profiles, screening_s = cpu_s(screen, study)
        found, search_s = cpu_s(lambda *given: find_matches(*given).copies, study, profiles)
        planted = {(100 * order, count + order) for order in range(count // 100)}
        print(
            f"{count} recordings: screening {screening_s:.2f} CPU s, search {search_s:.2f}; "
            f"{len(propose_pairs(study, profiles))} pairs compared, "
            f"{len(planted & set(found))} of {len(planted)} found, "
            f"{len(set(found) - planted)} false"
        )


if __name__ == "__main__":
    parts = (unplanted, copies, faults, labels, false_shortcuts, scaling)
    by_name = {part.__name__.replace("_", "-"): part for part in parts}
    for part_name in sys.argv[1:] or by_name:
        print(f"\n{part_name}")
        by_name[part_name]()
