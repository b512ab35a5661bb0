"""What stays the same in the recordings of one person or source, as numbers.

The traits of a recording are measured on each half of it, so that their steadiness is known without
any label. They do not depend on the recipe, so every recipe gets the same groups.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from soundmind.features.spectra import hann
from soundmind.recording import Array, Modality

_MOST_S = {"eeg": 60.0, "sound": 20.0}
_EEG_FINE_HZ = (*range(1, 14), 15, 17, 20, 24, 28, 33, 39, 45)
_EEG_BANDS_HZ = (1, 4, 8, 13, 20, 30, 45)
_MOST_CHANNELS, _PARTNERS = 24, 3
# A second with this many times the power of the quiet ones is turned down.
_BURST = 2.0
# The usual sampling rates are multiples of this that transform quickly.
_SOUND_STEP_HZ = 12.5
# In steps of that size: about 250 bands up to 20 kHz, spaced like the mel scale.
_SOUND_EDGES = np.unique(np.round((np.geomspace(700, 20_700, 257) - 700) / _SOUND_STEP_HZ)).astype(
    int
)
_SILENT_POWER = 1e-10
_CONTOUR_SLOTS, _CONTOUR_TREND, _CONTOUR_FLOOR = 256, 9, 1e-3


class Likeness(NamedTuple):
    traits: Array | None
    """(2, features), one row for each half. None where there is too little signal."""
    contour: Array | None = None
    """The rises and falls of a sound, which outlast added noise and a change of pitch or speed."""


class LikenessMeter:
    """Takes each stretch of a file as `begin`, then `add` for every block, and keeps the start."""

    def __init__(self, modality: Modality, rate: float) -> None:
        self._modality, self._rate = modality, rate
        self._stretches: list[list[Array]] = []
        self.samples_wanted = round(_MOST_S[modality] * rate)

    def begin(self) -> None:
        self._stretches.append([])

    def add(self, block: Array) -> None:
        """Take in (channels, samples), with the channels in one order for all recordings."""
        if self.samples_wanted:
            count = min(len(block), _MOST_CHANNELS)
            kept = block[np.arange(count) * len(block) // count, : self.samples_wanted]
            self._stretches[-1].append(kept)
            self.samples_wanted -= kept.shape[1]

    def result(self) -> Likeness:
        pieces = [np.hstack(blocks) for blocks in self._stretches if blocks]
        if not pieces:
            return Likeness(None)
        if self._modality == "eeg":
            return Likeness(_eeg_traits(pieces, self._rate))
        samples = np.hstack(pieces)[0].astype(np.float32, copy=False)
        traits = _sound_traits(samples, self._rate)
        return Likeness(traits, None if traits is None else _contour(samples))


def _eeg_traits(pieces: Sequence[Array], rate: float) -> Array | None:
    """Each channel's spectrum, and the coherency and the difference of pairs of channels."""
    # Differencing keeps drift from leaking upwards. Joined after it, pieces meet without a step.
    changes = np.hstack([np.diff(piece) for piece in pieces])
    second = max(round(rate), 1)
    frame = min(second, 2 * changes.shape[1] // 3)
    if frame < max(second / 4, 4) or not changes.any():
        return None
    # Files often state the wrong unit, so a factor of 1,000 is taken for that.
    changes = (changes / 1e3 ** np.round(np.log10(changes.std() / 3) / 3)).astype(np.float32)
    spectra = _spectra(changes, frame, second, _EEG_FINE_HZ[-1])
    loudness = np.vecdot(spectra[..., 4:], spectra[..., 4:]).real + 1e-12
    quiet = np.sort(loudness)[:, [3 * loudness.shape[1] // 10]]
    weights = np.maximum((loudness / quiet).mean(axis=0, dtype=float) / _BURST, 1) ** -2

    first, other = _pairs(len(changes))
    halves = []
    for half in np.array_split(np.arange(len(weights)), 2):
        shares = np.sqrt(weights[half] / weights[half].sum()).astype(np.float32)
        by_hertz = np.ascontiguousarray((spectra[:, half] * shares[:, None]).transpose(2, 0, 1))
        cross = by_hertz @ by_hertz.conj().swapaxes(1, 2)
        power = np.diagonal(cross, axis1=1, axis2=2).real.astype(float) + 1e-9
        shared = _bands(cross[:, first, other], _EEG_BANDS_HZ)
        one, two = (_bands(power[:, side], _EEG_BANDS_HZ) for side in (first, other))
        coherency = shared / np.sqrt(one * two)
        parts = (
            np.log(_bands(power, _EEG_FINE_HZ)),
            np.arctanh(0.99 * coherency.real),
            coherency.imag,
            # The difference of two channels is free of whatever the reference picks up.
            np.log(one + two - 1.998 * shared.real),
        )
        halves.append(np.concatenate(parts, axis=None))
    return np.array(halves, np.float32)


def _sound_traits(samples: Array, rate: float) -> Array | None:
    """The mean log spectrum, which holds the room, the microphone and the codec."""
    frame = round(rate / _SOUND_STEP_HZ)
    if not 4 <= frame <= len(samples):
        return None
    spectra = _spectra(samples, frame, frame, _SOUND_EDGES[-1])
    power = _bands((spectra.real**2 + spectra.imag**2).T, _SOUND_EDGES).T
    power = power[power.sum(axis=1) > _SILENT_POWER]
    if len(power) < 2:
        return None
    levels = np.log(power + 1e-4 * _SILENT_POWER)
    return np.array([half.mean(axis=0) for half in np.array_split(levels, 2)], np.float32)


def _contour(samples: Array) -> Array | None:
    """The level in equal slots of time, less its trend, with a length of 1."""
    if len(samples) < 4 * _CONTOUR_SLOTS:
        return None
    edges = np.arange(_CONTOUR_SLOTS + 1) * len(samples) // _CONTOUR_SLOTS
    power = _bands((samples - samples.mean()) ** 2, edges)
    levels = np.log(power + _CONTOUR_FLOOR * power.max() + _SILENT_POWER)
    padded = np.pad(levels, _CONTOUR_TREND // 2, "edge")
    detail = levels - sliding_window_view(padded, _CONTOUR_TREND).mean(axis=1)
    # Compressed, or two clips would be alike for having one bang at the same moment.
    detail = np.sign(detail) * np.sqrt(np.abs(detail))
    return (detail / (np.linalg.norm(detail) + 1e-12)).astype(np.float32)


def _spectra(signal: Array, frame: int, size: int, bins: int) -> Array:
    """(..., frames, bins) of half-overlapping frames. Bins past the Nyquist frequency are 0."""
    frames = sliding_window_view(signal, frame, axis=-1)[..., :: frame // 2, :]
    spectra = np.fft.rfft(frames * hann(frame).astype(np.float32), size, norm="forward")[..., :bins]
    if missing := bins - spectra.shape[-1]:
        return np.pad(spectra, [(0, 0)] * signal.ndim + [(0, missing)])
    return spectra


def _bands(values: Array, edges: Sequence[int] | Array) -> Array:
    """Means along the first axis, from each edge to the next."""
    sums = np.add.reduceat(values[: edges[-1]], edges[:-1])
    return (sums.T / np.diff(edges).astype(np.float32)).T


@cache
def _pairs(count: int) -> tuple[Array, Array]:
    """Each channel with the next few, round the list: every pair, up to seven channels."""
    first, other = np.triu_indices(count, 1)
    near = np.minimum(other - first, count + first - other) <= _PARTNERS
    return first[near], other[near]
