"""Annotations, trials and gaps, from the ways in which files mark them."""

import re
from collections.abc import Iterable

import numpy as np

from soundmind.recording import Annotation, Array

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
_BAD = re.compile(r"bad(?![a-z])", re.I)
_BREAK = re.compile(r"boundary|edge(?![a-z])|new segment", re.I)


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
    events = []
    offset, previous = 0, ""
    for codes in blocks:
        starts = [start for start, _ in runs(codes)]
        # What changes at most samples is an analogue input, and would give millions of events.
        for start in starts if len(starts) <= max(32, len(codes) // 2) else ():
            text = mark_text(codes[start])
            if text not in ("", "0", previous):
                events.append(Annotation((offset + start) / rate, (offset + start) / rate, text))
            previous = text
        offset += len(codes)
    return events


def end_to_end(texts: Iterable[str], length: int, rate: float) -> tuple[Annotation, ...]:
    """Trials of `length` samples each, one after the other."""
    return tuple(
        Annotation(index * length / rate, (index + 1) * length / rate, text)
        for index, text in enumerate(texts)
    )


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
