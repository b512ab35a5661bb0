"""One pass over every sample before the long work: is it readable, how good is it, what is it?"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np

from soundmind.data.dataset import Dataset, Item
from soundmind.data.discovery.items import SKIP_HINT, unreadable
from soundmind.data.screening.fingerprints import Fingerprint, Fingerprinter
from soundmind.data.screening.likeness import Likeness, LikenessMeter
from soundmind.data.screening.quality import Quality, QualityMeter
from soundmind.errors import InputError, all_or_raise
from soundmind.io.limits import BLOCK_VALUES
from soundmind.io.recent import holding
from soundmind.progress import in_parallel
from soundmind.recording import Array, Recording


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


def _attempts(dataset: Dataset, *, describes: bool) -> list[Profile | InputError]:
    if not dataset.has_signals:
        (blank,) = _profiles([dataset.items[0].recording], ())
        return [_with_digest_of(item.text or "", blank) for item in dataset.items]
    items_in_file = Counter(item.path for item in dataset.items)

    def attempt(batch: list[Item]) -> Sequence[Profile | InputError]:
        recordings = [item.recording for item in batch]
        is_alone = items_in_file[batch[0].path] == 1
        try:
            with holding(recordings[0].files):
                return _profiles(recordings, dataset.channels, describes=describes and is_alone)
        except InputError as error:
            return [attempt([item])[0] for item in batch] if len(batch) > 1 else [error]

    # A likeness is taken of one recording at a time.
    pooled = {path for path, count in items_in_file.items() if count == 1 and not describes}
    batches = list(_batches(dataset.items, pooled))
    results = chain.from_iterable(in_parallel(attempt, batches, "Checking recordings"))
    by_item = dict(zip(chain.from_iterable(batches), results, strict=True))
    return [by_item[item] for item in dataset.items]


def _batches(items: Sequence[Item], pooled: set[str]) -> Iterator[list[Item]]:
    """Short trials of one shape go together, since one by one they are many times slower.

    Batches come file by file, since some formats are parsed whole. The `pooled` files count as one.
    """
    by_file: dict[str | None, dict[object, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        own, file = item.recording, None if item.path in pooled else item.path
        by_file[file][own.rate, own.n_samples, own.gaps].append(item)
    for alike in chain.from_iterable(shapes.values() for shapes in by_file.values()):
        first = alike[0].recording
        size = max(1, BLOCK_VALUES // (first.n_samples * len(first.channels)))
        yield from (alike[at : at + size] for at in range(0, len(alike), size))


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


def measure_likeness(recordings: Sequence[Recording], channels: Sequence[str]) -> Likeness:
    """The likeness of one file, from its items in order. It reads no more than it needs."""
    likeness_meter = LikenessMeter(recordings[0].modality, recordings[0].rate)
    for recording in recordings:
        for start, stop in recording.stretches():
            if length := min(stop - start, likeness_meter.samples_wanted):
                likeness_meter.begin()
                for block in screened_blocks(recording, channels, start, start + length):
                    likeness_meter.add(block)
    return likeness_meter.result()


def _with_digest_of(text: str, blank: Profile) -> Profile:
    digest = len(text), zlib.crc32(text.encode())
    return replace(blank, fingerprint=replace(blank.fingerprint, digest=digest))


def _profiles(
    recordings: Sequence[Recording], channels: Sequence[str], *, describes: bool = False
) -> list[Profile]:
    """Of recordings that have one rate, length and set of gaps. `describes` is for a single one."""
    count, first = len(recordings), recordings[0]
    meter = QualityMeter(count, max(len(channels), 1), first.rate, finds_spikes=bool(channels))
    fingerprinter = Fingerprinter(count, first.modality, first.rate)
    likeness_meter = LikenessMeter(first.modality, first.rate)
    for start, stop in first.stretches():
        fingerprinter.begin(start)
        likeness_meter.begin()
        for block in _stacked_blocks(recordings, channels, start, stop):
            meter.add(block)
            fingerprinter.add(block)
            if describes:
                likeness_meter.add(block[0])
    likeness = likeness_meter.result() if describes else None
    return [
        Profile(quality, tuple(compress(channels, quality.live)), fingerprint, likeness)
        for quality, fingerprint in zip(meter.results(), fingerprinter.results(), strict=True)
    ]


def _stacked_blocks(
    recordings: Sequence[Recording], channels: Sequence[str], start: int, stop: int
) -> Iterator[Array]:
    """(items, channels, samples): one recording a block at a time, or several short ones whole."""
    each = (screened_blocks(recording, channels, start, stop) for recording in recordings)
    if len(recordings) == 1:
        yield from (block[None] for block in next(each))
    else:
        yield np.array([np.concatenate(list(blocks), axis=1) for blocks in each])
