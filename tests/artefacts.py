"""Simulated blinks and muscle bursts, to add to EEG whose clean form is known."""

import numpy as np
from scipy.signal import butter, sosfilt


def blinks(rng, gains, n_samples, rate):
    """A blink of 0.25 to 0.45 s every 4 s or so, its peak about `gains` on each channel."""
    return np.outer(gains, _bumps(rng, n_samples, rate, every_s=4, lasting_s=(0.25, 0.45)))


def muscle(rng, gains, n_samples, rate):
    """A burst of 20 to 45 Hz noise every 8 s or so, its deviation rising to about `gains`."""
    band = butter(4, (20, 45), "bandpass", fs=rate, output="sos")
    noise = sosfilt(band, rng.normal(size=n_samples))
    bursts = _bumps(rng, n_samples, rate, every_s=8, lasting_s=(0.5, 2.0))
    return np.outer(gains, bursts * noise / noise.std())


def snr_db(clean, observed):
    return 10 * np.log10(np.square(clean).sum() / np.square(observed - clean).sum())


def _bumps(rng, n_samples, rate, *, every_s, lasting_s):
    bumps = np.zeros(n_samples)
    slot = round(every_s * rate)
    for slot_start in range(0, n_samples - slot + 1, slot):
        length = round(rng.uniform(*lasting_s) * rate)
        start = slot_start + rng.integers(slot - length)
        bumps[start : start + length] = rng.uniform(0.7, 1.3) * np.hanning(length)
    return bumps
