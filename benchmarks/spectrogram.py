"""Spectrogram and MFCCs against librosa under the same settings: speed and agreement.

python benchmarks/spectrogram.py
"""

import time

import librosa
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from soundmind.features.mel import log_mel, mfcc, spectrogram
from soundmind.nets.sound_picture import SoundPicture

RATE, SECONDS, FRAME, HOP, BANDS, COEFFICIENTS = 16_000, 4, 512, 160, 128, 40


def ours(x):
    power = spectrogram(x, frame=FRAME, hop=HOP)
    return power, mfcc(log_mel(power, RATE, bands=BANDS), coefficients=COEFFICIENTS)


def theirs(x):
    """It transforms the sound once, as ours does."""
    power = np.abs(librosa.stft(x, n_fft=FRAME, hop_length=HOP)) ** 2
    mel = librosa.feature.melspectrogram(S=power, sr=RATE, n_mels=BANDS)
    return power, librosa.feature.mfcc(S=librosa.power_to_db(mel), n_mfcc=COEFFICIENTS)


def milliseconds(work, x, repeats=30):
    start = time.process_time()
    for _ in range(repeats):
        work(x)
    return 1000 * (time.process_time() - start) / repeats


def main():
    times = np.arange(RATE * SECONDS) / RATE
    noise = np.random.default_rng(0).standard_normal(len(times))
    x = (0.3 * np.sin(2 * np.pi * 500 * times**2) + 0.01 * noise).astype(np.float32)
    for name, own, other in zip(("spectrogram", "MFCC"), ours(x), theirs(x), strict=True):
        error = np.abs(own - other).max() / np.abs(other).max()
        print(f"{name}: differs from librosa by {error:.0e} of its largest value")

    settings = {"frame": FRAME, "hop": HOP, "bands": BANDS, "coefficients": COEFFICIENTS}
    picture = SoundPicture(("spectrogram", "mfcc"), RATE, **settings)
    ways = {
        "librosa": theirs,
        "soundmind.features": ours,
        "the networks' picture, scaled too": lambda x: picture(torch.from_numpy(x)[None, None]),
    }
    torch.set_num_threads(1)
    with threadpool_limits(1):
        rounds = [[milliseconds(work, x) for work in ways.values()] for _ in range(9)]
    medians = np.median(rounds, axis=0)
    for name, median in zip(ways, medians, strict=True):
        print(f"{name}: {median:.2f} ms for {SECONDS} s, {medians[0] / median:.1f} times librosa")


if __name__ == "__main__":
    main()
