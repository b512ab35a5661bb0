"""Whether two recordings hold the same waveform, judged by phase alone.

Correlation will not do: two clips of one tone correlate almost perfectly. Here every cell of a
spectrogram has one vote however loud it is, so the noise floor has to agree too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import soxr

from soundmind.data.screening import screened_blocks
from soundmind.features.spectra import hann
from soundmind.recording import Array, Modality, Recording


@dataclass(frozen=True)
class _Comparison:
    rate: float
    band_hz: tuple[float, float]
    """What filters and codecs leave alone."""
    excerpt_s: float
    frame_s: float


_COMPARISONS: dict[Modality, _Comparison] = {
    "eeg": _Comparison(80, (2, 30), 8.0, 0.5),
    "sound": _Comparison(8000, (100, 3200), 2.048, 0.032),
}
_MOST_EXCERPTS = 5
_FEWEST_CELLS = 24
_SILENT_POWER = 1e-6
"""Relative to the loudest frame of the channel."""
_EMPTY_CELL = 1e-6
"""Relative to the signal. Below this lies only leakage, in which any two pure tones agree."""
_BANDS = 128
_LAGS = np.linspace(-3, 3, 49)
"""In samples: what is left of the offset after rounding and the fingerprints' error."""
_DELAYS = np.exp(1j * np.pi * np.outer(_LAGS, np.arange(_BANDS + 1) / _BANDS))


def agreement(
    first: Recording, second: Recording, offset_s: float, channels: Sequence[str]
) -> float:
    """The mean cosine of the phase difference where the two overlap: 1 for copies, 0 if unrelated.

    `offset_s` is a moment's time in `first` less its time in `second`. The result is the lower of
    two views. In long frames a shared tone or hum fills few cells, and in short frames a shared
    click or evoked response does.
    """
    comparison = _COMPARISONS[first.modality]
    start_s, stop_s = max(offset_s, 0), min(first.duration_s, second.duration_s + offset_s)
    if stop_s <= start_s:
        return 0.0
    # Excerpts are spread over the whole overlap, so that a shared jingle does not make a copy.
    count = ceil((stop_s - start_s) / comparison.excerpt_s)
    length_s = (stop_s - start_s) / count
    starts_s = np.linspace(start_s, stop_s - length_s, min(count, _MOST_EXCERPTS))
    ours = _excerpts(first, starts_s, length_s, channels)
    theirs = _excerpts(second, starts_s - offset_s, length_s, channels)
    length = min(ours.shape[-1], theirs.shape[-1])
    if length < _FEWEST_CELLS:
        return 0.0
    # (recordings, excerpts, channels, samples)
    both = np.array([ours[..., :length], theirs[..., :length]])
    low_hz, high_hz = comparison.band_hz
    band = np.array([low_hz, min(high_hz, 0.4 * first.rate, 0.4 * second.rate)]) / comparison.rate
    frames = length, min(length, round(comparison.frame_s * comparison.rate))
    return min(_phase_agreement(both, frame, *band) for frame in frames)


def _excerpts(
    recording: Recording, starts_s: Array, length_s: float, channels: Sequence[str]
) -> Array:
    """(excerpts, channels, samples), each channel with a standard deviation of 1."""
    length = min(ceil(length_s * recording.rate), recording.n_samples)
    starts = np.clip(np.round(starts_s * recording.rate), 0, recording.n_samples - length)
    excerpts = np.array(
        [
            np.hstack(list(screened_blocks(recording, channels, start, start + length)))
            for start in map(int, starts)
        ]
    )
    excerpts -= excerpts[..., :1].copy()
    deviations = excerpts.std(axis=(0, 2), keepdims=True)
    rows = (excerpts / (deviations + (deviations == 0))).reshape(-1, length).astype(np.float32)
    resampled = soxr.resample(rows.T, recording.rate, _COMPARISONS[recording.modality].rate, "HQ")
    return resampled.T.reshape(*excerpts.shape[:2], len(resampled))


def _phase_agreement(both: Array, frame: int, low: float, high: float) -> float:
    """`low` and `high` are in cycles per sample."""
    count = both.shape[-1] // frame
    frames = both[..., : count * frame].reshape(*both.shape[:-1], count, frame).astype(np.float64)
    # Differencing keeps drift from leaking into the band, where it would agree by chance.
    frames = np.diff(frames, prepend=frames[..., :1])
    frequencies = np.fft.rfftfreq(frame)
    in_band = (frequencies >= low) & (frequencies <= high)
    spectra = np.fft.rfft(frames * hann(frame))[..., in_band]

    sizes = np.abs(spectra)
    power = np.vecdot(sizes, sizes)
    sounding = (power > _SILENT_POWER * power.max(axis=(1, 3), keepdims=True)).any(axis=0)
    n_cells = sounding.sum() * in_band.sum()
    if n_cells < _FEWEST_CELLS:
        return 0.0
    voting = sounding[..., None] & (sizes > _EMPTY_CELL * frame).all(axis=0)
    cross = spectra[0] * spectra[1].conj() * voting
    votes = (cross / np.maximum(sizes[0] * sizes[1], np.finfo(float).tiny)).sum(axis=(1, 2))

    # Each excerpt was cut at whole samples, so each has a small delay of its own.
    bands = np.zeros((_BANDS + 1, len(votes)), complex)
    np.add.at(bands, np.round(2 * _BANDS * frequencies[in_band]).astype(int), votes.T)
    return float(np.abs((_DELAYS @ bands).real).max(axis=0).sum() / n_cells)
