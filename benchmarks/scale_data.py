"""Generates the inputs of scale.py. They are for measuring cost: their accuracy means nothing.

A copy of an EEG recording has new random phases and channel gains, and a copy of a clip has another
speed and noise of its own. Each copy has new people or sources, and a waveform of its own.
"""

import csv
import os
import pickle
from pathlib import Path

import numpy as np
import soundfile
import soxr
from edfio import Edf, EdfSignal
from scipy.io import savemat

import soundmind

EEG_RATE = 128
URBAN_CLIPS, URBAN_S = 8732, 4
SPEED_STEP = 1.035
NOISE_DB = -45


def copies(name, count, folder):
    """A shared set `count` times over. The first copy has the original samples."""
    rows = []
    for number, (row, recording) in enumerate(_shared(name)):
        for copy in range(count):
            rng, stem = np.random.default_rng([number, copy]), folder / f"{number}-{copy}"
            if recording.modality == "eeg":
                samples = _new_phases(recording.data, rng) if copy else recording.data
                path = _write_eeg(stem, samples, recording)
            else:
                path = stem.with_suffix(".flac")
                samples = _new_speed(recording, copy, rng) if copy else recording.data[0]
                soundfile.write(path, samples.clip(-1, 1), int(recording.rate), compression_level=0)
            rows.append(_renamed(row, copy) | {"path": path.name})
    _write_table(folder, rows)


def urban_sized(folder):
    """UrbanSound8K's number of clips, length, classes and folds, made of ESC-10."""
    rows, originals = [], list(_shared("esc10"))
    for number, (row, recording) in enumerate(originals):
        for copy, index in enumerate(range(number, URBAN_CLIPS, len(originals))):
            samples = _new_speed(recording, copy, np.random.default_rng(index))
            path, rate = folder / f"{index}.wav", int(recording.rate)
            soundfile.write(path, samples[: URBAN_S * rate].clip(-1, 1), rate)
            fold = 2 * int(row["fold"]) - copy % 2
            rows.append(_renamed(row, copy) | {"path": path.name, "fold": fold})
    _write_table(folder, rows)


def deap_sized(folder):
    """DEAP's files: 32 people, 40 trials, 32 EEG channels of 40, and 3 + 60 s at 128 Hz."""
    samples = 63 * EEG_RATE
    hz = np.fft.rfftfreq(samples, 1 / EEG_RATE)
    for person in range(1, 33):
        rng = np.random.default_rng(person)
        ratings = rng.uniform(1, 9, (40, 4)).round(2)
        alpha = np.exp(-((hz - 10) ** 2)) * ratings[:, :1, None] / 80
        spectra = np.fft.rfft(rng.standard_normal((40, 40, samples))) * (1 / (hz + 2) + alpha)
        mixing = 100 * (np.eye(40) + 0.1 * rng.standard_normal((40, 40)))
        content = {"data": mixing @ np.fft.irfft(spectra), "labels": ratings}
        (folder / f"s{person:02}.dat").write_bytes(pickle.dumps(content))


def _shared(name):
    tables = Path(os.environ["SOUNDMIND_DATA"]) / "tables"
    for row in csv.DictReader((tables / f"{name}.csv").read_text().splitlines()):
        yield row, soundmind.read(tables / row["path"], rate=EEG_RATE)


def _renamed(row, copy):
    return row | {key: f"{row[key]}-{copy}" for key in ("subject", "source") if key in row}


def _new_phases(samples, rng):
    """All channels turn alike, which keeps the spectra and the coherence."""
    spectra = np.fft.rfft(samples)
    turns = np.exp(2j * np.pi * rng.random(spectra.shape[1]))
    gains = rng.lognormal(0, 0.1, (len(samples), 1))
    return gains * np.fft.irfft(spectra * turns, samples.shape[1])


def _new_speed(recording, copy, rng):
    """In turn faster and slower, and repeated or cut to the length that it had."""
    speed = SPEED_STEP ** ((copy + 1) // 2 * (-1) ** copy)
    samples = np.resize(soxr.resample(recording.data[0], speed, 1, "LQ"), recording.n_samples)
    noise = rng.standard_normal(len(samples), np.float32)
    return samples + noise * samples.std() * 10 ** (NOISE_DB / 20)


def _write_eeg(stem, samples, recording):
    if recording.format == "MATLAB":
        savemat(stem.with_suffix(".mat"), {"eeg": samples.T.round()}, do_compression=True)
        return stem.with_suffix(".mat")
    signals = [
        EdfSignal(row, recording.rate, label=name, physical_dimension="uV")
        for row, name in zip(samples, recording.channels, strict=True)
    ]
    Edf(signals).write(stem.with_suffix(".edf"))
    return stem.with_suffix(".edf")


def _write_table(folder, rows):
    with (folder / "table.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
