"""The page of events: when each class occurs in a recording, and for how long in each hour."""

import math
from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from soundmind.report.colours import SERIES, SHARES
from soundmind.report.heatmaps import cell, heat_table
from soundmind.report.pages import environment
from soundmind.report.svg import element
from soundmind.report.wording import DASH, MINUS
from soundmind.runtime.events import HOUR_S, LEVEL_UNITS, Event, Track, clock
from soundmind.runtime.model_file import Manifest

_MOST_LISTED = 500
_RULER_STEPS_S = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 900)
_MOST_RULER_STEPS = 5


def render_timeline(tracks: Sequence[Track], manifest: Manifest) -> str:
    unit = LEVEL_UNITS[manifest.front_end.modality]
    template = environment().get_template("timeline.html")
    return template.render(
        tracks=tracks,
        manifest=manifest,
        unit=unit,
        most_listed=_MOST_LISTED,
        clock=clock,
        level=_level,
        hours=lambda track: _hours(track, manifest.classes),
        strips=lambda track: _strips(track, manifest.classes, unit),
    )


def _level(event: Event) -> str:
    return f"{event.level:g}".replace("-", MINUS)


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
    """For each hour that has events, a lane for each class that occurs in it."""
    length_s = min(track.duration_s, HOUR_S)
    step_s = next(step for step in _RULER_STEPS_S if length_s / step <= _MOST_RULER_STEPS)
    marks = [
        (mark, f"{100 * mark / length_s:.2f}%") for mark in range(0, int(length_s) + 1, step_s)
    ]
    grid = [element("line", x1=x, x2=x, y1=0, y2="100%", class_="grid") for _, x in marks]
    strips = []
    for start_s in range(0, math.ceil(track.duration_s), HOUR_S):
        within = [e for e in track.events if e.stop > start_s and e.start < start_s + HOUR_S]
        lanes = []
        for number, name in enumerate(classes):
            colour = SERIES[number % len(SERIES)]
            bars = [_bar(e, start_s, length_s, unit) for e in within if e.label == name]
            if bars:
                lane = element("svg", *grid, *bars, color=colour, role="img", aria_label=name)
                lanes += [element("span", name), lane]
        ruler = (element("text", clock(start_s + mark), x=x, y=14) for mark, x in marks)
        if lanes:
            lanes += [element("span"), element("svg", *ruler, aria_hidden="true")]
            strips.append(element("div", *lanes, class_="strip"))
    return strips


def _bar(event: Event, start_s: float, length_s: float, unit: str) -> Markup:
    left, right = 100 * np.clip((np.array([event.start, event.stop]) - start_s) / length_s, 0, 1)
    hint = (
        f"{event.label}, {clock(event.start, 1)} to {clock(event.stop, 1)}, "
        f"confidence {event.confidence:.0%}, {_level(event)} {unit}"
    )
    place = {"x": f"{left:.3f}%", "width": f"{right - left:.3f}%", "y": 3, "height": 14}
    return element("rect", element("title", hint), **place)
