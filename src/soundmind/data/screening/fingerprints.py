"""Fingerprints: a few bytes a second that survive re-encoding, rescaling and trimming.

The channels are mixed into one, which is resampled and band-passed into a *sketch*. Its highest
peaks are *landmarks*. A peak belongs to the signal and not to a grid, so a trimmed copy has the
same ones. Each is described by the sketch's signs around it and by the time to the next.
"""

import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from soundmind.recording import Array, Modality


@dataclass(frozen=True)
class Scale:
    """The sketch's rate in Hz, and two distances in its samples."""

    rate: float
    reach: int
    """A landmark is the highest peak this far to each side."""
    stride: int
    """Between the signs that describe it."""


SCALES: dict[Modality, Scale] = {"eeg": Scale(64, 16, 2), "sound": Scale(4000, 64, 3)}
SIGN_BITS = 64
LANDMARK = np.dtype([("time", "f8"), ("to_next", "f4"), ("signs", "u8")])
"""Times are in samples of the sketch, from the start of the item."""

# Peaks at a sixth of the rate. It takes out drift, and leaves the sketch smooth enough to be
# interpolated between its samples.
_BAND_PASS = np.array([1, 2, 0, -2, -1], dtype=np.float32)
_RIPPLE = 1e-4
"""In silence the resampler's own ripple has peaks, and they are the same in every recording."""
_MOST_HELD_SAMPLES = 2**20


@dataclass(frozen=True, eq=False)
class Fingerprint:
    landmarks: Array
    digest: tuple[int, int]
    """Equal for exact and rescaled copies, however short: the length, and a checksum of where the
    signal rises."""


class Fingerprinter:
    """For items of one length and rate. Call `begin` for each stretch, and `add` for its blocks."""

    def __init__(self, n_items: int, modality: Modality, rate: float) -> None:
        self._scale, self._rate = SCALES[modality], rate
        self._held: list[Array] = []
        self._held_from = 0.0
        self._levels: Array | None = None
        self._landmarks = [[np.empty(0, LANDMARK)] for _ in range(n_items)]
        self._checksums = [0] * n_items
        self._n_samples = 0

    def begin(self, start: int) -> None:
        self._end_stretch()
        self._held_from = start * self._scale.rate / self._rate

    def add(self, block: Array) -> None:
        """Take in (items, channels, samples), with the channels in one order for all recordings."""
        n_items, n_channels, length = block.shape
        mixes = block[:, 0] if n_channels == 1 else _mixing_weights(n_channels) @ block
        rises = np.packbits(mixes[:, 1:] > mixes[:, :-1], axis=1)
        self._checksums = list(map(zlib.crc32, map(bytes, rises), self._checksums))
        self._n_samples += length
        if self._levels is None:
            self._levels = mixes[:, :1].copy()
            self._resampler = soxr.ResampleStream(
                self._rate, self._scale.rate, n_items, quality="LQ"
            )
        # To the resampler an offset is a step at the start, whose ringing all recordings share.
        centred = (mixes - self._levels).astype(np.float32, copy=False)
        self._held.append(self._resampler.resample_chunk(centred.T))
        if sum(map(len, self._held)) > _MOST_HELD_SAMPLES:
            self._mark_held()

    def results(self) -> list[Fingerprint]:
        self._end_stretch()
        return [
            Fingerprint(np.concatenate(landmarks), (self._n_samples, checksum))
            for landmarks, checksum in zip(self._landmarks, self._checksums, strict=True)
        ]

    def _end_stretch(self) -> None:
        if self._levels is not None:
            nothing = np.empty((0, len(self._levels)), np.float32)
            self._held.append(self._resampler.resample_chunk(nothing, last=True))
            self._levels = None
            self._mark_held()

    def _mark_held(self) -> None:
        held = np.concatenate(self._held).T
        landmarks, rows = _find_landmarks(held, self._scale)
        landmarks["time"] += self._held_from
        by_item = np.split(landmarks, np.searchsorted(rows, range(1, len(held))))
        for earlier, found in zip(self._landmarks, by_item, strict=True):
            earlier.append(found)
        self._held, self._held_from = [], self._held_from + held.shape[1]


@cache
def _mixing_weights(n_channels: int) -> Array:
    """Of both signs and unequal, since a plain sum is 0 under an average reference."""
    return np.cos(2.4 * np.arange(n_channels))


def _find_landmarks(signals: Array, scale: Scale) -> tuple[Array, Array]:
    """The landmarks of (items, samples), and the row of each."""
    around = (np.arange(SIGN_BITS) - SIGN_BITS // 2) * scale.stride + 1
    margin = max(scale.reach, around[-1] + scale.stride + 1)
    length = signals.shape[1]
    if length <= 2 * (margin + scale.reach):
        return np.empty(0, LANDMARK), np.empty(0, int)
    # The rows are laid end to end. Their joins lie within the margins.
    sketch = np.convolve(signals.ravel(), _BAND_PASS, "same")
    heights = np.abs(sketch)
    peaks = _highest_peaks(heights, length, scale.reach, margin)
    ripples = _RIPPLE * np.maximum(signals.max(axis=1), -signals.min(axis=1))
    peaks = peaks[heights[peaks] > ripples[peaks // length]]
    rows = peaks // length

    # A copy's samples may fall anywhere between ours, so a parabola places the peak between them.
    polarity = np.sign(sketch[peaks])
    before, top, after = sketch[peaks + np.array([[-1], [0], [1]])] * polarity
    times = peaks + (after - before) / (2 * ((top - before) + (top - after)))
    whole = times.astype(int)
    part = (times - whole).astype(np.float32)[:, None]
    places = whole[:, None] + around
    values = sketch[places] * (1 - part) + sketch[1:][places] * part

    landmarks = np.empty(len(peaks), LANDMARK)
    landmarks["time"] = times - rows * length
    landmarks["to_next"] = np.diff(times, append=0)
    landmarks["signs"] = np.packbits(values * polarity[:, None] > 0, axis=1).view(">u8")[:, 0]
    has_next = np.diff(rows, append=-1) == 0
    return landmarks[has_next], rows[has_next]


def _highest_peaks(heights: Array, length: int, reach: int, margin: int) -> Array:
    """The places that top all within `reach`, in rows of `length` that are laid end to end."""
    # Such a peak also tops its own cell of `reach` samples, which leaves few places to examine.
    count = (length - 2 * margin) // reach
    cells = heights.reshape(-1, length)[:, margin : margin + count * reach]
    starts = np.arange(0, len(heights), length)[:, None] + margin + reach * np.arange(count)
    tops = (starts + cells.reshape(-1, count, reach).argmax(axis=2)).ravel()
    neighbourhoods = sliding_window_view(heights, 2 * reach + 1)[tops - reach]
    return tops[neighbourhoods.argmax(axis=1) == reach]
