"""The simulated signals, studies and models that the rows share. Each is made on first use."""

import csv
import os
import shutil
import zlib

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
            f"{seconds}{_SUFFIXES[modality]}", lambda path: self._write(path, "tense", seconds)
        )
        return path, f"{seconds:,} s of {_spelt(modality)}"

    def study(self, modality, large, *, people=None):
        """A table, and what it lists."""
        people = self.about(people or _PEOPLE[modality][large])

        def write(table):
            rows = [
                (f"{table.stem}-{person}-{label}{_SUFFIXES[modality]}", label, f"p{person}")
                for person in range(people)
                for label in CLASSES
            ]
            for name, label, _ in rows:
                self._write(table.with_name(name), label, _STUDY_FILE_S[modality])
            with table.open("w", newline="") as file:
                csv.writer(file).writerows([("path", "label", "subject"), *rows])

        table = self.made(f"{modality}-{people}.csv", write)
        return table, f"{2 * people} x {_STUDY_FILE_S[modality]} s of {_spelt(modality)}"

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

    def _write(self, path, label, seconds):
        is_eeg = path.suffix == _SUFFIXES["eeg"]
        rate = RATES["eeg" if is_eeg else "sound"]
        signals = self.noise(len(CHANNELS) if is_eeg else 1, seconds * rate, name=path.name)
        pitch_hz = (10 if is_eeg else 300) * (1 + CLASSES.index(label))
        pitch_hz *= self.rng(path.name).uniform(0.95, 1.05)
        rhythm = np.sin(2 * np.pi * pitch_hz / rate * np.arange(seconds * rate))
        signals += np.linspace(1, -0.5, len(signals))[:, None] * rhythm
        if is_eeg:
            named = zip(10 * signals, CHANNELS, strict=True)
            edfio.Edf(
                [edfio.EdfSignal(x, rate, label=name, physical_dimension="uV") for x, name in named]
            ).write(path)
        else:
            soundfile.write(path, 0.05 * signals[0], rate)


def _spelt(modality):
    return "EEG" if modality == "eeg" else modality
