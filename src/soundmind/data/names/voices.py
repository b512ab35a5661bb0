"""Which part of the names goes with how the recordings sound.

Names cannot always tell a speaker from a sentence, or from a counter. But one speaker and
microphone colour the spectrum of all their clips alike, and a sentence hardly does.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from soundmind.errors import InputError
from soundmind.features.spectra import band_powers, tapered_spectra
from soundmind.recording import Array, Recording
from soundmind.rows import mean_by

_MOST_CLIPS, _OPENING_S, _FRAME_S = 150, 2.0, 0.064
_EDGES_HZ = np.geomspace(80, 8000, 25)
# Fewer clips that share a value with another leave the share of the variance to chance.
_FEWEST_REPEATS = 15

VOICE_SHARE = 0.3
"""In EmoDB and nEMO, speakers explain more than this and sentences less."""


class Timbres:
    """The spectra of a sample of the clips, less what their classes explain."""

    def __init__(self, recordings: Sequence[Recording], labels: Sequence[str]) -> None:
        # In order of their names, so that the order of a table's rows does not matter.
        order = np.argsort([recording.name for recording in recordings], kind="stable")
        spectra = {}
        for row in np.random.default_rng(0).permutation(order)[:_MOST_CLIPS].tolist():
            # Screening reports a file that cannot be read through.
            with suppress(InputError):
                spectra[row] = _spectrum(recordings[row])
        self._rows = list(spectra)
        values = np.array(list(spectra.values()))
        self._labels = np.array(labels)[self._rows]
        self._values = _less_means(values, self._labels) if spectra else values

    def explained_by(self, groups: Sequence[int]) -> float:
        """The share of the variance that lies between these groups, beyond what chance gives."""
        own = np.array(groups)[self._rows]
        repeats = len(own) - len(set(own))
        if repeats < _FEWEST_REPEATS:
            return 0.0
        total = (self._values**2).sum(axis=0) / max(len(own) - 1, 1)
        within = (_less_means(self._values, own) ** 2).sum(axis=0) / repeats
        shares = np.sort((total - within) / (total + 1e-6))
        # A voice shows in a few bands, such as those of its pitch.
        return float(shares[-len(shares) // 8 :].mean())


def _spectrum(recording: Recording) -> Array:
    """Each band's low, middle and high level. The low one is the noise of the room."""
    opening = recording.span(0, min(_OPENING_S, recording.duration_s)).data.mean(axis=0)
    size = 2 ** max(round(np.log2(_FRAME_S * recording.rate)), 1)
    frames = np.resize(np.nan_to_num(opening), (max(len(opening) // size, 1), size))
    frequencies, spectra = tapered_spectra(frames, recording.rate)
    bands = list(pairwise(_EDGES_HZ))
    levels = np.log(band_powers(frequencies, np.abs(spectra) ** 2, bands) + 1e-9)
    return np.quantile(levels, (0.1, 0.5, 0.9), axis=0).ravel()


def _less_means(values: Array, keys: Array) -> Array:
    numbers = np.unique(keys, return_inverse=True)[1]
    return values - mean_by(numbers, values)[numbers]
