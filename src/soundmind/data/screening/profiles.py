"""One pass over every sample before the long work: is it readable, how good is it, what is it?"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np

from soundmind.data.dataset import Dataset, Item
from soundmind.data.discovery.items import SKIP_HINT, unreadable
from soundmind.data.screening.fingerprints import Fingerprint, Fingerprinter
from soundmind.data.screening.likeness import Describer, Likeness
from soundmind.errors import InputError, all_or_raise, attempting
from soundmind.io.recent import holding
from soundmind.progress import in_parallel
from soundmind.recording import Array, Recording

MAINS_HZ = (50, 60)
FRAME_S = 1.0
FLAT_SHARE = 0.5
"""A channel that stands still for this share of the time is dead."""
FAINT_RATIO = 0.01
"""So is one with this fraction of the median channel's amplitude."""
# Rounding repeats a peak's value now and then, which in a tiny clip would be a large share.
_MOST_CHANCE_REPEATS = 4
SPIKE_RATIO = 500
"""No brain or blink moves this many times further from one sample to the next than is usual."""
_SPIKE_S, _USUAL_STEPS = 0.1, 128


@dataclass(frozen=True, eq=False)
class Quality:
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

    @cached_property
    def live(self) -> Array:
        faint = self.amplitude <= FAINT_RATIO * np.median(self.amplitude)
        return ~faint & (self.flat_share < FLAT_SHARE)


class QualityMeter:
    def __init__(self, n_channels: int, rate: float, *, finds_spikes: bool = False) -> None:
        self._rate, self._finds_spikes = rate, finds_spikes
        self._spikes, self._spike_height = np.zeros(n_channels, int), np.zeros(n_channels)
        self._n_samples = 0
        self._peak = np.zeros(n_channels)
        self._sums = np.zeros((4, n_channels))

    def add(self, block: Array) -> None:
        """Take in (channels, samples)."""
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
        limits = SPIKE_RATIO * steps[:, 3 * steps.shape[1] // 4]
        for channel in np.flatnonzero((swings > limits) & (limits > 0)):
            jumps = np.abs(np.diff(block[channel]))
            if len(places := np.flatnonzero(jumps > limits[channel])):
                self._spikes[channel] += 1 + (np.diff(places) > _SPIKE_S * self._rate).sum()
                self._spike_height[channel] = max(self._spike_height[channel], jumps.max())

    def result(self) -> Quality:
        amplitude, flat, railed, mains = self._sums / max(self._n_samples, 1)
        return Quality(amplitude, self._peak, flat, railed, mains, self._spikes, self._spike_height)


def _held_share(block: Array, high: Array, low: Array) -> Array:
    # Every signal touches its extremes, but only a clipped one stays there.
    at_rail = (block == high[:, None]) | (block == low[:, None])
    held = at_rail[:, 1:] & at_rail[:, :-1]
    counts = np.bincount(np.flatnonzero(held) // held.shape[1], minlength=len(held))
    return counts * (counts > _MOST_CHANCE_REPEATS) / block.shape[1]


def _frame_measures(block: Array, rate: float) -> tuple[Array, Array, Array]:
    """The median deviation, the share of flat frames and the mains' mean share of the power."""
    length = min(max(round(FRAME_S * rate), 2), block.shape[1])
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
    sampled_hz = [hz for hz in MAINS_HZ if hz < rate / 2]
    phases = np.outer(sampled_hz, np.arange(length) * 2 * np.pi / rate).astype(dtype)
    waves = np.concatenate([np.sin(phases), np.cos(phases)])
    waves -= waves.mean(axis=1, keepdims=True)
    return (np.concatenate([np.ones((1, length), dtype), waves]) / length).T


@dataclass(frozen=True, eq=False)
class Profile:
    """What screening keeps of one item."""

    quality: Quality
    """For each of the data set's EEG channels, or for sound mixed down to one."""
    live_channels: tuple[str, ...]
    """The EEG channels that carry a signal. Empty for sound."""
    fingerprint: Fingerprint
    likeness: Likeness | None = None
    """If it was asked for, and the item is the only one of its file."""


def short_digest(profile: Profile) -> str:
    """Enough to recognise an item's samples again, and too little to tell anything about them."""
    return "{:x}-{:x}".format(*profile.fingerprint.digest)


def screen(dataset: Dataset) -> tuple[Profile, ...]:
    """Profile every item, in bounded memory. One InputError lists all that cannot be decoded."""
    return tuple(all_or_raise(_attempts(dataset, describes=False)))


def screen_readable(
    dataset: Dataset, *, describes: bool = False
) -> tuple[Dataset, tuple[Profile, ...]]:
    """As `screen`, but with `skip_unreadable` the files that fail leave the data set.

    `describes` takes the files' likenesses in the same pass, which saves decoding them again.
    """
    attempts = dict(zip(dataset.items, _attempts(dataset, describes=describes), strict=True))
    causes = {item.path: str(a) for item, a in attempts.items() if isinstance(a, InputError)}
    kept = tuple(item for item in dataset.items if item.path not in causes)
    if causes and kept and dataset.skip_unreadable:
        dataset = replace(dataset, items=kept, findings=(*dataset.findings, *unreadable(causes)))
    try:
        return dataset, tuple(all_or_raise(attempts[item] for item in dataset.items))
    except InputError as error:
        raise InputError(f"{error}\n{SKIP_HINT}" if kept else str(error)) from None


def _attempts(dataset: Dataset, *, describes: bool) -> tuple[Profile | InputError, ...]:
    if not dataset.has_signals:
        blank = _profile(dataset.items[0].recording, ())
        return tuple(_with_digest_of(item.text or "", blank) for item in dataset.items)

    @attempting
    def profile(item: Item) -> Profile:
        with holding(item.recording.files):
            is_alone = len(by_file[item.path]) == 1
            return _profile(item.recording, dataset.channels, describes=describes and is_alone)

    # File by file, since some formats are parsed whole and a table may list trials in any order.
    by_file = defaultdict(list)
    for item in dataset.items:
        by_file[item.path].append(item)
    items = list(chain.from_iterable(by_file.values()))
    profiles = in_parallel(profile, items, "Checking recordings")
    return tuple(map(dict(zip(items, profiles, strict=True)).__getitem__, dataset.items))


def screened_blocks(
    recording: Recording, channels: Sequence[str], start: int, stop: int
) -> Iterator[Array]:
    """Blocks of the named EEG channels in that order, or of sound mixed down to one channel."""
    rows = [recording.channels.index(name) for name in channels]
    as_stored = max(len(rows), 1) == len(recording.channels) and rows == sorted(rows)
    for block in recording.blocks(start, stop):
        if as_stored:
            yield block
        else:
            yield block[rows] if rows else sum(block[1:], block[:1]) / len(block)


def describe(recordings: Sequence[Recording], channels: Sequence[str]) -> Likeness:
    """The likeness of one file, from its items in order. It reads no more than it needs."""
    describer = Describer(recordings[0].modality, recordings[0].rate)
    for recording in recordings:
        for start, stop in recording.stretches():
            if length := min(stop - start, describer.samples_wanted):
                describer.begin()
                for block in screened_blocks(recording, channels, start, start + length):
                    describer.add(block)
    return describer.result()


def _with_digest_of(text: str, blank: Profile) -> Profile:
    digest = len(text), zlib.crc32(text.encode())
    return replace(blank, fingerprint=replace(blank.fingerprint, digest=digest))


def _profile(recording: Recording, channels: Sequence[str], *, describes: bool = False) -> Profile:
    meter = QualityMeter(max(len(channels), 1), recording.rate, finds_spikes=bool(channels))
    fingerprinter = Fingerprinter(recording.modality, recording.rate)
    describer = Describer(recording.modality, recording.rate)
    for start, stop in recording.stretches():
        fingerprinter.begin(start)
        describer.begin()
        for block in screened_blocks(recording, channels, start, stop):
            meter.add(block)
            fingerprinter.add(block)
            if describes:
                describer.add(block)
    quality = meter.result()
    live = tuple(name for name, is_live in zip(channels, quality.live, strict=False) if is_live)
    return Profile(quality, live, fingerprinter.result(), describer.result() if describes else None)
