"""Statistics over time of a sound's MFCCs, spectral shape and pitch."""

from functools import cache

import numpy as np

from soundmind.features.mel import log_mel, mfcc, spectrogram
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1

_FRAME, _HOP, _COEFFICIENTS = 512, 160, 20
_PITCH_RANGE_HZ = (70, 500)
_TRACKS = (
    *(f"mfcc{index}" for index in range(_COEFFICIENTS)),
    *("log_centroid", "log_flatness", "flux", "log_pitch", "voicing"),
)
_STATISTICS = ("mean", "sd", "loud_mean", "loud_sd", "p10", "p90", "change", "slow_change")


def compute(windows: Array, front_end: FrontEnd) -> Array:
    signal = windows[:, 0] - windows[:, 0].mean(axis=-1, keepdims=True)
    signal = signal / (np.abs(signal).max(axis=-1, keepdims=True) + 1e-9)
    signal = np.pad(signal, [(0, 0), (0, max(0, 8 * _HOP - signal.shape[-1]))])
    power = spectrogram(signal, frame=_FRAME, hop=_HOP) + 1e-10
    decibels = log_mel(power, front_end.rate)
    tracks = np.concatenate(
        [
            mfcc(decibels, coefficients=_COEFFICIENTS),
            _shape_tracks(power, decibels, front_end.rate),
        ],
        axis=1,
    )

    # Frames count as loud by how far they rise into the top 30 dB.
    level = decibels.max(axis=1, keepdims=True)
    weights = np.maximum(level - level.max(axis=-1, keepdims=True) + 30, 0)
    weights /= weights.sum(axis=-1, keepdims=True)
    loud_mean = (weights * tracks).sum(axis=-1)
    statistics = [
        tracks.mean(axis=-1),
        tracks.std(axis=-1),
        loud_mean,
        np.sqrt((weights * (tracks - loud_mean[..., None]) ** 2).sum(axis=-1)),
        *np.percentile(tracks, [10, 90], axis=-1),
        *(np.abs(tracks[..., lag:] - tracks[..., :-lag]).mean(axis=-1) for lag in (1, 6)),
    ]
    return np.stack(statistics, axis=-1).reshape(len(windows), -1)


def column_names(front_end: FrontEnd) -> list[str]:
    return [f"{track}_{statistic}" for track in _TRACKS for statistic in _STATISTICS]


@cache
def _inverse_transform() -> Array:
    """(lags, bins). For the few lags of pitch, a product is four times as fast as `irfft`."""
    return np.fft.irfft(np.eye(_FRAME // 2 + 1), axis=0).astype(np.float32)


def _shape_tracks(power: Array, decibels: Array, rate: float) -> Array:
    frequencies = np.fft.rfftfreq(_FRAME, 1 / rate).astype(np.float32)
    shortest, longest = (round(rate / hz) for hz in reversed(_PITCH_RANGE_HZ))
    # The root flattens the formants, which would otherwise outweigh the period.
    amplitudes, transform = np.sqrt(power), _inverse_transform()
    # A constant shows at lag 0 alone. Without it, silence gives exact zeros and not rounding noise.
    correlation = transform[shortest:longest] @ (amplitudes - amplitudes[:, -1:])
    periods = correlation / (transform[:1] @ amplitudes)
    return np.stack(
        [
            np.log(frequencies @ power / power.sum(axis=1) + 1),
            np.log(power).mean(axis=1) - np.log(power.mean(axis=1)),
            np.abs(np.diff(decibels, prepend=decibels[..., :1])).mean(axis=1),
            np.log(rate / (shortest + periods.argmax(axis=1))),
            periods.max(axis=1),
        ],
        axis=1,
    )
