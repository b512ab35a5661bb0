"""Independent component analysis by FastICA (Hyvärinen 1999)."""

import numpy as np
from numpy.typing import ArrayLike

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.signal.batches import CACHED_VALUES, checked_signals

# A direction with less than this share of the strongest one's variance is taken for empty. It is
# well above rounding error, because a 16-bit file fills an empty direction with quantisation noise.
_RANK_TOLERANCE = 1e-6
# The plain update of a nearly Gaussian source is chaotic: within 20 iterations a rounding error
# grows to change the result. This much of the last direction calms it and moves no fixed point.
_DAMPING = 0.02


def fast_ica(
    x: ArrayLike,
    *,
    max_sources: int | None = None,
    max_iterations: int = 200,
    tolerance: float = 1e-6,
) -> tuple[Array, Array]:
    """Separate channels into independent sources, by FastICA.

    This is the symmetric algorithm with the Gaussian contrast, slightly damped, and started from
    the principal components so that nothing is random. There are as many sources as the data has
    dimensions, so an average reference or a flat or repeated channel each cost one.

    Parameters
    ----------
    x : array_like, shape (channels, samples)
        Signals in any unit.
    max_sources : int, optional
        Keep only this many principal components of the standardised channels.
    max_iterations : int
        The most steps. Gaussian sources have no direction to settle on, so reaching this limit is
        normal for EEG, and no error.
    tolerance : float
        Stop when each direction's cosine with its last is within this of 1.

    Returns
    -------
    unmixing : ndarray, shape (sources, channels)
        The sources are `unmixing @ x`. They are uncorrelated, and of variance 1.
    mixing : ndarray, shape (channels, sources)
        How strongly each source shows in each channel, in the unit of `x`.

    References
    ----------
    Hyvärinen (1999). Fast and robust fixed-point algorithms for independent component analysis.

    Examples
    --------
    >>> from soundmind.signal import fast_ica
    >>> sources = np.random.default_rng(0).laplace(size=(2, 5000))
    >>> mixed = np.array([[1.0, 0.6], [0.4, 1.0]]) @ sources
    >>> unmixing, mixing = fast_ica(mixed)
    >>> likeness = abs(np.corrcoef(sources, unmixing @ mixed)[:2, 2:])
    >>> likeness.max(axis=1).round(2).tolist()
    [1.0, 1.0]
    """
    signals = checked_signals(x, "ICA", min_samples=2).astype(np.float64)
    if signals.ndim != 2 or not len(signals):
        raise InputError(f"ICA needs an array of (channels, samples), not {signals.shape}.")
    if max_sources is not None and max_sources < 1:
        raise InputError(f"ICA needs max_sources of 1 or more, not {max_sources}.")
    # A mean is rounded, so removing only that would leave a constant channel a trace of variance.
    signals -= signals[:, :1].copy()
    signals -= signals.mean(axis=1, keepdims=True)
    # On one scale, a loud channel cannot push the others under the rank tolerance.
    scales = signals.std(axis=1, keepdims=True)
    gains = np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0)
    signals *= gains
    variances, axes = np.linalg.eigh(signals @ signals.T / signals.shape[1])
    kept = np.flatnonzero(variances > _RANK_TOLERANCE * variances[-1])[::-1][:max_sources]
    axes, deviations = axes[:, kept], np.sqrt(variances[kept])
    whitening = (axes / deviations).T
    rotation = _rotation(whitening @ signals, max_iterations, tolerance)
    return rotation @ (whitening * gains.T), (scales * axes * deviations) @ rotation.T


def _rotation(white: Array, max_iterations: int, tolerance: float) -> Array:
    """The rotation that makes the rows of `white` least Gaussian."""
    rotation = np.eye(len(white))
    parts = np.array_split(white, -(-white.size // CACHED_VALUES) or 1, axis=1)
    for _ in range(max_iterations):
        update = np.sum([_pull(rotation, part) for part in parts], axis=0) / white.shape[1]
        inertia = np.copysign(_DAMPING, np.vecdot(update, rotation))[:, np.newaxis] * rotation
        left, _, right = np.linalg.svd(update + inertia)
        previous, rotation = rotation, left @ right
        if np.all(np.abs(np.vecdot(rotation, previous)) > 1 - tolerance):
            break
    return rotation


def _pull(rotation: Array, white: Array) -> Array:
    """What these samples add to the next rotation."""
    sources = rotation @ white
    bell = np.square(sources)
    bell *= -0.5
    slopes = np.exp(bell, out=bell).sum(axis=1)
    contrast = np.multiply(sources, bell, out=bell)
    slopes -= np.vecdot(sources, contrast)
    return contrast @ white.T - slopes[:, np.newaxis] * rotation
