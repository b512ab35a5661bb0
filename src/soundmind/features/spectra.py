"""Short-time spectra and band powers."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from soundmind.recording import Array


def hann(length: int) -> Array:
    """The periodic Hann taper."""
    return np.hanning(length + 1)[:-1]


def welch(x: ArrayLike, rate: float, *, segment_s: float = 1.0) -> tuple[Array, Array]:
    """Frequencies and one-sided power density, from half-overlapping Hann segments.

    Each segment loses its mean. A signal shorter than a segment is one segment.
    """
    signal = np.asarray(x, dtype=np.float64)
    length = min(round(segment_s * rate), signal.shape[-1])
    segments = sliding_window_view(signal, length, axis=-1)[..., :: length - length // 2, :]
    taper = hann(length)
    spectra = np.fft.rfft((segments - segments.mean(axis=-1, keepdims=True)) * taper)
    density = (spectra.real**2 + spectra.imag**2).mean(axis=-2) / (rate * taper @ taper)
    # Every bin but 0 Hz and the Nyquist frequency also stands for its negative twin.
    density[..., 1 : (length + 1) // 2] *= 2
    return np.fft.rfftfreq(length, 1 / rate), density


def band_powers(
    frequencies: Array, density: Array, bands_hz: Iterable[tuple[float, float]]
) -> Array:
    """The power from each band's lower edge up to, but without, its upper edge: (..., bands)."""
    members = np.stack([(frequencies >= low) & (frequencies < high) for low, high in bands_hz], 1)
    return density @ (members * frequencies[1]).astype(density.dtype)


def tapered_spectra(x: Array, rate: float) -> tuple[Array, Array]:
    """Frequencies, and the complex spectrum of each whole signal without its mean.

    The taper rounds off only an eighth at each end, so that nearly all samples count in full.
    Zeros are appended until the bins are at most 1 Hz apart, so that no band is left without one.
    """
    length = x.shape[-1]
    from_the_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    taper = np.sin(np.pi / 2 * np.minimum(8 * from_the_edge / length, 1)) ** 2
    size = 1 << (max(length, round(rate)) - 1).bit_length()
    # Unless it is asked to scale, NumPy transforms float32 in double precision, far more slowly.
    centred = (x - x.mean(axis=-1, keepdims=True)) * (size * taper).astype(x.dtype)
    return np.fft.rfftfreq(size, 1 / rate), np.fft.rfft(centred, size, norm="forward")
