"""Responses to a stimulus or a cue: steady flicker, evoked waves, and rhythms that come and go."""

from functools import lru_cache

import numpy as np

from soundmind.recording import Array


def sphered(x: Array, *, shrinkage: float) -> Array:
    """(..., channels, samples), mixed so that the channels are uncorrelated and of unit power.

    Each result stays as close as it can to its own channel. Strong sources that all channels
    share, such as blinks and the reference, no longer hide weak ones. `shrinkage`, relative to the
    mean power, keeps flat or linearly dependent channels from being blown up.
    """
    values, vectors = np.linalg.eigh(x @ x.swapaxes(-1, -2) / x.shape[-1])
    values += shrinkage * values.mean(axis=-1, keepdims=True)
    gains = np.where(values > 0, values, 1) ** -0.5
    return (vectors * gains[..., None, :]) @ vectors.swapaxes(-1, -2) @ x


def whitened(x: Array) -> Array:
    """Uncorrelated mixes of the differences of (..., channels, samples), with a level spectrum.

    Their power at a frequency, summed over the channels, is in proportion to the sum of the squared
    canonical correlations with a sine and a cosine of that frequency (Lin et al. 2007).
    """
    changes = x[..., 1:] - x[..., :-1]
    covariances = changes @ changes.swapaxes(-1, -2) / changes.shape[-1]
    variances = np.einsum("...ii->...i", covariances)
    variances += 1e-3 * variances.mean(axis=-1, keepdims=True) + 1e-30
    # That sum is the same for any such mixes, and Cholesky's are the quickest to find.
    return np.linalg.inv(np.linalg.cholesky(covariances)) @ changes


def smoothly_resampled(x: Array, count: int) -> Array:
    """`count` points of each signal, made from its `count` slowest cosines."""
    flat = x.reshape(-1, x.shape[-1]) @ _resampling(x.shape[-1], count)
    return flat.reshape(*x.shape[:-1], count)


@lru_cache(maxsize=8)
def _resampling(length: int, count: int) -> Array:
    orders = np.arange(min(count, length))
    old, new = (np.cos(np.pi * np.outer(np.arange(n) + 0.5, orders) / n) for n in (length, count))
    return old * np.where(orders, 2, 1) @ new.T / length


def band_spectra(spectra: Array, rate: float, knots_hz: tuple[float, ...]) -> Array:
    """From (..., bins) spectra, the (..., bands, width) bins of each of some overlapping bands.

    Each inner knot is a band's peak, and its neighbours are where that band has faded out.
    """
    bins, gains = _band_filters(spectra.shape[-1], rate, knots_hz)
    return spectra.astype(np.complex64).take(bins, axis=-1) * gains


@lru_cache(maxsize=8)
def _band_filters(count: int, rate: float, knots_hz: tuple[float, ...]) -> tuple[Array, Array]:
    frequencies, peaks = np.linspace(0, rate / 2, count), np.eye(len(knots_hz))[1:-1]
    gains = np.sin([np.pi / 2 * np.interp(frequencies, knots_hz, peak) for peak in peaks])
    width = max(np.count_nonzero(gains, axis=1).max(), 1)
    bins = np.minimum((gains > 0).argmax(axis=1), count - width)[:, None] + np.arange(width)
    return bins, np.take_along_axis(gains, bins, axis=1).astype(np.float32)


def power_courses(bands: Array, filled: float, stretches: int) -> Array:
    """From `band_spectra`, each band's (..., bands, stretches) power in overlapping stretches.

    `filled` is the share of the transform that was signal and not padding.
    """
    # A band's bins by themselves give its envelope, at a rate that is just high enough.
    points = max(1 << (bands.shape[-1] - 1).bit_length(), 32)
    parts = np.fft.ifft(bands, points).view(np.float32).reshape(-1, 2 * points)
    weights = _stretch_weights(max(round(points * filled), 1), stretches)
    parts = parts[:, : len(weights)]
    return (parts * parts @ weights).reshape(*bands.shape[:-1], stretches)


@lru_cache(maxsize=8)
def _stretch_weights(points: int, stretches: int) -> Array:
    """Triangles, with each row twice: for a point's real and imaginary part."""
    places = ((np.arange(points) + 0.5) * stretches / points - 0.5).clip(0, stretches - 1)
    weights = (1 - np.abs(places[:, None] - np.arange(stretches))).clip(1e-9)
    return (weights / weights.sum(axis=0)).repeat(2, axis=0).astype(np.float32)
