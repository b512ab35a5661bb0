"""A recording: what is known from its header, and its samples on demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from soundmind.errors import InputError
from soundmind.findings import Finding
from soundmind.storage import stamps

Array: TypeAlias = NDArray[Any]
Modality: TypeAlias = Literal["eeg", "sound"]


@dataclass(frozen=True)
class Annotation:
    """A marked stretch, or an event if it starts where it stops."""

    start_s: float
    stop_s: float
    text: str


@dataclass(frozen=True)
class Origin:
    options: str
    """Those of reading, which decide with the files' content what the samples are."""
    stamps: list[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Recording:
    """EEG in microvolts, or sound with full scale at 1, as `read` gives it.

    Opening one reads no more than it must. `blocks` streams the samples in bounded memory and
    `data` holds them all.

    Attributes
    ----------
    name : str
        What messages call it.
    modality : {"eeg", "sound"}
        What it holds.
    rate : float
        The sampling rate in Hz.
    channels : tuple of str
        The name of each row of `data`.
    n_samples : int
        Its length in samples.
    fetch : callable
        Yields samples `start` to `stop` of the whole file as (channels, samples) blocks.
    files : tuple of Path
        Every file that the samples depend on. A recording in memory has none.
    origin : Origin or None
        How and when the files were opened.
    format : str
        The kind of file that it came from, or "array".
    recorded : datetime or None
        When it began, if the file says.
    other_channels : tuple of str
        The names of an EEG file's channels that were left out as something else, such as ECG.
    gaps : tuple of (int, int)
        Sorted, disjoint sample ranges that are lost or marked bad. An empty range is a break.
    annotations : sequence of Annotation
        In order of time. If their text cannot be decoded, using them raises an InputError.
    trials : tuple of Annotation
        In a file of many trials, laid end to end with a break between: where each lies, and its
        event name or an empty text.
    trial_columns : mapping
        What else the file says of each trial, such as its subject.
    trial_start_s : float
        Where each trial starts, in seconds after its event.
    offset : int
        Where this span starts in its file, in samples.
    findings : tuple of Finding
        What reading put right or passed over. Each message goes on from the file's name.

    Methods
    -------
    blocks
        Read the samples a piece at a time.

    Examples
    --------
    >>> recording = soundmind.read("long.edf")
    >>> recording.rate, recording.duration_s, recording.data.shape
    (128.0, 60.0, (4, 7680))
    >>> sum(block.shape[1] for block in recording.blocks(0, 1000))
    1000
    """

    name: str
    modality: Modality
    rate: float
    channels: tuple[str, ...]
    n_samples: int
    fetch: Callable[[int, int], Iterator[Array]] = field(repr=False)
    files: tuple[Path, ...] = ()
    origin: Origin | None = field(default=None, repr=False)
    format: str = "array"
    recorded: datetime | None = None
    other_channels: tuple[str, ...] = field(default=(), repr=False)
    gaps: tuple[tuple[int, int], ...] = field(default=(), repr=False)
    annotations: Sequence[Annotation] = field(default=(), repr=False)
    trials: tuple[Annotation, ...] = field(default=(), repr=False)
    trial_columns: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    trial_start_s: float = 0.0
    offset: int = 0
    findings: tuple[Finding, ...] = field(default=(), repr=False)

    @classmethod
    def blank(cls, name: str) -> Self:
        """Stands in for the sound of an item that is text alone."""
        return cls(name, "sound", 16_000, ("",), 1, _nothing, format="text")

    @property
    def is_blank(self) -> bool:
        return self.fetch is _nothing

    @property
    def duration_s(self) -> float:
        """Its length in seconds."""
        return self.n_samples / self.rate

    @cached_property
    def data(self) -> Array:
        """All samples, as (channels, samples)."""
        blocks = self.blocks()
        first = next(blocks)
        if first.shape[1] == self.n_samples:
            return first
        # Each block is copied while it is in the processor's cache, and then given back.
        data, start = np.empty_like(first, shape=(len(first), self.n_samples)), 0
        for block in chain([first], blocks):
            data[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return data

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Array]:
        """Read the samples a piece at a time.

        Parameters
        ----------
        start : int
            The first sample.
        stop : int, optional
            The sample after the last, by default the end.

        Yields
        ------
        ndarray, shape (channels, samples)
            Consecutive blocks.
        """
        stop = self.n_samples if stop is None else stop
        return self.fetch(self.offset + start, self.offset + stop)

    def require_unchanged(self) -> None:
        """Its header was read on opening, and would misread the samples of a newer file."""
        if self.origin and self.origin.stamps != stamps(self.files):
            raise InputError(f"{self.name} has changed since it was opened. Read it again.")

    def stretches(self) -> list[tuple[int, int]]:
        """The sample ranges between the gaps. No window may leave its stretch."""
        starts = [0, *(stop for _, stop in self.gaps)]
        stops = [*(start for start, _ in self.gaps), self.n_samples]
        return [(start, stop) for start, stop in zip(starts, stops, strict=True) if stop > start]

    def span(self, start_s: float | None = None, stop_s: float | None = None) -> Self:
        """The part between two times, as a recording of its own without annotations."""
        start = 0 if start_s is None else round(start_s * self.rate)
        stop = self.n_samples if stop_s is None else round(stop_s * self.rate)
        # People round the end time up, so a little past the end means the end.
        if self.n_samples < stop <= self.n_samples + max(1, 0.05 * self.rate):
            stop = self.n_samples
        if not 0 <= start < stop <= self.n_samples:
            raise InputError(
                f"{self.name} lasts {self.duration_s:g} s, so it has no span from "
                f"{start / self.rate:g} to {stop / self.rate:g} s. Give start and stop in seconds."
            )
        gaps = tuple(
            (max(low, start) - start, min(high, stop) - start)
            for low, high in self.gaps
            if high > start and low < stop
        )
        return replace(
            self,
            n_samples=stop - start,
            offset=self.offset + start,
            gaps=gaps,
            annotations=(),
            trials=(),
            trial_columns={},
        )

    def pick(self, channels: Sequence[str]) -> Self:
        """The same recording with only these channels."""
        rows = channel_rows(self.name, self.channels, channels)

        def fetch(start: int, stop: int) -> Iterator[Array]:
            return (block[rows] for block in self.fetch(start, stop))

        return replace(self, channels=tuple(channels), fetch=fetch)

    def trial(self, number: int) -> Self:
        """One trial of a file of many, counted from 1."""
        if not 1 <= number <= len(self.trials):
            raise InputError(
                f"{self.name} holds {len(self.trials)} trials, so it has no trial {number}. "
                "Trials are counted from 1."
            )
        trial = self.trials[number - 1]
        return self.span(trial.start_s, trial.stop_s)


def channel_rows(name: str, channels: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where the `wanted` ones lie among the channels of the source called `name`."""
    if missing := [channel for channel in wanted if channel not in channels]:
        raise InputError(
            f"{name} has no channel {missing[0]}. Give --channels some of: {', '.join(channels)}."
        )
    return [channels.index(channel) for channel in wanted]


def _nothing(start: int, stop: int) -> Iterator[Array]:
    yield np.zeros((1, stop - start), np.float32)
