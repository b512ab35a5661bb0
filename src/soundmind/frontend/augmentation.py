"""Degraded copies of a sound data set's windows: some to train on, and others to test on.

A copy is made of one window, and of noise that is synthetic or the user's own. It is extracted
and cached as any recording is, and is tied to its window's row, so it goes wherever that goes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator

from soundmind.data.dataset import Item
from soundmind.data.discovery.files import files_in
from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import NARROWED, WHOLE, read_rows
from soundmind.io import TEXT_SUFFIXES, is_recording, read
from soundmind.jobs.checkpoints import digest_of
from soundmind.recording import Array, Origin, Recording
from soundmind.rows import rows_by
from soundmind.signal.degradation import (
    degrade,
    excerpt,
    in_a_room,
    in_noise,
    is_narrowed,
    over_a_phone,
)
from soundmind.signal.noises import unit_rms
from soundmind.signal.resampling import resample
from soundmind.storage import file_digest

CONDITIONS = ("noise", "room", "phone")
_TRAINED = "training"
# Enough to show a fall of ten points. Each costs three more passes through the encoders.
_MOST_TESTED = 150
_MOST_COPIES_OF_A_WINDOW = 2
_TRAINED_SHARE = 2 / 3
_SHORTEST_BACKGROUND_S = 1
_BANK_SIZE = 64


@dataclass(frozen=True)
class Backgrounds:
    """The user's own noise. The last third of each file is kept for testing."""

    recordings: tuple[Recording, ...]

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        place = Path(folder).expanduser()
        paths = files_in(place).values() if place.is_dir() else filter(Path.is_file, [place])
        wanted = (path for path in paths if path.suffix.lower() not in TEXT_SUFFIXES)
        sounds = (
            each for each in map(read, filter(is_recording, wanted)) if each.modality == "sound"
        )
        if recordings := tuple(
            each for each in sounds if each.duration_s >= _SHORTEST_BACKGROUND_S
        ):
            return cls(recordings)
        problem = "holds no sound of a second or more" if place.exists() else "does not exist"
        raise InputError(
            f"--background {folder} {problem}. Give a folder of recordings in which nothing of "
            "interest happens."
        )

    @cached_property
    def digest(self) -> str:
        return digest_of([file_digest(path) for each in self.recordings for path in each.files])

    def draw(self, samples: int, rate: float, rng: Generator, *, tested: bool = False) -> Array:
        """So many samples at that rate, from a random place in a random file."""
        recording = self.recordings[rng.integers(len(self.recordings))]
        border = int(_TRAINED_SHARE * recording.n_samples)
        first, last = (border, recording.n_samples) if tested else (0, border)
        length = min(int((samples / rate + 0.01) * recording.rate), last - first)
        start = int(rng.integers(first, last - length + 1))
        sound = _mono(recording, start, start + length, rate)
        if not np.isfinite(sound).all():
            raise InputError(f"The background {recording.name} has samples that are no numbers.")
        return excerpt(sound, samples, rng)

    def bank(self, samples: int, rate: float) -> Array:
        """(noises, 1, samples) of unit power, for a network to mix in as it trains."""
        rng = np.random.default_rng(0)
        noises = (self.draw(samples, rate, rng) for _ in range(_BANK_SIZE))
        return np.stack([unit_rms(noise - noise.mean()) for noise in noises])[:, None]


@dataclass(frozen=True, eq=False)
class Copy:
    """A `Source` that gives one window."""

    kind: str
    """One of `windows.TRAINING` or of `CONDITIONS`."""
    item: int
    start_s: float
    """Where its window starts in that item."""
    recording: Recording
    text: str | None
    face: None = None


@dataclass(frozen=True)
class Augmentation:
    copies: int
    """The most to train on. How noise moves an embedding is learnt as well from a few hundred."""
    tests: bool = True
    backgrounds: Backgrounds | None = None

    def make(
        self, items: Sequence[Item], front_end: FrontEnd, tested: Array, strata: Array, seed: int
    ) -> list[Copy]:
        """The copies to train on, and those of the `tested` items, which are of these `strata`."""
        self._refuse_shared_files(items)
        copies = []
        counts = np.array([_window_count(item.recording, front_end) for item in items])
        digest = cache(file_digest)

        def add(kind: str, item: int, window: int, number: int, turn: int = 0) -> None:
            span, start_s = _window(items[item].recording, front_end, window)
            rate = min(span.rate, front_end.rate)
            own_seed = seed, (_TRAINED, *CONDITIONS).index(kind), number
            degraded = _Degraded(span, rate, kind, turn, own_seed, self.backgrounds)
            text = items[item].text
            if kind == _TRAINED:
                kind, text = NARROWED if is_narrowed(turn) else WHOLE, ""
            copies.append(Copy(kind, item, start_s, degraded.recording(front_end, digest), text))

        # No label decides what is trained on, so a test fold's labels cannot.
        chosen = _in_turns(np.arange(len(items)), np.zeros(len(items)), counts, self.copies, seed)
        for number in range(min(self.copies, _MOST_COPIES_OF_A_WINDOW * len(chosen))):
            lap, turn = divmod(number, len(chosen))
            # A window's second copy is degraded in another way than its first.
            add(_TRAINED, *chosen[turn], number, turn + 2 * lap)
        most = _MOST_TESTED if self.tests else 0
        for number, place in enumerate(_in_turns(tested, strata, counts, most, seed)):
            for kind in CONDITIONS:
                add(kind, *place, number)
        return copies

    def _refuse_shared_files(self, items: Sequence[Item]) -> None:
        recordings = self.backgrounds.recordings if self.backgrounds else ()
        noises = [path for each in recordings for path in each.files]
        sizes, digest = {path.stat().st_size for path in noises}, cache(file_digest)
        digests = set(map(digest, noises))
        for item in items if noises else ():
            alike = (path for path in item.recording.files if path.stat().st_size in sizes)
            if not digests.isdisjoint(map(digest, alike)):
                raise InputError(
                    f"{item.path} is in the data and in --background, so it would be heard in "
                    "training and then tested. Move the backgrounds out of the data."
                )


def pair_rows(copies: Sequence[Copy], owners: Array, starts_s: Array) -> dict[str, Array]:
    """`Windows.copies`. The rows' `owners` number the items first, and then the copies."""
    if not copies:
        return {}
    rows, pairs = rows_by(owners), defaultdict(list)
    for copy, own in zip(copies, rows[-len(copies) :], strict=True):
        originals = rows[copy.item]
        nearest = originals[np.abs(read_rows(starts_s, originals) - copy.start_s).argmin()]
        pairs[copy.kind].append((nearest, own[0]))
    return {kind: np.array(each) for kind, each in pairs.items()}


@dataclass(frozen=True)
class _Degraded:
    span: Recording
    rate: float
    kind: str
    turn: int
    seed: tuple[int, ...]
    backgrounds: Backgrounds | None

    def recording(self, front_end: FrontEnd, digest: Callable[[Path], bytes]) -> Recording:
        """With an origin that stands for its samples, so a cached one need not be made again."""
        span, origin = self.span, None
        if span.origin:
            place = (span.origin.options, span.rate, span.channels, span.offset, span.n_samples)
            noise = self.backgrounds and self.backgrounds.digest
            how = (self.kind, self.turn, self.seed, noise)
            origin = Origin(digest_of(list(map(digest, span.files)), place, how), [])
        samples = max(round(span.duration_s * self.rate), 1)
        return Recording(span.name, "sound", self.rate, ("",), samples, self.fetch, origin=origin)

    def fetch(self, start: int, stop: int) -> Iterator[Array]:
        self.span.require_unchanged()
        rate, rng = self.rate, np.random.default_rng(self.seed)
        sound = _mono(self.span, 0, self.span.n_samples, rate)
        sound = np.pad(sound - sound.mean(), (0, max(stop - len(sound), 0)))
        if self.kind == _TRAINED:
            # A few files would not stand for all noise, so half of it stays synthetic.
            own = self.backgrounds if rng.random() < 0.5 else None
            noise = own.draw(len(sound), rate, rng) if own else None
            sound = degrade(sound, rate, rng, turn=self.turn, noise=noise)
        elif self.kind == "noise":
            own = self.backgrounds
            noise = own.draw(len(sound), rate, rng, tested=True) if own else None
            sound = in_noise(sound, rate, rng, noise)
        elif self.kind == "room":
            sound = in_a_room(sound, rate, rng)
        else:
            sound = over_a_phone(sound, rate)
        yield sound[None, start:stop].astype(np.float32)


def _in_turns(
    items: Array, strata: Array, counts: Array, most: int, seed: int
) -> list[tuple[int, int]]:
    """At most so many (item, window), at random. The strata take turns, and so do their items."""
    rng, chosen = np.random.default_rng(seed), list[tuple[int, int, int]]()
    for rows in rows_by(strata) if len(items) and most else ():
        own = rng.permutation(items[rows])[:most]
        laps = [rng.permutation(counts[item])[:most].tolist() for item in own]
        places = sorted((lap, n) for n, each in enumerate(laps) for lap in range(len(each)))
        chosen += [(turn, int(own[n]), laps[n][lap]) for turn, (lap, n) in enumerate(places[:most])]
    return [(item, window) for _, item, window in sorted(chosen)[:most]]


def _longest_stretch(recording: Recording) -> tuple[int, int]:
    return max(recording.stretches(), key=lambda edges: edges[1] - edges[0], default=(0, 0))


def _window_count(recording: Recording, front_end: FrontEnd) -> int:
    start, stop = _longest_stretch(recording)
    spare = (stop - start) / recording.rate * front_end.rate - front_end.window_samples
    return 1 + int(max(spare, 0) // front_end.hop_samples) if stop > start else 0


def _window(recording: Recording, front_end: FrontEnd, number: int) -> tuple[Recording, float]:
    start_s, stop_s = (edge / recording.rate for edge in _longest_stretch(recording))
    start_s += number * front_end.hop_samples / front_end.rate
    stop_s = min(start_s + front_end.window_samples / front_end.rate, stop_s)
    return recording.span(start_s, stop_s), start_s


def _mono(recording: Recording, start: int, stop: int, rate: float) -> Array:
    sound = np.concatenate([block.mean(axis=0) for block in recording.blocks(start, stop)])
    return sound if rate == recording.rate else resample(sound, recording.rate, rate)
