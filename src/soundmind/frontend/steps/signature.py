"""What tells people apart in EEG: each channel's spectrum, and how pairs of channels agree.

Every feature belongs to one channel or to two, so that a bad channel spoils only its own. Those
are NaN. Levels are absolute, in microvolts; a window that can only be in volts is converted.
"""

from functools import cache
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from soundmind.features.spectra import hann
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

VERSION = 1

_FINE_EDGES_HZ = (*range(1, 14), 15, 17, 20, 24, 28, 33, 39, 45)
_EDGES_HZ = (1, 4, 6, 8, 10, 13, 17, 22, 30, 45)
_MOST_CHANNELS, _PARTNERS, _MOST_PARTS = 32, 2, 4
# A second that is this much louder than the window's quiet ones is turned down.
_BURST = 2.0
# A frequency above the alpha peak that stands this high above its neighbours is a machine's.
_LINE, _LOWEST_LINE_HZ, _LINE_REACH_HZ = 4.0, 16, 4
# A channel is bad if its power is this many times the others', or this small a share of it.
_LOUD, _DEAD = 20.0, 1e-3
_MOST_IN_VOLTS = 3e-4
# The power of a larger step between two samples could overflow float32.
_LARGEST = 1e10
# Muscle shows from the first of these frequencies, and fully from the second.
_MUSCLE_HZ, _MUSCLE_LOG_POWER = (10, 35), 0.5


def compute(windows: Array, front_end: FrontEnd) -> Array:
    spectra = _segment_spectra(windows[:, _chosen(front_end)], round(front_end.rate))
    powers = spectra.real**2 + spectra.imag**2
    bad = _bad_channels(_median(powers[..., 4:]).mean(axis=-1))
    weights = _burst_weights(powers, ~bad).astype(np.float32)[..., None, None]
    power = (weights * powers).sum(axis=0).astype(float) + 1e-100
    gains = _line_gains(power)
    power = power * gains
    first, second = _pairs(front_end).T
    cross = sum(
        segment.take(first, axis=1) * (segment.conj() * weight).take(second, axis=1)
        for segment, weight in zip(spectra, weights, strict=True)
    )
    cross = _bands(cross * np.sqrt(gains[:, first] * gains[:, second]), _EDGES_HZ)
    in_bands = _bands(power, _EDGES_HZ)
    one, other = in_bands[:, first], in_bands[:, second]
    coherency = cross / np.sqrt(one * other)
    blocks = [
        np.log(_bands(power, _FINE_EDGES_HZ)),
        np.arctanh(0.99 * coherency.real),
        coherency.imag,
        # The difference of two channels is free of whatever the reference picks up.
        np.log(one + other - 1.998 * cross.real),
    ]
    features = np.hstack([block.reshape(len(windows), -1) for block in blocks])
    return np.where(bad[:, _owners(front_end)].any(axis=-1), np.nan, features)


def views(front_end: FrontEnd) -> Array:
    """(views, features) masks: all features, and then all but one channel's, for each in turn.

    With over four channels, a quarter of them is left out at a time.
    """
    owners, count = _owners(front_end), len(_chosen(front_end))
    parts = min(count, _MOST_PARTS) if count > 2 else 0
    without = [(owners * parts // count != part).all(axis=1) for part in range(parts)]
    return np.stack([np.ones(len(owners), bool), *without])


def muscle_tone(front_end: FrontEnd) -> Array:
    """(channels, features): what tensing the muscles under each channel adds to the features."""
    channels, pairs = np.arange(len(_chosen(front_end))), len(_pairs(front_end))
    fine, coarse = (
        np.interp(np.convolve(edges, (0.5, 0.5), "valid") - 0.5, _MUSCLE_HZ, (0, _MUSCLE_LOG_POWER))
        for edges in (_FINE_EDGES_HZ, _EDGES_HZ)
    )
    coherencies = np.zeros(2 * pairs * len(coarse))
    rises = np.hstack([np.tile(fine, len(channels)), coherencies, np.tile(coarse, pairs)])
    shares = (_owners(front_end) == channels[:, None, None]).mean(axis=-1)
    return (shares * rises).astype(np.float32)


def agreement(signatures: Array, front_end: FrontEnd) -> Array:
    """(windows, pairs): squared correlations, as Fisher's z, times their bands' widths in Hz.

    For unrelated channels, each band adds about 0.5 / seconds, whatever its width.
    """
    start = len(_chosen(front_end)) * (len(_FINE_EDGES_HZ) - 1)
    shape = (len(signatures), len(_pairs(front_end)), len(_EDGES_HZ) - 1)
    correlations = signatures[:, start : start + shape[1] * shape[2]].reshape(shape)
    return np.nan_to_num(correlations**2) @ np.diff(_EDGES_HZ)


def _segment_spectra(windows: Array, second: int) -> Array:
    """(segments, windows, channels, hertz). Differencing keeps slow drifts from leaking upwards."""
    length = windows.shape[-1]
    changes = np.zeros((*windows.shape[:2], max(length, second)), np.float32)
    np.subtract(windows[..., 1:], windows[..., :-1], out=changes[..., 1:length])
    changes.clip(-_LARGEST, _LARGEST, out=changes)
    changes[np.median(changes[..., :length].std(axis=-1), axis=-1) < _MOST_IN_VOLTS] *= 1e6
    segments = sliding_window_view(changes.reshape(-1, changes.shape[-1]), second, axis=-1)
    # Products with the few frequencies that are kept are quicker than many short FFTs.
    parts = segments[:, :: second // 4].swapaxes(0, 1) @ _fourier_basis(second)
    return parts.view(np.complex64).reshape(len(parts), *windows.shape[:2], -1)


@cache
def _fourier_basis(second: int) -> Array:
    """(samples, 2 x hertz): tapered, with the real and the imaginary part side by side."""
    basis = np.fft.rfft(np.diag(hann(second)))[:, : _EDGES_HZ[-1]]
    return basis.astype(np.complex64).view(np.float32)


def _bad_channels(levels: Array) -> Array:
    """(windows, channels). Each is measured against the two of middling level."""
    ordered, count = np.sort(levels, axis=1), levels.shape[1]
    lower, upper = ordered[:, [(count - 1) // 2]], ordered[:, [count // 2]]
    # Where half are bad, the middle two disagree, and only a far wider gap tells which half.
    lower = np.where(lower > _DEAD**2 * upper, lower, upper)
    return (levels <= _DEAD * lower) | (levels > np.minimum(_LOUD * upper, _LOUD**2 * lower))


def _burst_weights(powers: Array, good: Array) -> Array:
    """(segments, windows), which sum to 1 in each window."""
    loudness = np.einsum("swcf->swc", powers[..., 4:]).astype(float) + 1e-100
    relative = loudness / np.percentile(loudness, 30, axis=0)
    typical = (relative * good).sum(axis=-1) / np.maximum(good.sum(axis=-1), 1)
    weights = np.maximum(typical / _BURST, 1) ** -2
    return weights / weights.sum(axis=0)


def _line_gains(power: Array) -> Array:
    """What brings each narrow line in (windows, channels, hertz) down to its neighbours."""
    padded = np.pad(power, [(0, 0), (0, 0), (_LINE_REACH_HZ,) * 2], "reflect")
    neighbours = np.moveaxis(sliding_window_view(padded, power.shape[-1], axis=-1), -2, 0)
    # Counting tells whether the median is that low, and is quicker than finding it everywhere.
    is_line = np.sum([each < power / _LINE for each in neighbours], axis=0) > _LINE_REACH_HZ
    is_line[..., :_LOWEST_LINE_HZ] = False
    gains = np.ones(power.shape)
    gains[is_line] = _median(neighbours[:, is_line]) / power[is_line]
    return gains


def _median(values: Array) -> Array:
    """Along a short first axis, where sorting is several times quicker than `np.median`."""
    ordered, count = np.sort(values, axis=0), len(values)
    return (ordered[(count - 1) // 2] + ordered[count // 2]) / 2


def _bands(by_hertz: Array, edges_hz: tuple[int, ...]) -> Array:
    return np.add.reduceat(by_hertz, edges_hz[:-1], axis=-1) / np.diff(edges_hz)


def _chosen(front_end: FrontEnd) -> list[int]:
    return front_end.spread_channels(_MOST_CHANNELS)


def _pairs(front_end: FrontEnd) -> Array:
    """Each channel with the next two, round the list: every pair, up to five channels."""
    count = len(_chosen(front_end))
    near = [
        (a, b) for a, b in combinations(range(count), 2) if min(b - a, count + a - b) <= _PARTNERS
    ]
    return np.array(near, int).reshape(-1, 2)


def _owners(front_end: FrontEnd) -> Array:
    """The (features, 2) channels that each feature depends on."""
    own = np.arange(len(_chosen(front_end))).repeat(len(_FINE_EDGES_HZ) - 1)
    paired = _pairs(front_end).repeat(len(_EDGES_HZ) - 1, axis=0)
    return np.vstack([np.stack([own, own], axis=1), paired, paired, paired])
