"""The simulated signals, studies and models that the rows share. Each is made on first use."""

import csv
import os
import shutil
import zlib
from functools import partial

import edfio
import numpy as np
import soundfile
from scipy.signal import lfilter

import soundmind
from soundmind.cache import cache_folder

from . import by_hand

CHANNELS = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2".split()  # noqa: SIM905
RATES = {"eeg": 250, "sound": 44_100}
CLASSES = ("calm", "tense")
# Small, then large. Each person has a file of each class.
_PEOPLE = {"eeg": (8, 30), "sound": (8, 100)}
_STUDY_FILE_S = {"eeg": 60, "sound": 4}
_SINGLE_FILE_S = {"eeg": (60, 1800), "sound": (4, 600)}
_ANNOTATED_PEOPLE, _ANNOTATED_FILE_S = 8, {"eeg": (120, 600), "sound": (45, 300)}
# How long an event lasts, and the time from one to the next.
_EVENTS_S = {"eeg": (6, 20), "sound": (2, 8)}
_SUFFIXES = {"eeg": ".edf", "sound": ".wav"}


class Inputs:
    def __init__(self, folder, seed, stack):
        self.folder, self.seed, self.stack = folder, seed, stack
        self.scratch = folder / "scratch"
        # The encoders take a minute to prepare, and are no part of what is timed.
        shutil.copytree(cache_folder("encoders"), folder / "cache/encoders", dirs_exist_ok=True)
        os.environ["SOUNDMIND_CACHE"] = str(folder / "cache")

    def rng(self, name):
        """The same for one name, whichever rows are run."""
        return np.random.default_rng([self.seed, zlib.crc32(str(name).encode())])

    def about(self, size):
        """Within a tenth of `size`, so that no code gains from one length."""
        return round(size * self.rng(size).uniform(0.9, 1.1))

    def noise(self, *shape, name=""):
        """With a falling spectrum, as EEG and most sounds have."""
        return lfilter([1], [1, -0.8], self.rng((name, shape)).standard_normal(shape))

    def made(self, name, make):
        path = self.folder / name
        if not path.exists():
            make(path)
        return path

    def start_afresh(self):
        """Leaves no cached features, nothing to resume and no earlier output."""
        for folder in cache_folder("windows"), cache_folder("checkpoints"), self.scratch:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()

    def fill_cache(self, large):
        self.start_afresh()
        count = self.about(5000 if large else 50)
        for number in range(count):
            (self.folder / f"cache/windows/{number:040x}").write_bytes(b"0")
        return f"{count:,} entries"

    def recording(self, modality, large, *, seconds=None):
        """A file of the class `tense`, and what it holds."""
        seconds = self.about(seconds or _SINGLE_FILE_S[modality][large])
        path = self.made(
            f"{seconds}{_SUFFIXES[modality]}",
            lambda path: self._write(path, seconds, [(0, seconds, "tense")]),
        )
        return path, f"{seconds:,} s of {_spelt(modality)}"

    def study(self, modality, large, *, people=None):
        """A table, and what it lists."""
        people = self.about(people or _PEOPLE[modality][large])
        seconds = _STUDY_FILE_S[modality]

        def write(table):
            rows = [
                (f"{table.stem}-{person}-{label}{_SUFFIXES[modality]}", label, f"p{person}")
                for person in range(people)
                for label in CLASSES
            ]
            for name, label, _ in rows:
                self._write(table.with_name(name), seconds, [(0, seconds, label)])
            with table.open("w", newline="") as file:
                csv.writer(file).writerows([("path", "label", "subject"), *rows])

        table = self.made(f"{modality}-{people}.csv", write)
        return table, f"{2 * people} x {seconds} s of {_spelt(modality)}"

    def annotated(self, modality, large):
        """A table of the events in long recordings, and what it lists."""
        seconds = self.about(_ANNOTATED_FILE_S[modality][large])

        def write(table):
            rows = [("path", "start", "stop", "label", "subject")]
            for person in range(_ANNOTATED_PEOPLE):
                path, events = self.eventful(modality, seconds, person)
                rows += [(path.name, *event, f"p{person}") for event in events]
            with table.open("w", newline="") as file:
                csv.writer(file).writerows(rows)

        table = self.made(f"{modality}-events-{seconds}.csv", write)
        return table, f"{_ANNOTATED_PEOPLE} x {seconds} s of {_spelt(modality)}"

    def eventful(self, modality, seconds, person="new"):
        """A file in which the rhythms of the classes come and go, and when they do."""
        name = f"events-{seconds}-{person}{_SUFFIXES[modality]}"
        (length_s, period_s), rng = _EVENTS_S[modality], self.rng(name)
        starts_s = np.arange(period_s / 2, seconds - period_s / 2, period_s)
        starts_s += rng.uniform(0, 1, len(starts_s)).round(2)
        events = [(s, s + length_s, CLASSES[n % 2]) for n, s in enumerate(starts_s.tolist())]
        return self.made(name, lambda path: self._write(path, seconds, events)), events

    def detectors(self, modality, recipe, features):
        """Ours and the peer's."""
        table, _ = self.annotated(modality, large=False)
        ours = partial(soundmind.train, table, model=recipe, detect=True)
        theirs = partial(by_hand.train_detector, table, features=features)
        return self.made(f"{modality}-{recipe}-detector", ours), self.made(features, theirs)

    def model(self, modality, recipe):
        table, _ = self.study(modality, large=False)
        return self.made(
            f"{modality}-{recipe}", lambda run: soundmind.train(table, run, model=recipe)
        )

    def peer_model(self, modality, features):
        table, _ = self.study(modality, large=False)
        return self.made(f"{features}.pickle", lambda path: by_hand.train(table, path, features))

    def gallery(self, large):
        table, _ = self.study("eeg", large)
        return self.made(
            f"{table.stem}.gallery", lambda path: soundmind.Gallery(path).enroll(table)
        )

    def _write(self, path, seconds, events):
        is_eeg = path.suffix == _SUFFIXES["eeg"]
        rate = RATES["eeg" if is_eeg else "sound"]
        signals = self.noise(len(CHANNELS) if is_eeg else 1, seconds * rate, name=path.name)
        lowest_hz = (10 if is_eeg else 300) * self.rng(path.name).uniform(0.95, 1.05)
        for start_s, stop_s, label in events:
            part = signals[:, round(start_s * rate) : round(stop_s * rate)]
            pitch_hz = lowest_hz * (1 + CLASSES.index(label))
            rhythm = np.sin(2 * np.pi * pitch_hz / rate * np.arange(part.shape[1]))
            part += np.linspace(1, -0.5, len(signals))[:, None] * rhythm
        if is_eeg:
            named = zip(10 * signals, CHANNELS, strict=True)
            edfio.Edf(
                [edfio.EdfSignal(x, rate, label=name, physical_dimension="uV") for x, name in named]
            ).write(path)
        else:
            soundfile.write(path, 0.05 * signals[0], rate)


def _spelt(modality):
    return "EEG" if modality == "eeg" else modality
