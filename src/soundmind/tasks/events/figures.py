"""Scoring by event: which were found, which detections were right, and the false alarms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

from soundmind.recording import Array
from soundmind.tasks.classes.figures import class_row
from soundmind.tasks.events.target import HOUR_S
from soundmind.tasks.intervals import Score, ranking_score, unanimous_score
from soundmind.tasks.target import Figures, Interval, rows_of_groups

# With fewer groups, their spread cannot be measured, and each event is taken to be independent.
_FEWEST_GROUPS = 5
# Irrational shares of a recording, which events at regular times cannot keep step with.
_SHIFTS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29]) % 1


class Span(NamedTuple):
    start_s: float
    stop_s: float
    label: int
    group: str = ""
    """Of a true event: the person or source that made it."""


@dataclass(frozen=True)
class Annotated:
    """A recording's true events beside those that were detected in it."""

    group: str
    duration_s: float
    truth: Sequence[Span]
    detected: Sequence[Span]
    times_alarms: bool = True
    """False for a mixture, whose background is also tested by itself and must not count twice."""
    unwatched_s: float = 0.0
    """The time in which the signal is lost or silent."""


class EventFigures(Figures):
    """`items` counts the true events, and `chance` is the recall of detections at wrong times."""

    recall: Interval | None
    """None if there was no event, but only background."""
    precision: Interval
    false_alarms_per_hour: Interval | None
    """None if there was no time without an event."""
    false_alarms: int
    background_hours: float
    mistaken: int
    """Detections during an event that have the wrong class, or repeat another detection."""
    recall_alone: Interval | None
    recall_overlapped: Interval | None
    classes: list[str]
    per_class: list[dict[str, Any]]

    @property
    def beats_chance(self) -> bool:
        return bool(self.recall and self.recall.low > self.chance)

    def sentence(self, subject: str) -> str:
        found, right, alarms = self.recall, self.precision, self.false_alarms_per_hour
        text = f"{subject} has no event to find"
        if found:
            text = (
                f"{subject} finds {found.value:.1%} of the events (95% interval {found.low:.1%} to "
                f"{found.high:.1%}; {self.chance:.1%} by chance) with {right.value:.1%} precision "
                f"({right.low:.1%} to {right.high:.1%})"
            )
        if alarms is None:
            return f"{text}. There was no background in which to count false alarms."
        return (
            f"{text}, and raises {alarms.value:.1f} false alarms an hour ({alarms.low:.1f} to "
            f"{alarms.high:.1f}) in {60 * self.background_hours:,.1f} min of background."
        )


def match_events(truth: Sequence[Span], detected: Sequence[Span]) -> Array:
    """For each true event, the number of the detection that found it, or -1.

    A pair has one class and overlaps in time. Nothing is in two pairs, and the pairs are as many
    as can be.

    >>> match_events([Span(0, 2, 0), Span(3, 4, 0)], [Span(1, 5, 0)]).tolist().count(-1)
    1
    """
    # Whatever ends first takes the partner that ends first, which leaves the most for the others.
    pairs = [(t, d) for t, d in _overlaps(truth, detected) if truth[t].label == detected[d].label]
    pairs.sort(key=lambda pair: sorted((truth[pair[0]].stop_s, detected[pair[1]].stop_s)))
    matches, taken = [-1] * len(truth), set()
    for event, detection in pairs:
        if matches[event] < 0 and detection not in taken:
            matches[event] = detection
            taken.add(detection)
    return np.array(matches, int)


def event_rates(recordings: Sequence[Annotated]) -> dict[str, float | None] | None:
    """The three main figures without their intervals, or None if there is no background."""
    found, right, alarms = _outcomes(recordings)
    if not (hours := _background_hours(recordings)):
        return None
    return {
        "false_alarms_per_hour": int((alarms & _are_timed(recordings)).sum()) / sum(hours.values()),
        "recall": float(found.mean()) if len(found) else None,
        "precision": float(right.mean()) if len(right) else 0.0,
    }


def event_figures(
    recordings: Sequence[Annotated], classes: Sequence[str], *, cross_validated: bool
) -> EventFigures:
    """The figures over one or more recordings."""
    truth = [span for each in recordings for span in each.truth]
    detected = [span for each in recordings for span in each.detected]
    found, right, alarms = _outcomes(recordings)
    overlapped = np.concatenate([_have_company(each.truth) for each in recordings])
    groups = np.array([span.group for span in truth])
    places = np.array([each.group for each in recordings for _ in each.detected])
    counted, hours = alarms & _are_timed(recordings), _background_hours(recordings)
    by_place = Counter(places[counted].tolist())
    counts = np.array([by_place[group] for group in hours])

    def share(hits: Array, owners: Array, chance: float = 0.5) -> Score:
        return _share(hits, owners, chance, cross_validated=cross_validated)

    def recall_of(rows: Array) -> Interval | None:
        return share(found[rows], groups[rows]).interval if rows.any() else None

    chance = float(np.mean([_shifted_recall(recordings, shift) for shift in _SHIFTS]))
    recall = share(found, groups, chance) if truth else None
    true, said = (np.array([span.label for span in spans]) for spans in (truth, detected))
    return EventFigures(
        items=len(truth),
        recall=recall.interval if recall else None,
        chance=chance,
        p_value=recall.p_value if recall else 1,
        precision=share(right, places).interval if detected else Interval(value=0, low=0, high=1),
        false_alarms_per_hour=_rate(counts, np.array(list(hours.values()))) if hours else None,
        false_alarms=int(counts.sum()),
        background_hours=sum(hours.values()),
        mistaken=int((~right & ~alarms).sum()),
        recall_alone=recall_of(~overlapped),
        recall_overlapped=recall_of(overlapped),
        classes=list(classes),
        per_class=[
            class_row(name, found[true == n].sum(), (true == n).sum(), (said == n).sum())
            | {"false_alarms": int((counted & (said == n)).sum())}
            for n, name in enumerate(classes)
        ],
        per_group=[
            {"group": name, "items": len(rows), "recall": float(found[rows].mean())}
            for name, rows in rows_of_groups(groups.tolist()).items()
        ],
        sure={"share": None, "accuracy": None},
    )


def _outcomes(recordings: Sequence[Annotated]) -> tuple[Array, Array, Array]:
    """Masks of the events that were found, the right detections, and those in background."""
    found, right, in_background = list[bool](), list[bool](), list[bool]()
    for each in recordings:
        matches = match_events(each.truth, each.detected).tolist()
        taken = set(matches)
        during_events = {number for _, number in _overlaps(each.truth, each.detected)}
        found += (number >= 0 for number in matches)
        right += (number in taken for number in range(len(each.detected)))
        in_background += (number not in during_events for number in range(len(each.detected)))
    return np.array(found, bool), np.array(right, bool), np.array(in_background, bool)


def _have_company(spans: Sequence[Span]) -> Array:
    overlapping = [one for one, other in _overlaps(spans, spans) if one != other]
    return np.bincount(np.array(overlapping, int), minlength=len(spans)) > 0


def _overlaps(first: Sequence[Span], second: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """The numbers in each list of all pairs that share some time."""
    lists, running = (first, second), [list[int](), list[int]()]
    starts = ((span.start_s, side, n) for side in (0, 1) for n, span in enumerate(lists[side]))
    for start_s, side, number in sorted(starts):
        others = lists[1 - side]
        running[1 - side] = [n for n in running[1 - side] if others[n].stop_s > start_s]
        yield from ((other, number) if side else (number, other) for other in running[1 - side])
        running[side].append(number)


def _are_timed(recordings: Sequence[Annotated]) -> Array:
    return np.array([each.times_alarms for each in recordings for _ in each.detected], bool)


def _background_hours(recordings: Sequence[Annotated]) -> dict[str, float]:
    """By group, the time in which false alarms are counted."""
    hours: dict[str, float] = {}
    for each in recordings:
        if each.times_alarms and (quiet := _quiet_hours(each)):
            hours[each.group] = hours.get(each.group, 0) + quiet
    return hours


def _quiet_hours(recording: Annotated) -> float:
    busy_s = reached_s = 0.0
    for span in sorted(recording.truth):
        busy_s += max(span.stop_s - max(span.start_s, reached_s), 0)
        reached_s = max(reached_s, span.stop_s)
    return max(round(recording.duration_s - recording.unwatched_s - busy_s, 3), 0) / HOUR_S


def _shifted_recall(recordings: Sequence[Annotated], shift: float) -> float:
    """The recall with every detection moved round its recording by this share of its length."""
    found = []
    for each in recordings:
        starts = ((s.start_s + shift * each.duration_s) % each.duration_s for s in each.detected)
        moved = [
            Span(start_s, start_s + span.stop_s - span.start_s, span.label)
            for start_s, span in zip(starts, each.detected, strict=True)
        ]
        found.append(match_events(each.truth, moved) >= 0)
    return float(np.concatenate(found).sum() / max(sum(map(len, found)), 1))


def _share(hits: Array, groups: Array, chance: float, *, cross_validated: bool) -> Score:
    names, clusters = np.unique(groups, return_inverse=True)
    if len(names) < _FEWEST_GROUPS:
        clusters = np.arange(len(hits))
    if (share := float(hits.mean())) in (0, 1):
        count = int(clusters.max()) + 1
        return unanimous_score(share, count, chance=chance, cross_validated=cross_validated)
    return ranking_score(
        hits.astype(float), clusters, chance=chance, most=len(hits), cross_validated=cross_validated
    )


def _rate(counts: Array, hours: Array) -> Interval:
    """Garwood's interval for a Poisson rate, widened by how much more the groups differ."""
    rate, freedom = counts.sum() / hours.sum(), len(counts) - 1
    dispersion = 1.0
    if rate and freedom:
        variance = ((counts - rate * hours) ** 2).sum() * len(counts) / freedom
        # A spread that few groups gave is itself uncertain.
        doubt = (stdtrit(max(freedom, _FEWEST_GROUPS - 1), 0.975) / ndtri(0.975)) ** 2
        dispersion = max(doubt * variance / counts.sum(), 1)
    count, unit = counts.sum() / dispersion, dispersion / hours.sum()
    low = gammaincinv(count, 0.025) if count else 0.0
    return Interval(value=rate, low=low * unit, high=gammaincinv(count + 1, 0.975) * unit)
