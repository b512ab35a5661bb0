"""Annotations, trials and gaps, from the ways in which files mark them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np

from soundmind.errors import InputError
from soundmind.io.refusals import Refusal
from soundmind.io.tables.delimited import decoding
from soundmind.recording import Annotation, Array, Recording

LABEL_NAME = re.compile(
    r"y|(class|labels?|target|condition|state|stage|emotion|category|eye_?detection)"
    r"([\s_.-]?(label|name|id))?",
    re.I,
)
MARKER_NAME = re.compile(
    r"(eeg\.)?(markers?|events?|triggers?|trig|stim|stimulus|status|elements)"
    r"([\s_.-]?(\d+|channel|value|value ?int|hardware|code|id))?",
    re.I,
)
# "Bad" alone or as MNE writes it (BAD_blink), or BrainVision's "Bad Interval"; not "badminton".
# MNE exports its annotations to BrainVision as comments.
_BAD = re.compile(r"(comment/)?bad(?![a-z])", re.I)
_BREAK = re.compile(r"(comment/)?(boundary|edge(?![a-z])|new segment)", re.I)
_BIOSEMI_RESUMED = 1 << 16
_IDLE_SHARE = 0.75


@dataclass(frozen=True)
class Undecoded(Sequence[Annotation]):
    """Stands in for annotations whose text cannot be read, so that only their use is refused."""

    refusal: str

    def __getitem__(self, index: object) -> NoReturn:
        raise InputError(self.refusal)

    def __len__(self) -> NoReturn:
        raise InputError(self.refusal)


def decoded(marks: Iterable[Annotation], encoding: str | None) -> Sequence[Annotation]:
    """Annotations whose bytes were read as Latin-1, which loses none, with their real text."""

    def text_of(raw: str, codec: str) -> str:
        # The user's encoding may be meant for a table, and as UTF-16 it would garble plain codes.
        return (raw if raw.isascii() else raw.encode("latin-1").decode(codec)).strip()

    try:
        with decoding(encoding) as codec:
            return [replace(mark, text=text_of(mark.text, codec)) for mark in marks]
    except Refusal as refusal:
        return Undecoded(f"has an annotation that {refusal}")


def mark_text(value: object) -> str:
    """A recording's code or label: 3, not 3.0; nothing for a missing one.

    Model files store these texts as classes and event codes, so their digits must not change.
    """
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.15g}"
    return str(value).strip()


def runs(values: Array) -> Iterable[tuple[int, int]]:
    """The ranges over which `values` stays the same."""
    changed = values[1:] != values[:-1]
    if values.dtype.kind == "f":
        changed &= ~(np.isnan(values[1:]) & np.isnan(values[:-1]))
    edges = (np.flatnonzero(changed) + 1).tolist()
    return zip([0, *edges], [*edges, len(values)], strict=True)


def label_stretches(labels: Array, rate: float) -> list[Annotation]:
    """One annotation for each run of a label that is given sample by sample."""
    return [
        Annotation(start / rate, stop / rate, text)
        for start, stop in runs(labels)
        if (text := mark_text(labels[start]))
    ]


def marker_events(blocks: Iterable[Array], rate: float) -> list[Annotation]:
    """An event wherever a marker channel, given in consecutive blocks, takes a new code but 0."""
    return [
        Annotation(sample / rate, sample / rate, text)
        for sample, code in _steps(blocks)
        if (text := mark_text(code)) not in ("", "0")
    ]


def biosemi_events(
    blocks: Iterable[Array], n_samples: int, rate: float
) -> tuple[list[Annotation], list[int]]:
    """The events in BioSemi's Status channel, and the samples that follow a pause.

    Its lowest 16 bits are trigger lines, usually two ports of eight, and a line with nothing
    plugged in stays high. The next bit rises when saving resumes, and the rest are the amplifier's
    state (biosemi.com/faq/trigger_signals.htm).
    """
    steps = list(_steps(block & 0x1FFFF for block in blocks))
    if not steps:
        return [], []
    starts, status = np.array(steps).T
    resumed = starts[1:][np.diff(status & _BIOSEMI_RESUMED) > 0]
    lengths = np.diff(starts, append=n_samples)
    codes = _without_idle(status & 0xFF, lengths) | _without_idle(status & 0xFF00, lengths)
    events = _trigger_events(zip(starts.tolist(), codes.tolist(), strict=True), rate)
    return events, resumed.tolist()


def _without_idle(codes: Array, lengths: Array) -> Array:
    """One port's codes, with 0 for the level that it holds for most of the time and returns to."""
    held = np.bincount(codes, lengths)
    idle = int(held.argmax())
    visits = Counter(int(codes[start]) for start, _ in runs(codes))
    if held[idle] < _IDLE_SHARE * held.sum() or visits[idle] <= 2 * visits[0]:
        return codes
    return np.where(codes & idle == idle, codes ^ idle, codes)


def _trigger_events(steps: Iterable[tuple[int, int]], rate: float) -> list[Annotation]:
    """An event for each new code on two ports, without what the other port still holds."""
    events, previous = [], 0
    for (sample, code), (next_sample, next_code) in pairwise([*steps, (-1, 0)]):
        # The lines of a port do not all switch within the same sample.
        if next_sample == sample + 1 and code and code in (code & next_code, code & previous):
            continue
        new = sum(code & port for port in (0xFF, 0xFF00) if (code ^ previous) & port)
        if new:
            events.append(Annotation(sample / rate, sample / rate, str(new)))
        previous = code
    return events


def _steps(blocks: Iterable[Array]) -> Iterator[tuple[int, Any]]:
    """Each sample at which a channel takes a new value, and that value."""
    offset, previous = 0, ""
    for codes in blocks:
        starts = [start for start, _ in runs(codes)]
        # What changes at most samples is an analogue input, and would give millions of events.
        for start in starts if len(starts) <= max(32, len(codes) // 2) else ():
            if (text := mark_text(codes[start])) != previous:
                yield offset + start, codes[start]
            previous = text
        offset += len(codes)


def end_to_end(texts: Iterable[str], length: int, rate: float) -> tuple[Annotation, ...]:
    """Trials of `length` samples each, one after the other."""
    return tuple(
        Annotation(index * length / rate, (index + 1) * length / rate, text)
        for index, text in enumerate(texts)
    )


def relabelled(recording: Recording, labels: Iterable[object]) -> Recording:
    """A recording of trials, with these labels for them."""
    pairs = zip(recording.trials, labels, strict=True)
    return replace(recording, trials=tuple(replace(t, text=mark_text(label)) for t, label in pairs))


def breaks_at(samples: Iterable[int]) -> tuple[tuple[int, int], ...]:
    """Gaps of no length, before each of these samples."""
    return tuple((sample, sample) for sample in samples)


def with_marked_gaps(recording: Recording, marks: Iterable[Annotation]) -> Recording:
    """The recording with the further gaps that a file beside it marks."""
    gaps = [*recording.gaps, *annotated_gaps(marks, recording.rate)]
    return replace(recording, gaps=merge_gaps(gaps, recording.n_samples))


def annotated_gaps(annotations: Iterable[Annotation], rate: float) -> Iterable[tuple[int, int]]:
    """The stretches marked as bad, and a break wherever two pieces were joined."""
    for annotation in annotations:
        start = round(annotation.start_s * rate)
        if _BAD.match(annotation.text):
            yield start, round(annotation.stop_s * rate)
        elif _BREAK.match(annotation.text):
            # EEGLAB gives a boundary the length of what was cut out, which is no longer there.
            yield start, start


def merge_gaps(gaps: Iterable[tuple[int, int]], n_samples: int) -> tuple[tuple[int, int], ...]:
    """The same gaps inside the recording, sorted and disjoint."""
    merged: list[tuple[int, int]] = []
    for start, stop in sorted(gaps):
        if stop <= 0 or start >= n_samples or stop < start:
            continue
        if merged and start <= merged[-1][1]:
            start, earlier_stop = merged.pop()
            stop = max(stop, earlier_stop)
        merged.append((max(start, 0), min(stop, n_samples)))
    return tuple(merged)
