"""Small simulated studies with a planted signal."""

import csv

import numpy as np
import soundfile
from edfio import Edf, EdfSignal

CHANNELS = ("Fp1", "Fp2", "C3", "O1")
EEG_RATE, SOUND_RATE = 128, 16_000
CLASSES = ("calm", "tense")


def _coloured_noise(rng, shape, knee):
    spectrum = np.fft.rfft(rng.standard_normal(shape)) / (np.fft.rfftfreq(shape[-1]) + knee)
    noise = np.fft.irfft(spectrum, shape[-1])
    return noise / noise.std()


def eeg(rng, label, seconds=12, rate=EEG_RATE, strength=1.0):
    """(channels, samples) in microvolts: `calm` has a 10 Hz rhythm and `tense` a 20 Hz one."""
    times = np.arange(round(seconds * rate)) / rate
    rhythm = np.sin(2 * np.pi * (10 if label == "calm" else 20) * times + rng.uniform(0, 6))
    topography = np.array([[0.2], [0.4], [0.7], [1.0]])
    background = _coloured_noise(rng, (len(CHANNELS), len(times)), 3 / rate)
    return 10 * (background + strength * topography * rhythm)


def sound(rng, label, seconds=1.0, rate=SOUND_RATE):
    """Samples: `calm` is a low tone and `tense` a high one, both in noise."""
    times = np.arange(round(seconds * rate)) / rate
    pitch_hz = (300 if label == "calm" else 1200) * rng.uniform(0.9, 1.1)
    noise = _coloured_noise(rng, times.shape, 200 / rate)
    return (0.2 * np.sin(2 * np.pi * pitch_hz * times) + 0.05 * noise).astype(np.float32)


def study(modality, people=10, seed=0, **shape):
    """Arguments for `soundmind.train`: every person has one item of each class."""
    rng = np.random.default_rng(seed)
    labels = list(CLASSES) * people
    make, rate = (eeg, EEG_RATE) if modality == "eeg" else (sound, SOUND_RATE)
    return {
        "data": [make(rng, label, **shape) for label in labels],
        "labels": labels,
        "subjects": [f"p{index // 2}" for index in range(2 * people)],
        "rate": rate,
        "channel_names": CHANNELS if modality == "eeg" else None,
    }


def write_edf(path, samples, rate=EEG_RATE, channels=CHANNELS, annotations=()):
    signals = [
        EdfSignal(row, rate, label=name, physical_dimension="uV")
        for row, name in zip(samples, channels, strict=True)
    ]
    Edf(signals, annotations=annotations or None).write(path)
    return path


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_study(folder, modality, people=6, seed=0):
    """Write `study` as EDF or WAV files, and return the path of its table."""
    folder.mkdir(parents=True, exist_ok=True)
    made, rows = study(modality, people, seed), []
    for number, row in enumerate(zip(made["data"], made["labels"], made["subjects"], strict=True)):
        samples, label, subject = row
        name = f"take{number}.{'edf' if modality == 'eeg' else 'wav'}"
        if modality == "eeg":
            write_edf(folder / name, samples)
        else:
            soundfile.write(folder / name, samples, SOUND_RATE)
        rows.append({"path": name, "label": label, "subject": subject})
    return write_rows(folder / "study.csv", rows)
