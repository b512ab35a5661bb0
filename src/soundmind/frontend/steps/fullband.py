"""A sound's whole band, up to ultrasound: where its power lies, and how that pulses.

Bands and frames are counted in samples, so they scale with the rate. Nothing depends on the gain.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from soundmind.features.mel import spectrogram
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array
from soundmind.signal.noises import fast_length

VERSION = 1

_FRAME, _HOP, _BANDS = 128, 64, 32
_FEWEST_FRAMES = 512
_RHYTHMS = 48
_FLOOR = 1e-3
# No natural sound falls by 25 dB from one band to the next and stays there.
_CLIFF = 10**2.5


def compute(windows: Array, front_end: FrontEnd) -> Array:
    """(windows, features). The last is the share of the band that lies below a codec's cut."""
    return np.array([_describe(window, front_end.rate / _HOP) for window in windows[:, 0]])


def _describe(sound: Array, frame_rate: float) -> Array:
    sound = np.resize(sound - sound.mean(), max(len(sound), _FEWEST_FRAMES * _HOP))
    power = spectrogram(sound / (np.abs(sound).max() or 1), frame=_FRAME, hop=_HOP)[1:]
    spectrum = power.mean(axis=1)
    power /= (top := spectrum.max() or 1)
    envelopes = np.sqrt(power[::2] + power[1::2], order="C")
    means = envelopes.mean(axis=1) + _FLOOR
    quantiles = _quantiles(envelopes[:, ::2], [0.1, 0.5, 0.9, 0.99])
    # The bands that swing most are those of the sound itself, and not of its background.
    swings = quantiles[:, -1] - quantiles[:, 0]
    swings /= swings.max() or 1
    changes = [
        np.abs(envelopes[:, n:] - envelopes[:, :-n]).mean(axis=1) for n in (1, 4, 16, 64, 256)
    ]
    sizes = [
        np.sqrt(spectrum / top),
        quantiles,
        *(np.array([envelopes.std(axis=1), *changes]) / means),
    ]

    quarters = envelopes.reshape(4, _BANDS // 4, -1).sum(axis=1)
    main = swings**2 @ envelopes
    tracks = np.vstack([quarters, quarters.sum(axis=0), main, np.sqrt(main), main**2])
    tracks /= tracks.mean(axis=1, keepdims=True) + _FLOOR
    rhythms = _modulation_spectra(tracks, frame_rate)
    rhythms[-3:] -= rhythms[-3:].mean(axis=1, keepdims=True)
    logs = [np.log(size.ravel() + _FLOOR) for size in sizes]
    parts = [*logs, swings, np.log(swings + 0.01), rhythms.ravel(), _pulse_shape(tracks[-3])]
    return np.concatenate([*parts, [_share_below_cliff(spectrum)]])


def _modulation_spectra(tracks: Array, frame_rate: float) -> Array:
    length = fast_length(max(tracks.shape[1], int(5 * frame_rate)))
    spectra = np.fft.rfft(tracks - tracks.mean(axis=1, keepdims=True), length)
    power = (spectra.real**2 + spectra.imag**2) / tracks.shape[1]
    return np.log(power @ _rhythm_filters(length, frame_rate) + 1e-5)


@lru_cache(maxsize=8)
def _rhythm_filters(length: int, frame_rate: float) -> Array:
    """(bins, rhythms): bell curves, evenly spaced in octaves from 1 Hz up."""
    centres, step = np.linspace(0, np.log(0.48 * frame_rate), _RHYTHMS, retstep=True)
    distances = np.log(np.fft.rfftfreq(length, 1 / frame_rate) + 1e-3)[:, None] - centres
    bells = np.exp(-0.5 * (distances / (0.8 * step)) ** 2) + 1e-12
    return (bells / bells.sum(axis=0)).astype(np.float32)


def _pulse_shape(envelope: Array) -> Array:
    """At several scales of time: how much of it is pause, and whether it rises or falls faster."""
    parts = []
    for frames in 2 ** np.arange(8):
        coarse = envelope[: len(envelope) // frames * frames].reshape(-1, frames).mean(axis=1)
        steps = np.diff(coarse)
        steps /= steps.std() + _FLOOR
        squares = steps * steps
        parts += [np.arcsinh((squares * steps).mean()), np.log((squares**2).mean() + _FLOOR)]
        if frames in (1, 8, 64):
            parts.extend(np.log(_quantiles(coarse, [0.05, 0.25, 0.5, 0.75, 0.95]) + 0.01))
    return np.array(parts)


def _quantiles(values: Array, shares: list[float]) -> Array:
    return np.sort(values)[..., (np.array(shares) * values.shape[-1]).astype(int)]


def _share_below_cliff(spectrum: Array) -> float:
    # The median passes over a lone whine, and two bins are left for the filter's slope.
    before = np.median(sliding_window_view(spectrum[:-3], 9), axis=1)
    after = np.maximum.accumulate(spectrum[::-1])[::-1][11:]
    cliffs = np.flatnonzero(before > _CLIFF * after)
    return (cliffs[0] + 9) / len(spectrum) if len(cliffs) else 1.0
