"""Repairs EEG as it streams: removes spikes, and interpolates dead, railed and missing channels."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from soundmind.recording import Array
from soundmind.signal.electrodes import position

_FRAME_S, _FRAME_PROBES = 0.25, 16
# Times the spread of the frame before, which makes it some 200 standard deviations.
_SPIKE_RATIO = 100
_WINDOW_PROBES = 48
_HELD_SHARE, _FAINT_RATIO = 0.2, 0.01
_LEAST_LIVE_SHARE = 0.25
# More than the resampler holds back, in samples at the lower of its two rates.
_LAG_SAMPLES = 256
# From Cz to the ring through Fpz and T7, where `position` has radius 0.8, is about 81 degrees.
_RADIANS_PER_RADIUS = np.radians(81) / 0.8
_OWN_SHARE = 0.7


class Watch:
    """Sees a stretch at its source's rate, at which spikes are short and rails are level.

    What it finds does not depend on how the stretch is cut into blocks, or on the unit. Blocks may
    hold several stretches, with so many `channels` each.
    """

    def __init__(self, channels: int, rate: float, window_rate: float, window_s: float) -> None:
        self._channels, self._step = channels, rate / window_rate
        self._frame = max(round(_FRAME_S * rate), _FRAME_PROBES)
        self._memory = round(window_s * rate + _LAG_SAMPLES * max(self._step, 1)) + 2 * self._frame
        self._recent: Array = np.empty((channels, 0))
        self._first = self._given = 0

    def push(self, block: Array, *, last: bool, despike: bool) -> Array:
        """Take (channels, samples), and give them without spikes. The first frame is held back."""
        kept = self._recent[:, -self._memory :]
        self._first += self._recent.shape[1] - kept.shape[1]
        self._recent = np.hstack([kept, block]) if kept.size else block
        received = self._first + self._recent.shape[1]
        if received == self._given or (received < self._frame and not last):
            return block[:, :0]
        start, self._given = self._given, received
        fresh = self._recent[:, start - self._first :]
        return self._despiked(fresh, start) if despike else fresh

    def _despiked(self, fresh: Array, start: int) -> Array:
        """Each frame is judged by the one before it, so that a live stream need not wait."""
        frames = np.arange(start // self._frame, (self._given - 1) // self._frame + 1)
        offsets = _scattered(_FRAME_PROBES, min(self._frame, self._given))
        places = np.maximum(frames - 1, 0)[:, None] * self._frame + offsets - self._first
        probes = np.sort(self._recent[:, places], axis=-1)
        level, spread = probes[..., _FRAME_PROBES // 2], probes[..., -3] - probes[..., 2]
        reach = np.where(spread > 0, _SPIKE_RATIO * spread, np.inf)
        # Most blocks lie within the narrowest of their limits.
        top, bottom = (level + reach).min(axis=1), (level - reach).max(axis=1)
        suspects = np.flatnonzero((fresh.max(axis=1) > top) | (fresh.min(axis=1) < bottom))
        if not len(suspects):
            return fresh
        fresh, frame_of = fresh.copy(), np.arange(start, self._given) // self._frame - frames[0]
        for row in suspects:
            usual = level[row, frame_of]
            np.copyto(fresh[row], usual, where=np.abs(fresh[row] - usual) > reach[row, frame_of])
        return fresh

    def broken(self, starts: Array, length: int) -> Array:
        """(windows, channels): those to interpolate. None are, where too few others are live.

        `starts` and `length` count samples at the windows' rate. Each start has a window for each
        stretch.
        """
        offsets = _scattered(_WINDOW_PROBES, max(int(length * self._step) - 1, 1))
        places = (starts * self._step).astype(int)[:, None] + offsets - self._first
        values, following = (self._recent.take(places + k, axis=1, mode="clip") for k in (0, 1))
        top, bottom = values.max(axis=-1, keepdims=True), values.min(axis=-1, keepdims=True)
        # Every signal touches its extremes, but only a dead or railed one stays there.
        held = ((values == following) & ((values == top) | (values == bottom))).mean(axis=-1)
        held, swings = (x.T.reshape(-1, self._channels) for x in (held, (top - bottom)[..., 0]))
        faint = swings <= _FAINT_RATIO * np.sort(swings)[:, (self._channels - 1) // 2, None]
        broken = (held > _HELD_SHARE) | faint
        return broken & ((~broken).mean(axis=1, keepdims=True) >= _LEAST_LIVE_SHARE)


@lru_cache(maxsize=64)
def _scattered(count: int, length: int) -> Array:
    """Places below `length`, by the golden ratio, so that no rhythm is in step with them."""
    return (np.arange(count) * (5**0.5 - 1) / 2 % 1 * length).astype(int)


def interpolate(windows: Array, broken: Array, channels: tuple[str, ...]) -> None:
    """Fill in the `broken` (windows, channels) of (windows, channels, samples), in place.

    A weighted mean of other channels has no activity of its own, which no real electrode lacks
    and which misleads every measure of coupling. So it is lent that of its nearest live neighbour,
    played backwards, which keeps the spectrum and correlates with nothing.
    """
    for row in np.flatnonzero(broken.any(axis=1)):
        lost = np.flatnonzero(broken[row])
        expected, own = _weights(channels, tuple(lost.tolist())) @ windows[row]
        own = own[:, ::-1] - own.mean(axis=1, keepdims=True)
        for number, channel in enumerate(lost):
            # Two channels may borrow from the same neighbour.
            lent = np.roll(own[number], number * own.shape[1] // len(lost))
            windows[row, channel] = expected[number] + _OWN_SHARE * lent


@lru_cache(maxsize=256)
def _weights(channels: tuple[str, ...], lost: tuple[int, ...]) -> Array:
    """(2, lost, channels): for each lost channel's estimate, and for its neighbour's own part."""
    likeness = np.exp(-distances(channels))
    live = [row for row in range(len(channels)) if row not in lost]
    weights = np.zeros((2, len(lost), len(channels)))
    weights[0][:, live] = _kriging(likeness, live, lost)
    for number, channel in enumerate(lost if live[1:] else ()):
        nearest = live[likeness[channel, live].argmax()]
        others = [row for row in live if row != nearest]
        weights[1, number, nearest] = 1
        weights[1, number, others] = -_kriging(likeness, others, [nearest])[0]
    return weights


def _kriging(likeness: Array, known: Sequence[int], wanted: Sequence[int]) -> Array:
    """(wanted, known) weights that add up to 1, so that the reference does not matter."""
    system = np.pad(likeness[np.ix_(known, known)], (0, 1), constant_values=1)
    system += np.diag([*[1e-3] * len(known), -1])
    sides = np.vstack([likeness[np.ix_(known, wanted)], np.ones(len(wanted))])
    return np.linalg.solve(system, sides)[:-1].T


def are_placed(channels: Sequence[str]) -> Array:
    """Which have a standard position. In BioSemi's bundles, C3 and F7 are not 10-20 places."""
    return np.array([bool(position(name)) and "B1" not in channels for name in channels])


@lru_cache(maxsize=8)
def distances(channels: tuple[str, ...]) -> Array:
    """Between electrodes on a head of radius 1. One with no position is far from all others."""
    x, y = np.array([position(name) or (0, 0) for name in channels]).T
    tilt, turn = np.hypot(x, y) * _RADIANS_PER_RADIUS, np.arctan2(y, x)
    points = np.column_stack(
        [np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)]
    )
    placed = are_placed(channels)
    apart = np.where(placed & placed[:, None], np.sqrt((2 - 2 * points @ points.T).clip(0)), np.inf)
    np.fill_diagonal(apart, 0)
    return apart


def can_do_without(channels: Sequence[str], missing: Sequence[str]) -> bool:
    """Whether another headset's recording may lack these: two, or a quarter, and under half."""
    few = len(missing) <= max(2, len(channels) // 4) and 2 * len(missing) < len(channels)
    return few and bool(are_placed(channels)[np.isin(channels, missing)].all())
