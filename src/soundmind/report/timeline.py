"""The page of events: when each class occurs in a recording, and at which hours."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
from markupsafe import Markup

from soundmind.report.colours import GREY, SERIES, SHARES
from soundmind.report.heatmaps import cell, heat_table
from soundmind.report.pages import render
from soundmind.report.svg import element
from soundmind.report.wording import DASH, MINUS, short_names
from soundmind.runtime.events import LEVEL_UNITS, Event, Track, clock
from soundmind.runtime.model_file import Manifest
from soundmind.tasks.events.target import HOUR_S

_MOST_LISTED, _MOST_TRACKS = 500, 200
_RULER_STEPS_S = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 900)
_MOST_RULER_STEPS = 5


def render_timeline(tracks: Sequence[Track], manifest: Manifest) -> str:
    unit = LEVEL_UNITS[manifest.front_end.modality]
    return render(
        "timeline.html",
        {},
        tracks=tracks,
        manifest=manifest,
        unit=unit,
        most_listed=_MOST_LISTED,
        most_tracks=_MOST_TRACKS,
        operating_point=manifest.calibration.decider.describe(manifest.classes),
        day=_by_hour_of_day(tracks, manifest.classes, unit),
        clock=clock,
        level=_level,
        hours=lambda track: _hours(track, manifest.classes),
        strips=lambda track: _strips(track, manifest.classes, unit),
    )


def _level(event: Event) -> str:
    return f"{event.level:g}".replace("-", MINUS)


def _by_hour_of_day(
    tracks: Sequence[Track], classes: Sequence[str], unit: str
) -> dict[str, Markup] | None:
    """Tables of the counts and the levels, over the recordings whose start is known."""
    recorded_s: dict[int, float] = defaultdict(float)
    levels = defaultdict(list)
    for track in tracks:
        if not track.started:
            continue
        first_s = 60 * track.started.minute + track.started.second + track.started.microsecond / 1e6
        for later, begun_s in enumerate(np.arange(-first_s, track.duration_s, HOUR_S).tolist()):
            within_s = min(begun_s + HOUR_S, track.duration_s) - max(begun_s, 0)
            recorded_s[(track.started.hour + later) % 24] += within_s
        for event in track.events:
            hour = (track.started + timedelta(seconds=event.start)).hour
            levels[hour, event.label].append(event.level)
    if not (hours := sorted(recorded_s)):
        return None
    counts = np.array([[len(levels[hour, name]) for name in classes] for hour in hours])
    medians = np.array([[np.median(levels[h, name] or np.nan) for name in classes] for h in hours])
    low, high = (np.nanmin(medians), np.nanmax(medians)) if counts.any() else (0, 0)

    def level(value: float) -> Markup:
        if np.isnan(value):
            return cell(DASH, SHARES, 0)
        return cell(f"{value:.3g}".replace("-", MINUS), SHARES, (value - low) / (high - low or 1))

    count_rows = [
        [cell(f"{count:,}", SHARES, count / (counts.max() or 1)) for count in row]
        + [element("td", f"{recorded_s[hour] / 60:,.1f}")]
        for hour, row in zip(hours, counts, strict=True)
    ]
    names = [f"{hour:02}:00" for hour in hours]
    return {
        "Events": heat_table(names, [*classes, "Minutes recorded"], count_rows),
        f"Median level, in {unit}": heat_table(
            names, classes, [map(level, row) for row in medians]
        ),
    }


def _hours(track: Track, classes: Sequence[str]) -> Markup:
    seconds = track.seconds_by_hour(classes)
    hours = seconds.shape[1]

    def text(value: float) -> str:
        return clock(max(round(value), 1)).removeprefix("0:") if value else DASH

    rows = [
        [cell(text(value), SHARES, value / (seconds.max() or 1)) for value in row]
        + [element("td", text(row.sum()))] * (hours > 1)
        for row in seconds
    ]
    names = [f"Hour {hour + 1}" if hours < 9 else str(hour + 1) for hour in range(hours)]
    table = heat_table(classes, names + ["All"] * (hours > 1), rows)
    return element("div", table, style=f"max-width:{200 + 110 * hours}px")


def _strips(track: Track, classes: Sequence[str], unit: str) -> list[Markup]:
    """For each hour, a lane for each class that occurs in it, and one for the model's doubts."""
    length_s = min(track.duration_s, HOUR_S)
    step_s = next(step for step in _RULER_STEPS_S if length_s / step <= _MOST_RULER_STEPS)
    marks = [
        (mark, f"{100 * mark / length_s:.2f}%") for mark in range(0, int(length_s) + 1, step_s)
    ]
    grid = [element("line", x1=x, x2=x, y1=0, y2="100%", class_="grid") for _, x in marks]
    strips, short = [], short_names(classes, most=20)
    for start_s in range(0, math.ceil(track.duration_s), HOUR_S):
        within = [e for e in track.events if e.stop > start_s and e.start < start_s + HOUR_S]
        lanes = []
        for number, name in enumerate(classes):
            colour = SERIES[number % len(SERIES)]
            bars = [_bar(e, start_s, length_s, unit) for e in within if e.label == name]
            if bars:
                lane = element("svg", *grid, *bars, color=colour, role="img", aria_label=name)
                lanes += [element("span", short[number], title=name), lane]
        doubts = [
            _rectangle(first_s - start_s, last_s - start_s, length_s, "not sure")
            for first_s, last_s in track.unsure
            if last_s > start_s and first_s < start_s + HOUR_S
        ]
        if doubts:
            lane = element("svg", *grid, *doubts, color=GREY, role="img", aria_label="not sure")
            lanes += [element("span", element("i", "not sure")), lane]
        ruler = (element("text", _time(track.started, start_s + at), x=x, y=14) for at, x in marks)
        if lanes:
            lanes += [element("span"), element("svg", *ruler, aria_hidden="true")]
            strips.append(element("div", *lanes, class_="strip"))
    return strips


def _time(started: datetime | None, seconds: float) -> str:
    return f"{started + timedelta(seconds=seconds):%H:%M:%S}" if started else clock(seconds)


def _bar(event: Event, start_s: float, length_s: float, unit: str) -> Markup:
    hint = (
        f"{event.label}, {clock(event.start, 1)} to {clock(event.stop, 1)}, "
        f"confidence {event.confidence:.0%}, {_level(event)} {unit}"
    )
    return _rectangle(event.start - start_s, event.stop - start_s, length_s, hint)


def _rectangle(start_s: float, stop_s: float, length_s: float, hint: str) -> Markup:
    left, right = 100 * np.clip(np.array([start_s, stop_s]) / length_s, 0, 1)
    place = {"x": f"{left:.3f}%", "width": f"{right - left:.3f}%", "y": 3, "height": 14}
    return element("rect", element("title", hint), **place)
