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
    """Takes each stretch of a recording as `begin`, then `add` for every block."""

    def __init__(self, modality: Modality, rate: float) -> None:
        self._scale, self._rate = SCALES[modality], rate
        self._held: list[Array] = []
        self._held_from = 0.0
        self._level: float | None = None
        self._landmarks = [np.empty(0, LANDMARK)]
        self._n_samples = self._checksum = 0

    def begin(self, start: int) -> None:
        self._end_stretch()
        self._held_from = start * self._scale.rate / self._rate

    def add(self, block: Array) -> None:
        """Take in (channels, samples), with the channels in one order for all recordings."""
        mix = block[0] if len(block) == 1 else _mixing_weights(len(block)) @ block
        self._checksum = zlib.crc32(np.packbits(mix[1:] > mix[:-1]).data, self._checksum)
        self._n_samples += len(mix)
        if self._level is None:
            self._level = float(mix[0])
            self._resampler = soxr.ResampleStream(self._rate, self._scale.rate, 1, quality="LQ")
        # To the resampler an offset is a step at the start, whose ringing all recordings share.
        centred = (mix - self._level).astype(np.float32, copy=False)
        self._held.append(self._resampler.resample_chunk(centred))
        if sum(map(len, self._held)) > _MOST_HELD_SAMPLES:
            self._mark_held()

    def result(self) -> Fingerprint:
        self._end_stretch()
        return Fingerprint(np.concatenate(self._landmarks), (self._n_samples, self._checksum))

    def _end_stretch(self) -> None:
        if self._level is not None:
            self._held.append(self._resampler.resample_chunk(np.empty(0, np.float32), last=True))
            self._level = None
            self._mark_held()

    def _mark_held(self) -> None:
        held = np.concatenate(self._held)
        landmarks = _find_landmarks(held, self._scale)
        landmarks["time"] += self._held_from
        self._landmarks.append(landmarks)
        self._held, self._held_from = [], self._held_from + len(held)


@cache
def _mixing_weights(n_channels: int) -> Array:
    """Of both signs and unequal, since a plain sum is 0 under an average reference."""
    return np.cos(2.4 * np.arange(n_channels))


def _find_landmarks(signal: Array, scale: Scale) -> Array:
    around = (np.arange(SIGN_BITS) - SIGN_BITS // 2) * scale.stride + 1
    margin = max(scale.reach, around[-1] + scale.stride + 1)
    if len(signal) <= 2 * (margin + scale.reach):
        return np.empty(0, LANDMARK)
    sketch = np.convolve(signal, _BAND_PASS, "same")
    heights = np.abs(sketch)
    peaks = _highest_peaks(heights, scale.reach, margin)
    peaks = peaks[heights[peaks] > _RIPPLE * max(signal.max(), -signal.min())]

    # A copy's samples may fall anywhere between ours, so a parabola places the peak between them.
    polarity = np.sign(sketch[peaks])
    before, top, after = sketch[peaks + np.array([[-1], [0], [1]])] * polarity
    times = peaks + (after - before) / (2 * ((top - before) + (top - after)))
    whole = times.astype(int)
    part = (times - whole).astype(np.float32)[:, None]
    places = whole[:, None] + around
    values = sketch[places] * (1 - part) + sketch[1:][places] * part
    signs = np.packbits(values * polarity[:, None] > 0, axis=1).view(">u8")[:, 0]

    landmarks = np.empty(max(len(peaks) - 1, 0), LANDMARK)
    landmarks["time"], landmarks["signs"] = times[:-1], signs[:-1]
    landmarks["to_next"] = np.diff(times)
    return landmarks


def _highest_peaks(heights: Array, reach: int, margin: int) -> Array:
    # Such a peak also tops its own cell of `reach` samples, which leaves few places to examine.
    count = (len(heights) - 2 * margin) // reach
    cells = heights[margin : margin + count * reach].reshape(count, reach)
    tops = margin + reach * np.arange(count) + cells.argmax(axis=1)
    neighbourhoods = sliding_window_view(heights, 2 * reach + 1)[tops - reach]
    return tops[neighbourhoods.argmax(axis=1) == reach]
