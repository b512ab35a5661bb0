"""The 13 features of Dong and Gao 2025, for telling tired from alert EEG."""

import numpy as np
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.features.entropy import approximate_entropy, fuzzy_entropy, sample_entropy
from soundmind.features.spectra import band_powers, welch
from soundmind.features.time_domain import hjorth
from soundmind.features.wavelets import RHYTHMS_HZ, wavelet_entropy, wavelet_packet_energies
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals, map_rows

FATIGUE_FEATURES = (
    "hjorth_activity",
    "hjorth_mobility",
    "hjorth_complexity",
    "welch_power",
    "spectral_energy",
    *(f"{rhythm}_energy" for rhythm in RHYTHMS_HZ),
    "approximate_entropy",
    "sample_entropy",
    "fuzzy_entropy",
    "wavelet_entropy",
)

_LOW_HZ, _HIGH_HZ = RHYTHMS_HZ["delta"][0], RHYTHMS_HZ["beta"][1]


def fatigue_features(windows: ArrayLike, rate: float) -> Array:
    """Compute 13 features that tell tired from alert EEG.

    They are Hjorth's three parameters, the Welch power from 0.5 to 30 Hz, the spectral energy of
    every frequency but 0 Hz, the energies of four rhythms, and four entropies.

    Parameters
    ----------
    windows : array_like, shape (..., samples)
        EEG, usually in microvolts and a few seconds long.
    rate : float
        The sampling rate in Hz, at least 60.

    Returns
    -------
    ndarray, shape (..., 13)
        In the order of `soundmind.features.fatigue.FATIGUE_FEATURES`. Activity, Welch power and the
        five energies are in the signal's unit squared. The other six have no unit.

    References
    ----------
    Dong and Gao (2025). Fatigue EEG classification study based on convolutionally constrained
    Boltzmann machine. The paper gives no settings, so these are the functions' defaults.

    Examples
    --------
    >>> from soundmind.features import fatigue_features
    >>> windows = np.random.default_rng(0).normal(size=(5, 14, 256))
    >>> fatigue_features(windows, rate=128).shape
    (5, 14, 13)
    """
    signals = checked_signals(windows, "The fatigue feature set", min_samples=4)
    if not rate >= 2 * _HIGH_HZ:
        raise InputError(
            f"The fatigue features reach {_HIGH_HZ:g} Hz, so they need a rate of "
            f"{2 * _HIGH_HZ:g} Hz or more, not {rate:g}."
        )

    def features(rows: Array) -> Array:
        # No feature depends on the offset, and without one a flat channel is exactly 0.
        rows = rows - rows[:, :1]
        activity, mobility, complexity = hjorth(rows)
        return np.column_stack(
            [
                activity,
                mobility,
                complexity,
                band_powers(*welch(rows, rate), [(_LOW_HZ, _HIGH_HZ)]),
                activity * rows.shape[1],  # The spectral energy, by Parseval's theorem.
                wavelet_packet_energies(rows, rate),
                approximate_entropy(rows),
                sample_entropy(rows),
                fuzzy_entropy(rows),
                wavelet_entropy(rows),
            ]
        )

    return map_rows(features, signals)
