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
from scipy.signal import lfilter

import soundmind

EEG_RATE = 128
URBAN_CLIPS, URBAN_S = 8732, 4
SPEED_STEP = 1.035
NOISE_DB = -45
CHANNELS = ("Fp1", "Fp2", "Fz", "C3", "C4", "Pz", "O1", "O2")
RHYTHMS_HZ = {"theta": 6, "alpha": 10, "beta": 20}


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


def labelled_eeg(task, people, folder):
    """Two files of 60 s for each person. A rhythm grows with the value, or comes with its tag."""
    rows = []
    for number in range(2 * people):
        rng, path = np.random.default_rng(number), folder / f"{number}.edf"
        strengths = {"alpha": rng.random()}
        label = round(100 * strengths["alpha"], 1)
        if task == "tags":
            strengths = {name: 1 for name in RHYTHMS_HZ if rng.random() < 0.4}
            label = ";".join(strengths) or "none"
        _write_rhythms(path, 60, [(0, 60, *each) for each in strengths.items()], rng)
        rows.append({"path": path.name, "label": label, "subject": f"p{number // 2}"})
    _write_table(folder, rows)


def eventful_eeg(people, minutes, folder):
    """One long file for each person, with a burst of some rhythm every half minute."""
    rows = []
    for person in range(people):
        rng, path = np.random.default_rng([minutes, person]), folder / f"{person}.edf"
        starts_s = np.arange(0, 60 * minutes, 30) + rng.integers(5, 15, 2 * minutes)
        bursts = [(start_s, start_s + 6, rng.choice([*RHYTHMS_HZ]), 2) for start_s in starts_s]
        _write_rhythms(path, 60 * minutes, bursts, rng)
        about = {"path": path.name, "subject": f"p{person}"}
        rows += [about | {"start": start, "stop": stop, "label": n} for start, stop, n, _ in bursts]
    _write_table(folder, rows)


def _write_rhythms(path, seconds, bursts, rng):
    """Each burst is a start and a stop in whole seconds, a rhythm's name and its strength."""
    samples = lfilter([10], [1, -0.8], rng.standard_normal((len(CHANNELS), seconds * EEG_RATE)))
    for start_s, stop_s, name, strength in bursts:
        places = np.arange(start_s * EEG_RATE, stop_s * EEG_RATE)
        rhythm = np.sin(2 * np.pi * RHYTHMS_HZ[name] / EEG_RATE * places)
        samples[:, places] += np.linspace(10, -5, len(CHANNELS))[:, None] * strength * rhythm
    _write_edf(path, samples, EEG_RATE, CHANNELS)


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
    _write_edf(stem.with_suffix(".edf"), samples, recording.rate, recording.channels)
    return stem.with_suffix(".edf")


def _write_edf(path, samples, rate, channels):
    named = zip(samples, channels, strict=True)
    Edf([EdfSignal(x, rate, label=name, physical_dimension="uV") for x, name in named]).write(path)


def _write_table(folder, rows):
    with (folder / "table.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
