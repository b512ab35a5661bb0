"""Covariance matrices as vectors in which ordinary distances make sense."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from soundmind.recording import Array

# Finding the indices takes as long as the logarithm of one matrix.
_triangle = cache(np.triu_indices)


def log_euclidean(covariances: Array, *, shrinkage: float = 0.01) -> Array:
    """Turn covariance matrices into vectors, between which ordinary distances make sense.

    Each matrix is scaled to a mean variance of 1, so the signal's unit does not matter. The vector
    is the upper triangle of its matrix logarithm.

    Parameters
    ----------
    covariances : ndarray, shape (..., n, n)
        Symmetric or Hermitian matrices, such as the covariances of n channels.
    shrinkage : float
        Is added to the diagonal, which keeps flat or linearly dependent channels finite.

    Returns
    -------
    ndarray, shape (..., n * (n + 1) // 2)
        The triangle, row by row. A complex matrix gives its real triangle and then the imaginary
        one without the diagonal, which makes n * n values.

    References
    ----------
    Arsigny, Fillard, Pennec and Ayache (2007). Geometric means in a novel vector space structure on
    symmetric positive-definite matrices.

    Examples
    --------
    >>> from soundmind.features import log_euclidean
    >>> log_euclidean(np.diag([1.5, 0.5]), shrinkage=0).round(2).tolist()
    [0.41, 0.0, -0.69]
    """
    size = covariances.shape[-1]
    mean_variance = np.trace(covariances, axis1=-2, axis2=-1).real[..., None, None] / size
    values, vectors = np.linalg.eigh(covariances / np.where(mean_variance > 0, mean_variance, 1))
    logarithm = (vectors * np.log(values + shrinkage)[..., None, :]) @ _adjoint(vectors)
    return _unrolled(logarithm)


def band_covariances(
    frequencies: Array, spectra: Array, bands_hz: Iterable[tuple[float, float]]
) -> Array:
    """From complex (..., channels, bins) spectra, the (..., bands, channels, channels) matrices."""
    parts = np.ascontiguousarray(spectra).view(spectra.real.dtype)
    bands = (parts[..., slice(*2 * frequencies.searchsorted(edges))] for edges in bands_hz)
    return np.stack([band @ band.swapaxes(-1, -2) for band in bands], axis=-3)


def broadband_coherency(spectra: Array, *, smoothing: int = 9) -> Array:
    """Complex (..., channels, channels) correlations, in which all frequencies count alike.

    Each bin is first divided by the amplitude of the `smoothing` bins around it, over all channels.
    The imaginary part tells which channel leads, which volume conduction alone cannot produce.
    """
    power = (spectra.real**2 + spectra.imag**2).mean(axis=-2, keepdims=True)
    around = np.arange(power.shape[-1]) + np.arange(smoothing)[:, None] - smoothing // 2
    level = power.take(around, axis=-1, mode="clip").mean(axis=-2)
    whitened = spectra * (1 / np.sqrt(np.where(level > 0, level, 1)))
    products = whitened @ _adjoint(whitened)
    # A flat channel holds only rounding errors, which must not be scaled up like a signal.
    norms = np.sqrt(np.einsum("...ii->...i", products).real + 1e-6)
    return products / (norms[..., :, None] * norms[..., None, :])


def partial_coherency(coherency: Array, *, shrinkage: float = 0.01) -> Array:
    """What each pair of channels shares that no third one explains, in `log_euclidean`'s order.

    The diagonal holds the logarithm of the share of each channel that all others leave unexplained.
    """
    channels = np.arange(coherency.shape[-1])
    precision = np.linalg.inv(coherency + shrinkage * np.eye(len(channels)))
    unexplained = 1 / precision[..., channels, channels].real
    partial = -precision * np.sqrt(unexplained[..., :, None] * unexplained[..., None, :])
    partial[..., channels, channels] = np.log(unexplained)
    return _unrolled(partial)


def _unrolled(matrices: Array) -> Array:
    size = matrices.shape[-1]
    real = matrices.real[..., *_triangle(size, 0)]
    if not np.iscomplexobj(matrices):
        return real
    return np.concatenate([real, matrices.imag[..., *_triangle(size, 1)]], axis=-1)


def _adjoint(matrices: Array) -> Array:
    return matrices.conj().swapaxes(-1, -2)
