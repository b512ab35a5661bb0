"""How each channel's past bears on every channel's present."""

from collections.abc import Sequence

import numpy as np

from soundmind.recording import Array

# Relative to the mean variance. It keeps flat or linearly dependent channels from being blown up.
_SHRINKAGE = 0.01


def lagged_correlations(spectra: Array, cycles: Array, lags: Sequence[int]) -> Array:
    """From complex (..., channels, bins) spectra, (..., lags, channels, channels) correlations.

    `cycles` is each bin's frequency per sample. Entry [i, j] is high if channel j repeats what
    channel i did `lag` samples before. Much of what marks a person is taken out first: all bins are
    given one amplitude, and the channels are made uncorrelated at lag 0. What remains is which
    places are active at which frequencies, and in which order.
    """
    level = _unit_bins(spectra)
    parts = np.ascontiguousarray(level).view(level.real.dtype)
    values, vectors = np.linalg.eigh(parts @ parts.swapaxes(-1, -2) / spectra.shape[-1])
    gains = (values + _SHRINKAGE / spectra.shape[-2]) ** -0.5
    sphering = (vectors * gains[..., None, :]) @ vectors.swapaxes(-1, -2)
    sphered = _unit_bins((sphering @ parts).view(level.dtype))[..., None, :, :]
    delays = np.exp(-2j * np.pi * np.outer(lags, cycles))[:, None].astype(level.dtype)
    past, present = (sphered * delays).view(parts.dtype), sphered.view(parts.dtype)
    return past @ present.swapaxes(-1, -2) * (spectra.shape[-2] / spectra.shape[-1])


def autoregression(x: Array, lags: Sequence[int]) -> Array:
    """From (..., channels, samples), the (..., lags, channels, channels) weights of a vector model.

    Entry [i, j] is the weight of channel i, `lag` samples ago, in a ridge regression that predicts
    channel j. Each channel is standardised first.
    """
    centred = x - x.mean(axis=-1, keepdims=True)
    variances = np.einsum("...i,...i->...", centred, centred)[..., None] / x.shape[-1]
    # A flat channel holds only rounding errors, which must not be scaled up like a signal.
    variances += 1e-9 * variances.mean(axis=-2, keepdims=True)
    centred /= np.sqrt(np.where(variances > 0, variances, 1))

    present = centred[..., max(lags) :]
    channels, count = present.shape[-2:]
    past = np.concatenate([centred[..., -count - lag : -lag] for lag in lags], axis=-2)
    gram = past @ past.swapaxes(-1, -2) + _SHRINKAGE * count * np.eye(past.shape[-2])
    weights = np.linalg.solve(gram, past @ present.swapaxes(-1, -2))
    return weights.reshape(*x.shape[:-2], len(lags), channels, channels)


def _unit_bins(spectra: Array) -> Array:
    lengths = np.sqrt((spectra.real**2 + spectra.imag**2).sum(axis=-2, keepdims=True))
    return spectra * (1 / np.where(lengths > 0, lengths, 1))
