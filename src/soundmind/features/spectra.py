"""Short-time spectra and band powers."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from soundmind.recording import Array
from soundmind.signal.batches import map_rows


def hann(length: int) -> Array:
    """The periodic Hann taper."""
    return np.hanning(length + 1)[:-1]


def fourier_factors(frame: int, radix: int) -> tuple[Array, Array]:
    """One step of Cooley and Tukey as two real matrix products, which an ONNX graph can run.

    With `rest = frame // radix`, the first is (2 * radix, radix), and multiplies a frame folded
    to (radix, rest) from the left. That is folded to (radix, 2 * rest), and row `low` of it times
    `second[low]` gives the real and then the imaginary parts of the bins `low + radix * high`.
    """
    first = np.fft.fft(np.eye(radix))
    low, place, high = np.ogrid[:radix, : frame // radix, : frame // radix // 2 + 1]
    second = np.exp(-2j * np.pi * place * (low + radix * high) / frame)
    return (
        np.stack([first.real, first.imag], axis=1).reshape(-1, radix),
        np.block([[second.real, second.imag], [-second.imag, second.real]]),
    )


def welch(x: ArrayLike, rate: float, *, segment_s: float = 1.0) -> tuple[Array, Array]:
    """Estimate the power spectral density, by Welch's method.

    Segments overlap by half, lose their mean and have a Hann taper.

    Parameters
    ----------
    x : array_like, shape (..., samples)
        Signals in any unit.
    rate : float
        The sampling rate in Hz.
    segment_s : float
        The length of a segment in seconds. The frequencies lie `1 / segment_s` Hz apart. A signal
        that is shorter than this is one segment.

    Returns
    -------
    frequencies : ndarray, shape (bins,)
        In Hz, from 0 to half the rate.
    density : ndarray, shape (..., bins)
        One-sided, in the signal's unit squared per Hz.

    References
    ----------
    Welch (1967). The use of the fast Fourier transform for the estimation of power spectra.

    Examples
    --------
    >>> from soundmind.features import welch
    >>> alpha = np.sin(2 * np.pi * 10 * np.arange(512) / 128)
    >>> frequencies, density = welch(alpha, rate=128)
    >>> float(frequencies[density.argmax()])
    10.0
    """
    signal = np.asarray(x)
    length = min(round(segment_s * rate), signal.shape[-1])
    taper = hann(length)

    def powers(rows: Array) -> Array:
        segments = sliding_window_view(rows, length, axis=-1)[:, :: length - length // 2]
        centred = segments - segments.mean(axis=-1, keepdims=True)
        centred *= taper
        parts = np.fft.rfft(centred).view(np.float64)
        squares = np.einsum("rsb,rsb->rb", parts, parts)
        return (squares[:, ::2] + squares[:, 1::2]) / (segments.shape[1] * rate * taper @ taper)

    density = map_rows(powers, signal)
    # Every bin but 0 Hz and the Nyquist frequency also stands for its negative twin.
    density[..., 1 : (length + 1) // 2] *= 2
    return np.fft.rfftfreq(length, 1 / rate), density


def band_powers(
    frequencies: Array, density: Array, bands_hz: Iterable[tuple[float, float]]
) -> Array:
    """Sum a power spectral density over frequency bands.

    Parameters
    ----------
    frequencies : ndarray, shape (bins,)
        In Hz, evenly spaced from 0, as `welch` returns them.
    density : ndarray, shape (..., bins)
        In the signal's unit squared per Hz.
    bands_hz : iterable of (float, float)
        The edges of each band in Hz. A band includes its lower edge, and not its upper one.

    Returns
    -------
    ndarray, shape (..., bands)
        In the signal's unit squared.

    Examples
    --------
    A sine of amplitude 20 has a power of 200.

    >>> from soundmind.features import band_powers, welch
    >>> alpha = 20 * np.sin(2 * np.pi * 10 * np.arange(512) / 128)
    >>> band_powers(*welch(alpha, rate=128), [(4, 8), (8, 13)]).round().tolist()
    [0.0, 200.0]
    """
    bands = frequencies.searchsorted(np.array(list(bands_hz))).tolist()
    members = np.zeros((len(bands), len(frequencies)), density.dtype)
    for member, (first, stop) in zip(members, bands, strict=True):
        member[first:stop] = frequencies[1]
    # As one matrix it is one product, and not one for each window.
    powers = density.reshape(-1, len(frequencies)) @ members.T
    return powers.reshape(*density.shape[:-1], len(bands))


def tapered_spectra(x: Array, rate: float) -> tuple[Array, Array]:
    """Frequencies, and the complex spectrum of each whole signal without its mean.

    The taper rounds off only an eighth at each end, so that nearly all samples count in full.
    Zeros are appended until the bins are at most 1 Hz apart, so that no band is left without one.
    """
    frequencies, taper, size = _tapering(x.shape[-1], rate, x.dtype)
    centred = x - x.mean(axis=-1, keepdims=True)
    centred *= taper
    return frequencies, np.fft.rfft(centred, size, norm="forward")


@lru_cache(maxsize=8)
def _tapering(length: int, rate: float, dtype: np.dtype[np.floating]) -> tuple[Array, Array, int]:
    size = 1 << (max(length, round(rate)) - 1).bit_length()
    edge = np.sin(4 * np.pi * (np.arange((length + 3) // 8) + 0.5) / length) ** 2
    # Unless it is asked to scale, NumPy transforms float32 in double precision, far more slowly.
    taper = np.full(length, size, dtype)
    taper[: len(edge)] = taper[::-1][: len(edge)] = size * edge
    frequencies = np.fft.rfftfreq(size, 1 / rate)
    frequencies.flags.writeable = False
    return frequencies, taper, size
