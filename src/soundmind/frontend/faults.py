"""Judging one window: is there a signal at all, and where does its power lie?"""

from enum import IntEnum
from itertools import pairwise

import numpy as np

from soundmind.features.spectra import band_powers, tapered_spectra
from soundmind.recording import Array, Modality


class Fault(IntEnum):
    NONE = 0
    FLAT = 1
    REJECTED = 2
    CLIPPED = 3
    NOISE = 4
    LOW_RATE = 5
    INTERPOLATED = 6


SURVEY_BANDS_HZ: dict[Modality, list[tuple[float, float]]] = {
    "eeg": list(pairwise((1, 4, 8, 13, 30, 45))),
    "sound": list(pairwise((50, 150, 300, 600, 1000, 1600, 2500, 4000, 8000))),
}
# Clear of mains hum, and passed by every headset and telephone.
_WHITE_BANDS_HZ = {
    "eeg": list(pairwise(range(4, 41, 4))),
    "sound": list(pairwise(range(200, 3401, 400))),
}
_SILENT_RANGE = 1e-3
# A sine spends 16% of its time this close to its peaks.
_NEAR_THE_RAILS, _CLIPPED_SHARE = 0.97, 0.3
# Every signal touches its extremes, and in a tiny window those few samples are a large share.
_FEWEST_CLIPPED = 8


def survey(windows: Array, rate: float, modality: Modality) -> tuple[Array, Array]:
    """Each unfiltered window's `Fault`, and its (channels, bands) log share of the power.

    Nothing depends on the EEG's unit. Half of the channels must be flat, since a reference
    always is, or a fifth of them clipped.
    """
    top, bottom = windows.max(axis=-1), windows.min(axis=-1)
    ranges, middles = top - bottom, (top + bottom) / 2
    # Resampling leaves a ripple on an EEG channel that is stuck at a level.
    flat = ranges <= (_SILENT_RANGE if modality == "sound" else 1e-5 * np.abs(middles))
    unit = np.where(ranges > 0, ranges / 2, 1)
    scaled = np.empty(windows.shape, np.float32)
    np.divide(windows - middles[..., None], unit[..., None], out=scaled, casting="same_kind")
    at_rails = (np.abs(scaled) > _NEAR_THE_RAILS).sum(axis=-1, dtype=np.int32)
    clipped = at_rails > max(_CLIPPED_SHARE * windows.shape[-1], _FEWEST_CLIPPED)

    frequencies, spectra = tapered_spectra(scaled, rate)
    power = spectra.real**2 + spectra.imag**2 + 1e-12
    white = _is_white(frequencies, power, _WHITE_BANDS_HZ[modality], windows.shape[-1] / rate)
    faults = np.zeros(len(windows), np.int8)
    faults[white] = Fault.NOISE
    faults[(clipped & ~flat).mean(axis=-1) >= 0.2] = Fault.CLIPPED
    faults[flat.mean(axis=-1) >= 0.5] = Fault.FLAT
    bands = band_powers(frequencies, power, SURVEY_BANDS_HZ[modality]) + 1e-12
    return faults, np.log(bands / bands.sum(axis=-1, keepdims=True))


def _is_white(
    frequencies: Array, power: Array, bands_hz: list[tuple[int, int]], duration_s: float
) -> Array:
    """Whether equally wide bands differ by no more than chance would make them."""
    decibels = 10 * np.log10(band_powers(frequencies, power, bands_hz) + 1e-12).mean(axis=-2)
    independent_bins = (bands_hz[0][1] - bands_hz[0][0]) * duration_s * power.shape[-2]
    return decibels.std(axis=-1) < min(0.3 + 9 / np.sqrt(independent_bins), 2.5)


def usable(faults: Array, items: Array) -> Array:
    """Which windows count: not the flat or rejected ones, unless their item has no others."""
    good = (faults != Fault.FLAT) & (faults != Fault.REJECTED)
    return good | (np.bincount(items, good)[items] == 0)
