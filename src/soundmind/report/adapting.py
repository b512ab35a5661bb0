"""The sentence and the picture on what adapting to a new person would gain."""

from typing import Any

import numpy as np

from soundmind.phrases import counted
from soundmind.report.charts import Chart
from soundmind.report.colours import BLUE, GREY, ORANGE
from soundmind.report.svg import Axes, numbered, numbered_ticks, round_ticks
from soundmind.report.wording import Results, is_error, metric, score, written

Point = dict[str, Any]

_USUAL_UNLABELLED = 15


def sentence(results: Results) -> str:
    """For the unlabelled sample that is nearest to the usual size, and the least labelled one."""
    measured = results["adaptation"]
    unlabelled, labelled = _series(results)
    unlabelled = sorted(unlabelled, key=lambda point: abs(point["count"] - _USUAL_UNLABELLED))
    clauses = [
        f"from {written(results, point['before'])} to {written(results, point['after'])} with "
        f"{_sample(results, point)}"
        for point in (*unlabelled[:1], *labelled[:1])
    ]
    who = "person" if results["split"]["unseen"] == "subject" else "group"
    where = (
        "the start of a new recording, and tested on the rest of that same recording"
        if measured["same_recording"]
        else f"a new {who}, and tested on other recordings of that {who}"
    )
    return f"Adapted to {where}, the {metric(results)} goes {', and '.join(clauses)}."


def chart(results: Results) -> Chart:
    """Each point is drawn as its change, added to the headline, since each has its own items."""
    start, points = score(results)["value"], results["adaptation"]["points"]
    ends = [start + point["change"][end] for point in points for end in ("low", "high")]
    top = np.inf if is_error(results) else 1
    # The axis has some length even where nothing changes.
    y_ticks = round_ticks(max(min(0.98 * start, *ends), 0), min(max(start, *ends), top))
    x_ticks = numbered_ticks(0, max(_items(results, point) for point in points), least_step=1)
    axes = Axes(
        "Items adapted to",
        x_ticks,
        metric(results).capitalize(),
        numbered(y_ticks) if is_error(results) else {t: f"{100 * t:g}%" for t in y_ticks},
        height=220,
    )
    axes.line((0, max(x_ticks)), (start, start), GREY, "guide")
    legend = []
    for colour, name, own in zip(
        (BLUE, ORANGE), ("unlabelled", "labelled"), _series(results), strict=True
    ):
        if not own:
            continue
        legend.append((colour, name))
        counts = [0, *(_items(results, point) for point in own)]
        values, lows, highs = (
            [start, *(start + point["change"][key] for point in own)]
            for key in ("value", "low", "high")
        )
        axes.area(counts + counts[::-1], lows + highs[::-1], colour, 0.14)
        axes.line(counts, values, colour)
        for point, count, value in zip(own, counts[1:], values[1:], strict=True):
            axes.dot(count, value, colour, f"{_sample(results, point)}: {written(results, value)}")
    caption = (
        "The dashed line is the headline, with no adapting. Each dot adds the change that was "
        "measured on the items that were not adapted to, and the band is its 95% interval."
    )
    return Chart("", axes.draw("The score after adapting to a few items"), caption, legend)


def _series(results: Results) -> tuple[list[Point], list[Point]]:
    points = results["adaptation"]["points"]
    return [p for p in points if not p["labelled"]], [p for p in points if p["labelled"]]


def _items(results: Results, point: Point) -> int:
    return point["count"] * (len(results["data"]["classes"]) or 1 if point["labelled"] else 1)


def _sample(results: Results, point: Point) -> str:
    if not point["labelled"]:
        return counted(point["count"], "unlabelled item")
    each = " for each class" if results["task"] == "classes" else ""
    return counted(point["count"], "labelled item") + each
