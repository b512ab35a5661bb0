"""Whether two recordings hold the same waveform, judged by phase alone.

Correlation will not do: two clips of one tone correlate almost perfectly. Here every cell of a
spectrogram has one vote however loud it is, so the noise floor has to agree too. That alone would
take two sounds over one noise for copies, so the loud cells that disagree are weighed as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
import soxr

from soundmind.data.screening import screened_blocks
from soundmind.features.spectra import hann
from soundmind.recording import Array, Modality, Recording


class Agreement(NamedTuple):
    phase: float = 0.0
    """The mean cosine of the phase difference: 1 for copies, and 0 if unrelated."""
    own_share: float = 1.0
    """How much of the power lies in cells that disagree: 0 for copies."""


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
) -> Agreement:
    """How well the two agree where they overlap.

    `offset_s` is a moment's time in `first` less its time in `second`. The result is the worse of
    two views. In long frames a shared tone or hum fills few cells, and in short frames a shared
    click or evoked response does.
    """
    comparison = _COMPARISONS[first.modality]
    start_s, stop_s = max(offset_s, 0), min(first.duration_s, second.duration_s + offset_s)
    if stop_s <= start_s:
        return Agreement()
    # Excerpts are spread over the whole overlap, so that a shared jingle does not make a copy.
    count = ceil((stop_s - start_s) / comparison.excerpt_s)
    length_s = (stop_s - start_s) / count
    starts_s = np.linspace(start_s, stop_s - length_s, min(count, _MOST_EXCERPTS))
    ours = _excerpts(first, starts_s, length_s, channels)
    theirs = _excerpts(second, starts_s - offset_s, length_s, channels)
    length = min(ours.shape[-1], theirs.shape[-1])
    if length < _FEWEST_CELLS:
        return Agreement()
    # (recordings, excerpts, channels, samples)
    both = np.array([ours[..., :length], theirs[..., :length]])
    low_hz, high_hz = comparison.band_hz
    band = np.array([low_hz, min(high_hz, 0.4 * first.rate, 0.4 * second.rate)]) / comparison.rate
    frames = length, min(length, round(comparison.frame_s * comparison.rate))
    phases, own_shares = zip(*(_in_frames(both, frame, *band) for frame in frames), strict=True)
    return Agreement(min(phases), max(own_shares))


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


def _in_frames(both: Array, frame: int, low: float, high: float) -> Agreement:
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
        return Agreement()
    voting = sounding[..., None] & (sizes > _EMPTY_CELL * frame).all(axis=0)
    cross = spectra[0] * spectra[1].conj() * voting
    turns = cross / np.maximum(sizes[0] * sizes[1], np.finfo(float).tiny)
    votes = turns.sum(axis=(1, 2))

    # Each excerpt was cut at whole samples, so each has a small delay of its own.
    bands = np.zeros((_BANDS + 1, len(votes)), complex)
    band_of_bin = np.round(2 * _BANDS * frequencies[in_band]).astype(int)
    np.add.at(bands, band_of_bin, votes.T)
    totals = (_DELAYS @ bands).real
    lags = np.abs(totals).argmax(axis=0)
    best = totals[lags, np.arange(len(lags))]
    undoing = np.sign(best)[:, None] * _DELAYS[lags][:, band_of_bin]
    cosines = (turns * undoing[:, None, None]).real
    own_share = _own_share(sizes, cosines, frequencies[in_band])
    return Agreement(float(np.abs(best).sum() / n_cells), own_share)


def _own_share(sizes: Array, cosines: Array, frequencies: Array) -> float:
    """Of the power, in cells that are 60 degrees or a factor of 2 apart."""
    in_phase = cosines > 0.5
    # Each channel was scaled by its own deviation, which a sound of its own would change.
    gains = np.ones((sizes.shape[2], 1, 1))
    for channel, cells in enumerate(in_phase.swapaxes(0, 1)):
        if cells.any():
            gains[channel] = np.median(sizes[0][:, channel][cells] / sizes[1][:, channel][cells])
    louder, softer = np.maximum(sizes[0], gains * sizes[1]), np.minimum(sizes[0], gains * sizes[1])
    power = louder**2
    own = (power * (~in_phase | (louder > 2 * softer))).sum(axis=(0, 1, 2))
    total = power.sum(axis=(0, 1, 2))
    # As differenced and as recorded, so that neither hiss nor rumble hides what lies over it.
    weights = np.array([np.ones(len(frequencies)), frequencies**-2])
    return float((weights @ own / (weights @ total + np.finfo(float).tiny)).max())
