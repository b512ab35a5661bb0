"""A trial in a bank of overlapping bands, as for motor imagery: covariances, and their changes."""

from itertools import combinations_with_replacement, product

import numpy as np

from soundmind.features.covariance import log_euclidean
from soundmind.features.responses import band_spectra, power_courses
from soundmind.features.spectra import tapered_spectra
from soundmind.frontend.analysis import Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps.lags import MOST_CHANNELS
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True

PEAKS_HZ = (6, 9, 12, 16, 22, 30, 38, 60)
_STRETCHES = 8


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    """Log-Euclidean covariances, then how each band's log power changes more here than elsewhere.

    The covariances leave out the first stretch, since rhythms take a moment to answer a cue. All
    bands are scaled by one factor, so that their levels can be compared.
    """
    channels, knots = front_end.spread_channels(MOST_CHANNELS), knots_hz(front_end, PEAKS_HZ)
    late = analysis.signals[:, channels, windows.shape[-1] // _STRETCHES :]
    bands = band_spectra(tapered_spectra(late, front_end.rate)[1], front_end.rate, knots)
    parts = bands.view(np.float32).swapaxes(1, 2).astype(float, order="C")
    covariances = parts @ parts.swapaxes(-1, -2)
    levels = _centred_logs(np.einsum("wbcc->wb", covariances))
    is_diagonal = np.eye(len(channels))[np.tri(len(channels), dtype=bool).T]
    logarithms = log_euclidean(covariances, shrinkage=3e-3) + levels[..., None] * is_diagonal

    bands = band_spectra(analysis.spectra[:, channels], front_end.rate, knots)
    power = power_courses(bands, filled_share(analysis), _STRETCHES)
    changes = _centred_logs(power.astype(float))
    changes -= changes.mean(axis=1, keepdims=True)
    return np.hstack([part.reshape(len(windows), -1) for part in (logarithms, changes)])


def column_names(front_end: FrontEnd) -> list[str]:
    channels = [front_end.channels[index] for index in front_end.spread_channels(MOST_CHANNELS)]
    bands = [f"around_{peak:g}Hz" for peak in knots_hz(front_end, PEAKS_HZ)[1:-1]]
    pairs = product(bands, combinations_with_replacement(channels, 2))
    parts = product(channels, bands, range(1, _STRETCHES + 1))
    return [
        *(f"{first}_{second}_{band}_log_covariance" for band, (first, second) in pairs),
        *(f"{channel}_{band}_log_change_in_part_{part}" for channel, band, part in parts),
    ]


def knots_hz(front_end: FrontEnd, peaks_hz: tuple[float, ...]) -> tuple[float, ...]:
    """Those of the peaks that the filter passes, between the ends of the outer bands."""
    low, high = front_end.band_hz or (0, front_end.rate / 2)
    peaks = [peak for peak in peaks_hz if low < peak < high] or [(low + high) / 2]
    return (max(low, peaks[0] - 3), *peaks, high)


def filled_share(analysis: Analysis) -> float:
    return analysis.signals.shape[-1] / (2 * analysis.spectra.shape[-1] - 2)


def _centred_logs(power: Array) -> Array:
    # A flat channel holds only rounding errors, which must not be scaled up like a signal.
    usual = power.mean(axis=tuple(range(1, power.ndim)), keepdims=True)
    logs = np.log(power + 1e-9 * usual + 1e-300)
    return logs - logs.mean(axis=-1, keepdims=True)
