"""A coarse time-frequency map of each EEG channel in a trial, which shows bursts of any phase."""

from itertools import product

import numpy as np

from soundmind.features.responses import band_spectra, power_courses
from soundmind.frontend.analysis import Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps.bank import PEAKS_HZ, filled_share, knots_hz
from soundmind.frontend.steps.coupling import chosen_channels, of_chosen
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True

_PEAKS_HZ = (3, *PEAKS_HZ)
_STRETCHES = 4


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    """Amplitudes, relative to that of the whole trial."""
    chosen = of_chosen(front_end, analysis.spectra)
    bands = band_spectra(chosen, front_end.rate, knots_hz(front_end, _PEAKS_HZ))
    power = power_courses(bands, filled_share(analysis), _STRETCHES)
    power = power.reshape(len(windows), -1)
    usual = power.mean(axis=1, keepdims=True)
    return np.sqrt(power / np.where(usual > 0, usual, 1))


def column_names(front_end: FrontEnd) -> list[str]:
    channels = [front_end.channels[index] for index in chosen_channels(front_end)]
    cells = product(channels, knots_hz(front_end, _PEAKS_HZ)[1:-1], range(1, _STRETCHES + 1))
    return [f"{channel}_around_{hz:g}Hz_amplitude_in_part_{part}" for channel, hz, part in cells]
