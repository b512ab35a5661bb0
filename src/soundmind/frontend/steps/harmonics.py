"""How well some mix of the EEG channels follows each known stimulus frequency and its multiples."""

import numpy as np

from soundmind.errors import InputError
from soundmind.features.responses import whitened
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps.coupling import chosen_channels
from soundmind.recording import Array

VERSION = 1

MOST_FREQUENCIES = 256
_ORDERS = np.arange(1, 6)
# Higher harmonics are weaker. These are the weights of filter-bank CCA (Chen et al. 2015).
_WEIGHTS = _ORDERS**-1.25 + 0.25


def compute(windows: Array, front_end: FrontEnd) -> Array:
    """The logarithm of the weighted mean whitened power at the passed harmonics."""
    signals = whitened(windows[:, chosen_channels(front_end)])
    multiples = np.outer(_frequencies(front_end), _ORDERS)
    _, high = front_end.band_hz or (0, front_end.rate / 2)
    weights = _WEIGHTS * ((multiples <= high) | (_ORDERS == 1))
    angles = np.outer(np.arange(signals.shape[-1]), multiples) * (2 * np.pi / front_end.rate)
    power = sum(((signals @ wave(angles)) ** 2).sum(axis=1) for wave in (np.cos, np.sin))
    means = np.reshape(power, (-1, *weights.shape)) * weights / weights.sum(axis=1, keepdims=True)
    return np.log(means.sum(axis=-1) / signals[0].size + 1e-6)


def column_names(front_end: FrontEnd) -> list[str]:
    return [f"{hz:g}Hz_harmonics_log_power" for hz in _frequencies(front_end)]


def _frequencies(front_end: FrontEnd) -> list[float]:
    texts = str(front_end.step_settings.get("frequencies_hz")).split(",", MOST_FREQUENCIES - 1)
    try:
        return [float(text) for text in texts]
    except ValueError:
        raise InputError("The model is damaged: it does not list its frequencies.") from None
