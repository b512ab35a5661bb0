"""Removes blinks and bursts of muscle activity from EEG, by FastICA and EMD.

ICA gathers each artefact into a few sources. EMD parts each source into slow waves, where eyes
show, fast waves, where muscles do, and the alpha rhythm between, which is left alone. A slow or
fast part is subtracted only while it is far stronger than was usual in the opening stretch.

Dong and Gao 2025 run EMD before ICA and give no rule for what is an artefact. ICA comes first
here because an artefact stands out more in its own source than in any channel.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import checked_signals, compiled_kernel, map_rows
from soundmind.signal.ica import fast_ica
from soundmind.signal.sifting import emd

_SLOW_BELOW_HZ = 7.0
_FAST_ABOVE_HZ = 16.0
_SMOOTHING_S = 0.4
# As multiples of the usual amplitude: where removal begins, and where it is complete.
_SUSPECT, _CERTAIN = 3.0, 5.0
# ICA learns noise unless it has several samples for each entry of its matrix.
_SAMPLES_PER_WEIGHT = 5
# Artefacts are far from Gaussian and separate early. Later iterations only stir the rest.
_ICA_ITERATIONS = 20
_SHORTEST_OPENING_S = 1.0
# An amplitude below this share of the whole counts as none.
_ABSENT = 1e-3


@dataclass(frozen=True, eq=False)
class Cleaner:
    """What `calibrate` learned about one recording. Call it on that recording's windows."""

    rate: float
    unmixing: Array
    """(sources, channels)"""
    mixing: Array
    """(channels, sources)"""
    usual: Array
    """(sources, 2): the median amplitude of each source's slow and fast part."""

    def __call__(self, windows: ArrayLike) -> Array:
        """Clean (..., channels, samples), each window by itself, into float64 of the same shape."""
        signals = checked_signals(windows, "Cleaning", min_samples=1)
        if signals.ndim < 2 or signals.shape[-2] != len(self.mixing):
            raise InputError(
                f"This cleaner was calibrated on {len(self.mixing)} channels, so it needs windows "
                f"of (..., {len(self.mixing)}, samples), not {signals.shape}."
            )
        parts = _slow_and_fast(self.unmixing @ signals, self.rate)
        excess = _amplitude(parts, self.rate) / self.usual[..., np.newaxis]
        shares = ((excess - _SUSPECT) / (_CERTAIN - _SUSPECT)).clip(0, 1)
        artefacts = self.mixing @ (shares * parts).sum(axis=-2)
        return signals - _share_present(artefacts, signals)[..., np.newaxis] * artefacts


def calibrate(opening: ArrayLike, rate: float) -> Cleaner:
    """Learn from the start of an EEG recording how to remove its blinks and muscle bursts.

    FastICA finds the sources, and EMD parts each into slow and fast waves. The cleaner subtracts
    such a part only while it is far stronger than was usual in the opening.

    Parameters
    ----------
    opening : array_like, shape (channels, samples)
        Band-passed EEG, of which 20 to 30 s is enough. It may hold artefacts, as long as each lasts
        under half of it. One channel is its own source, and a channel that is flat for most of the
        opening is never changed.
    rate : float
        The sampling rate in Hz, above 32.

    Returns
    -------
    Cleaner
        Call it on (..., channels, samples) windows of the same recording, in the same unit. It
        returns the cleaned windows, in that shape.

    References
    ----------
    Dong and Gao (2025). Fatigue EEG classification study based on convolutionally constrained
    Boltzmann machine. They run EMD before ICA, and give no rule for what is an artefact.

    Examples
    --------
    >>> from soundmind.signal import calibrate
    >>> eeg = np.random.default_rng(0).normal(0, 10, (4, 24 * 128))
    >>> clean = calibrate(eeg[:, : 20 * 128], rate=128)
    >>> window = eeg[:, 20 * 128 :]
    >>> window[0, 200:264] += 300 * np.hanning(64)  # a blink
    >>> bool(clean(window).max() < window.max() / 2)
    True
    """
    if not 2 * _FAST_ABOVE_HZ < rate < math.inf:
        raise InputError(f"Cleaning needs a rate above {2 * _FAST_ABOVE_HZ:g} Hz, not {rate:g}.")
    signals = checked_signals(opening, "Cleaning", min_samples=round(_SHORTEST_OPENING_S * rate))
    unmixing, mixing = fast_ica(
        signals * _is_live(signals)[..., np.newaxis],
        max_sources=math.isqrt(signals.shape[-1] // _SAMPLES_PER_WEIGHT),
        max_iterations=_ICA_ITERATIONS,
    )
    amplitudes = _amplitude(_slow_and_fast(unmixing @ signals, rate), rate)
    usual = np.median(amplitudes, axis=-1)
    # A part that was usually absent gives nothing to judge by, so it is never removed.
    return Cleaner(rate, unmixing, mixing, np.where(usual > _ABSENT, usual, np.inf))


def _is_live(signals: Array) -> Array:
    """Whether each channel moves most of the time. If not, its EEG would pass for an artefact."""
    steps = np.abs(np.diff(signals.astype(np.float64)))
    return np.median(steps, axis=-1) > _ABSENT * steps.mean(axis=-1)


def _share_present(artefacts: Array, signals: Array) -> Array:
    """How much of its estimated artefact each channel holds, by least squares, from 0 to 1.

    An artefact that the opening did not show lies across many sources, and mixing back only some
    of them would write it into channels that never had it.
    """
    overlap = np.vecdot(artefacts, signals - signals.mean(axis=-1, keepdims=True))
    energy = np.vecdot(artefacts, artefacts)
    return np.divide(overlap, energy, out=np.zeros_like(energy), where=energy > 0).clip(0, 1)


def _slow_and_fast(sources: Array, rate: float) -> Array:
    """From (..., samples) to (..., 2, samples)."""
    # Each mode is about an octave below the last, so after these the residue is all slow.
    modes = math.ceil(math.log2(rate / _SLOW_BELOW_HZ))

    def parts(rows: Array) -> Array:
        decomposed = emd(rows - np.median(rows, axis=1, keepdims=True), modes=modes)
        return _sort_half_waves(decomposed, rate / _SLOW_BELOW_HZ / 2, rate / _FAST_ABOVE_HZ / 2)

    return map_rows(parts, sources)


def _amplitude(parts: Array, rate: float) -> Array:
    """The running root mean square."""
    power = uniform_filter1d(np.square(parts), round(_SMOOTHING_S * rate))
    # A running sum can round to just below zero.
    return np.sqrt(power.clip(min=0))


@compiled_kernel()
def _sort_half_waves(modes: Array, slow_samples: float, fast_samples: float) -> Array:
    """Sum the long half-waves and the short ones of (rows, modes, samples): (rows, 2, samples).

    A mode's frequency wanders, and a large blink draws even the first mode into it. So modes are
    not judged whole, but from each zero crossing to the next.
    """
    n_rows, n_modes, n = modes.shape
    parts = np.zeros((n_rows, 2, n))
    for row in range(n_rows):
        for index in range(n_modes):
            mode = modes[row, index]
            start = 0
            for stop in range(1, n + 1):
                if stop < n and (mode[stop] > 0) == (mode[start] > 0):
                    continue
                slow = stop - start > slow_samples or index == n_modes - 1
                if slow or stop - start <= fast_samples:
                    for i in range(start, stop):
                        parts[row, 0 if slow else 1, i] += mode[i]
                start = stop
    return parts
