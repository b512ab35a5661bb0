"""How good a signal is: its size, and whether it is flat, clipped, spiky or full of hum."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from soundmind.recording import Array

_MAINS_HZ = (50, 60)
_FRAME_S = 1.0
_FLAT_SHARE = 0.5
"""A channel that stands still for this share of the time is dead."""
_FAINT_RATIO = 0.01
"""So is one with this fraction of the median channel's amplitude."""
# Rounding repeats a peak's value now and then, which in a tiny clip would be a large share.
_MOST_CHANCE_REPEATS = 4
_SPIKE_RATIO = 500
"""No brain or blink moves this many times further from one sample to the next than is usual."""
_SPIKE_S, _USUAL_STEPS = 0.1, 128


class Quality(NamedTuple):
    """One value for each channel. Shares are of the time outside the gaps."""

    amplitude: Array
    """The standard deviation within a typical frame."""
    peak: Array
    """Half the widest swing."""
    flat_share: Array
    railed_share: Array
    """How long the signal is held at its highest or lowest value."""
    mains_share: Array
    """The share of a frame's power that lies at 50 or 60 Hz."""
    spikes: Array
    """How many there are, if they were looked for."""
    spike_height: Array
    """That of the highest, or 0."""
    live: Array
    """Whether it is neither flat nor faint."""


class QualityMeter:
    """For items of one length and rate, whose channels it measures as the rows of one array."""

    def __init__(self, n_items: int, n_channels: int, rate: float, *, finds_spikes: bool) -> None:
        self._n_items, self._rate, self._finds_spikes = n_items, rate, finds_spikes
        n_rows = n_items * n_channels
        self._spikes, self._spike_height = np.zeros(n_rows, int), np.zeros(n_rows)
        self._n_samples = 0
        self._peak = np.zeros(n_rows)
        self._sums = np.zeros((4, n_rows))

    def add(self, block: Array) -> None:
        """Take in (items, channels, samples)."""
        block = block.reshape(-1, block.shape[-1])
        high, low = block.max(axis=1), block.min(axis=1)
        self._peak = np.maximum(self._peak, (high - low) / 2)
        amplitude, flat, mains = _frame_measures(block, self._rate)
        railed = _held_share(block, high, low) * (high > low)
        self._sums += block.shape[1] * np.array([amplitude, flat, railed, mains])
        self._n_samples += block.shape[1]
        if self._finds_spikes and block.shape[1] > 1:
            self._add_spikes(block, high - low)

    def _add_spikes(self, block: Array, swings: Array) -> None:
        stride = block.shape[1] // _USUAL_STEPS + 1
        steps = np.sort(np.abs(block[:, 1::stride] - block[:, :-1:stride]))
        limits = _SPIKE_RATIO * steps[:, 3 * steps.shape[1] // 4]
        for channel in np.flatnonzero((swings > limits) & (limits > 0)):
            jumps = np.abs(np.diff(block[channel]))
            if len(places := np.flatnonzero(jumps > limits[channel])):
                self._spikes[channel] += 1 + (np.diff(places) > _SPIKE_S * self._rate).sum()
                self._spike_height[channel] = max(self._spike_height[channel], jumps.max())

    def results(self) -> list[Quality]:
        means = self._sums / max(self._n_samples, 1)
        amplitude, flat, railed, mains, peak, spikes, height = (
            rows.reshape(self._n_items, -1)
            for rows in (*means, self._peak, self._spikes, self._spike_height)
        )
        faint = amplitude <= _FAINT_RATIO * np.median(amplitude, axis=1, keepdims=True)
        live = ~faint & (flat < _FLAT_SHARE)
        return list(map(Quality, amplitude, peak, flat, railed, mains, spikes, height, live))


def _held_share(block: Array, high: Array, low: Array) -> Array:
    # Every signal touches its extremes, but only a clipped one stays there.
    at_rail = (block == high[:, None]) | (block == low[:, None])
    held = at_rail[:, 1:] & at_rail[:, :-1]
    counts = np.bincount(np.flatnonzero(held) // held.shape[1], minlength=len(held))
    return counts * (counts > _MOST_CHANCE_REPEATS) / block.shape[1]


def _frame_measures(block: Array, rate: float) -> tuple[Array, Array, Array]:
    """The median deviation, the share of flat frames and the mains' mean share of the power."""
    length = min(max(round(_FRAME_S * rate), 2), block.shape[1])
    count = block.shape[1] // length
    frames = block[:, : count * length].reshape(len(block), count, length)
    # Starting each frame at 0 makes a flat one exactly 0, and keeps a large offset from
    # drowning the variance in rounding.
    frames = frames - frames[..., :1]
    moments = frames @ _probes(length, rate, block.dtype)
    power = np.maximum(np.vecdot(frames, frames) / length - moments[..., 0] ** 2, 0)
    flat = power == 0
    mains = np.minimum(2 * (moments[..., 1:] ** 2).sum(axis=-1) / (power + flat), 1)
    return np.sqrt(np.sort(power)[:, count // 2]), flat.mean(axis=1), mains.mean(axis=1)


@lru_cache(maxsize=8)
def _probes(length: int, rate: float, dtype: np.dtype[np.floating]) -> Array:
    """Columns that give a frame's mean, and its sine and cosine parts at each mains frequency."""
    sampled_hz = [hz for hz in _MAINS_HZ if hz < rate / 2]
    phases = np.outer(sampled_hz, np.arange(length) * 2 * np.pi / rate).astype(dtype)
    waves = np.concatenate([np.sin(phases), np.cos(phases)])
    waves -= waves.mean(axis=1, keepdims=True)
    return (np.concatenate([np.ones((1, length), dtype), waves]) / length).T
