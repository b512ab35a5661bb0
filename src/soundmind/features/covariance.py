"""Covariance matrices as vectors in which ordinary distances make sense."""

import numpy as np

from soundmind.recording import Array


def log_euclidean(covariances: Array, *, shrinkage: float = 0.01) -> Array:
    """The upper triangle of the logarithm of each (..., n, n) matrix, scaled to unit variance.

    `shrinkage` is added to the diagonal, which keeps flat or linearly dependent channels finite.
    """
    size = covariances.shape[-1]
    mean_variance = np.trace(covariances, axis1=-2, axis2=-1)[..., None, None] / size
    values, vectors = np.linalg.eigh(covariances / np.where(mean_variance > 0, mean_variance, 1))
    logarithm = (vectors * np.log(values + shrinkage)[..., None, :]) @ vectors.swapaxes(-1, -2)
    rows, columns = np.triu_indices(size)
    return logarithm[..., rows, columns]
