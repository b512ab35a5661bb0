"""One pass over every sample before the long work: is it readable, how good is it, what is it?"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from soundmind.data.dataset import Dataset, Item
from soundmind.data.fingerprints import Fingerprint, Fingerprinter
from soundmind.data.items import SKIP_HINT, unreadable
from soundmind.data.likeness import Describer, Likeness
from soundmind.data.quality import Quality, QualityMeter
from soundmind.errors import InputError, all_or_raise, attempting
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
