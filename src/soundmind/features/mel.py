"""Mel spectrograms and MFCCs, with librosa's conventions."""

from functools import lru_cache
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from soundmind.features.spectra import hann
from soundmind.recording import Array
from soundmind.signal.batches import CACHED_VALUES

# Slaney's scale is linear up to 1 kHz, which is mel 15, and logarithmic above.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27
_BANDS_PER_BLOCK = 16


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
    """Compute the power spectrum of short frames, as librosa does.

    Frames are centred on their times, with zeros beyond the signal's ends, and have a Hann taper.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Sound, usually with full scale at 1.
    frame : int
        The length of a frame in samples. 512 are 32 ms at 16 kHz.
    hop : int
        The number of samples from one frame to the next. 160 are 10 ms at 16 kHz.

    Returns
    -------
    ndarray of float32, shape (..., frame // 2 + 1, frames)
        Squared magnitudes, in bins that are evenly spaced from 0 Hz to half the rate.

    Examples
    --------
    >>> from soundmind.features import spectrogram
    >>> tone = np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000)
    >>> power = spectrogram(tone)
    >>> power.shape
    (257, 101)
    >>> int(power[:, 50].argmax()) * 16_000 / 512  # the strongest frequency, in Hz
    1000.0
    """
    signal = np.asarray(x, dtype=np.float32)
    rows = signal.reshape(-1, signal.shape[-1])
    padded = np.zeros((len(rows), rows.shape[1] + frame // 2 * 2), np.float32)
    padded[:, frame // 2 : frame // 2 + rows.shape[1]] = rows
    frames = sliding_window_view(padded, frame, axis=-1)[:, ::hop]
    power = np.empty((*frames.shape[:2], frame // 2 + 1), np.float32)
    # A few frames of a long signal at a time, or all those of a few short ones.
    width = max(CACHED_VALUES // frame, 1)
    height = max(width // frames.shape[1], 1)
    for row, start in product(range(0, len(rows), height), range(0, frames.shape[1], width)):
        some = np.s_[row : row + height, start : start + width]
        parts = np.fft.rfft(frames[some] * _taper(frame), norm="forward").view(np.float32)
        parts *= parts
        np.add(parts[..., ::2], parts[..., 1::2], out=power[some])
    return power.reshape(*signal.shape[:-1], *power.shape[1:]).swapaxes(-1, -2)


@lru_cache(maxsize=8)
def _taper(frame: int) -> Array:
    # NumPy keeps to single precision only if it has to scale the result, which this undoes.
    return (hann(frame) * frame).astype(np.float32)


@lru_cache(maxsize=8)
def _mel_blocks(rate: float, frame: int, bands: int) -> list[tuple[Array, slice]]:
    """`mel_filters` a few bands at a time, each block with only the bins that it covers."""
    blocks = []
    for block in np.array_split(mel_filters(rate, frame, bands), -(-bands // _BANDS_PER_BLOCK)):
        used = block.sum(axis=0) > 0
        bins = slice(used.argmax(), len(used) - used[::-1].argmax())
        blocks.append((block[:, bins], bins))
    return blocks


def log_mel(power: Array, rate: float, *, bands: int = 64, range_db: float = 80.0) -> Array:
    """Turn a spectrogram into mel bands and decibels, as librosa does.

    Parameters
    ----------
    power : ndarray, shape (..., bins, frames)
        What `spectrogram` returns.
    rate : float
        The sound's sampling rate in Hz.
    bands : int
        The number of triangular bands. They are evenly spaced on Slaney's mel scale, from 0 Hz to
        half the rate.
    range_db : float
        Values more than this many decibels below an image's peak are raised to that level.

    Returns
    -------
    ndarray, shape (..., bands, frames)
        In decibels, relative to a power of 1.

    References
    ----------
    Slaney (1998). Auditory Toolbox, version 2.

    Examples
    --------
    >>> from soundmind.features import log_mel, spectrogram
    >>> tone = np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000)
    >>> image = log_mel(spectrogram(tone), rate=16_000)
    >>> image.shape, round(float(np.ptp(image)))
    ((64, 101), 80)
    """
    blocks = _mel_blocks(rate, 2 * (power.shape[-2] - 1), bands)
    mel = np.concatenate([filters @ power[..., bins, :] for filters, bins in blocks], axis=-2)
    floor = np.maximum(mel.max(axis=(-2, -1), keepdims=True) * 10 ** (-range_db / 10), 1e-10)
    decibels = np.log10(np.maximum(mel, floor, out=mel), out=mel)
    decibels *= 10
    return decibels


@lru_cache(maxsize=8)
def cosine_basis(bands: int, coefficients: int) -> Array:
    """The first rows of the orthonormal cosine transform, as (coefficients, bands)."""
    waves = np.cos(np.pi / bands * np.outer(np.arange(coefficients), np.arange(bands) + 0.5))
    basis = (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)
    basis.flags.writeable = False
    return basis


def mfcc(mel_db: Array, *, coefficients: int = 20) -> Array:
    """Compute mel-frequency cepstral coefficients, as librosa does.

    Parameters
    ----------
    mel_db : ndarray, shape (..., bands, frames)
        What `log_mel` returns, in decibels.
    coefficients : int
        How many to keep, from the first. There are no more of them than of bands.

    Returns
    -------
    ndarray, shape (..., coefficients, frames)
        The orthonormal cosine transform of each frame. The first row follows its loudness.

    References
    ----------
    Davis and Mermelstein (1980). Comparison of parametric representations for monosyllabic word
    recognition in continuously spoken sentences.

    Examples
    --------
    >>> from soundmind.features import log_mel, mfcc, spectrogram
    >>> sound = np.random.default_rng(0).normal(0, 0.1, 16_000)
    >>> mfcc(log_mel(spectrogram(sound), rate=16_000), coefficients=13).shape
    (13, 101)
    """
    bands = mel_db.shape[-2]
    return cosine_basis(bands, min(coefficients, bands)) @ mel_db
