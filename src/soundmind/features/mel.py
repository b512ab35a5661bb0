"""Mel spectrograms and MFCCs, with librosa's conventions."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from soundmind.features.spectra import hann
from soundmind.recording import Array

# Slaney's scale is linear up to 1 kHz, which is mel 15, and logarithmic above.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


def mel_edges_hz(rate: float, bands: int) -> Array:
    """`bands + 2` frequencies, evenly spaced in mel from 0 Hz to half the rate."""
    top = rate / 2 / _KNEE_HZ
    mels = np.linspace(
        0, _KNEE_MEL + np.log(top) / _LOG_STEP if top > 1 else _KNEE_MEL * top, bands + 2
    )
    return _KNEE_HZ * np.where(
        mels < _KNEE_MEL, mels / _KNEE_MEL, np.exp((mels - _KNEE_MEL) * _LOG_STEP)
    )


@lru_cache(maxsize=8)
def mel_filters(rate: float, frame: int, bands: int) -> Array:
    """Triangles of unit area, as (bands, frame // 2 + 1)."""
    edges = mel_edges_hz(rate, bands)[:, None]
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    bins = np.fft.rfftfreq(frame, 1 / rate)
    triangles = np.minimum((bins - low) / (middle - low), (high - bins) / (high - middle))
    filters = (np.maximum(triangles, 0) * 2 / (high - low)).astype(np.float32)
    filters.flags.writeable = False
    return filters


def spectrogram(x: ArrayLike, *, frame: int = 512, hop: int = 160) -> Array:
    """The power of centred Hann frames, as (..., frame // 2 + 1, frames)."""
    signal = np.asarray(x, dtype=np.float32)
    padded = np.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(frame // 2, frame // 2)])
    frames = sliding_window_view(padded, frame, axis=-1)[..., ::hop, :]
    spectra = np.fft.rfft(frames * hann(frame).astype(np.float32))
    return (spectra.real**2 + spectra.imag**2).swapaxes(-1, -2)


def log_mel(power: Array, rate: float, *, bands: int = 64, range_db: float = 80.0) -> Array:
    """A `spectrogram` in mel bands and decibels, floored `range_db` below its peak."""
    mel = mel_filters(rate, 2 * (power.shape[-2] - 1), bands) @ power
    decibels = 10 * np.log10(np.maximum(mel, 1e-10))
    return np.maximum(decibels, decibels.max(axis=(-2, -1), keepdims=True) - range_db)


def mfcc(mel_db: Array, *, coefficients: int = 20) -> Array:
    """The orthonormal cosine transform of a `log_mel` image, as (..., coefficients, frames)."""
    bands = mel_db.shape[-2]
    basis = np.cos(np.pi / bands * np.outer(np.arange(coefficients), np.arange(bands) + 0.5))
    return (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32) @ mel_db
