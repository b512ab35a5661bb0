"""Adds simulated blinks and muscle bursts to real EEG, and measures how well cleaning undoes it.

    SOUNDMIND_DATA=FOLDER python benchmarks/cleaning.py

The EEG is the workload set (Zyma et al. 2019). It stands for clean EEG, though a few recordings
hold artefacts of their own, whose removal counts here as an error.
"""

import os
import sys
from pathlib import Path

import numpy as np
import soxr
from scipy.signal import butter, sosfilt
from threadpoolctl import threadpool_limits

from soundmind.io import read
from soundmind.signal.cleaning import calibrate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from artefacts import blinks, muscle, snr_db

RATE = 128
OPENING, WINDOW = 30 * RATE, 4 * RATE
BAND = butter(4, (1, 45), "bandpass", fs=RATE, output="sos")
# In µV, in the files' order: Fp1 Fp2 F3 F4 F7 F8 T3 T4 C3 C4 T5 T6 P3 P4 O1 O2 Fz Cz Pz.
BLINK_GAINS = np.array([150, 150, 60, 60, 68, 68, 18, 18, 22, 22, 8, 8, 9, 9, 4, 4, 60, 22, 9])
MUSCLE_GAINS = np.array([16, 4, 20, 4, 48, 4, 80, 4, 24, 4, 40, 4, 12, 4, 12, 4, 8, 8, 4])
MONTAGES = {"all 19": slice(None), "Fp1 and T3": [0, 6], "F7 alone": [4]}


def load(path):
    recording = read(path)
    eeg = recording.data[: len(BLINK_GAINS)]
    return sosfilt(BAND, soxr.resample(eeg.T, recording.rate, RATE).T)


def cleaned(x):
    windows = x.reshape(len(x), -1, WINDOW).swapaxes(0, 1)
    return np.hstack(list(calibrate(x[:, :OPENING], RATE)(windows)))


def contaminations(rng, n_samples):
    blinking = sosfilt(BAND, blinks(rng, BLINK_GAINS, n_samples, RATE))
    tensing = sosfilt(BAND, muscle(rng, MUSCLE_GAINS, n_samples, RATE))
    both = blinking + tensing
    return {
        "blinks": blinking,
        "muscle": tensing,
        "both": both,
        "both, but none in the opening": both * (np.arange(n_samples) >= OPENING),
    }


def report_snr(recordings):
    print("| Channels | Added | Median SNR before, dB | After | Recordings improved |")
    print("|---|---|---|---|---|")
    for montage, picks in MONTAGES.items():
        scores = {}
        for seed, eeg in enumerate(recordings):
            for kind, added in contaminations(np.random.default_rng(seed), eeg.shape[1]).items():
                observed = (eeg + added)[picks]
                pair = [snr_db(eeg[picks], x) for x in (observed, cleaned(observed))]
                scores.setdefault(kind, []).append(pair)
        for kind, pairs in scores.items():
            before, after = np.transpose(pairs)
            print(
                f"| {montage} | {kind} | {np.median(before):.1f} | {np.median(after):.1f} "
                f"| {np.sum(after > before)} of {len(pairs)} |"
            )


def report_change(recordings):
    print("\n| Channels | Change with nothing added: median share of power | Largest |")
    print("|---|---|---|")
    for montage, picks in MONTAGES.items():
        inputs = [eeg[picks] for eeg in recordings]
        shares = [np.square(cleaned(x) - x).sum() / np.square(x).sum() for x in inputs]
        print(f"| {montage} | {np.median(shares):.2%} | {max(shares):.0%} |")


if __name__ == "__main__":
    if "SOUNDMIND_DATA" not in os.environ:
        raise SystemExit("Set SOUNDMIND_DATA to the folder that holds the workload set.")
    paths = sorted(Path(os.environ["SOUNDMIND_DATA"], "workload").glob("*.edf"))
    recordings = [load(path) for path in paths]
    with threadpool_limits(1):
        report_snr(recordings)
        report_change(recordings)
