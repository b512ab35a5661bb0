"""The page of a detector's run."""

from typing import Any

import numpy as np

from soundmind.report.charts import Chart
from soundmind.report.colours import BLUE, GREY, ORANGE
from soundmind.report.pages import render
from soundmind.report.svg import PERCENT_TICKS, Axes
from soundmind.report.wording import Results, percent, qualified, study_caveat

_RATE_TICKS = (0, 1, 5, 20, 100, 500)


def render_detector_report(results: dict[str, Any]) -> str:
    chart = _trade_off(results) if results["trade_off"] else None
    return render("events.html", results, chart=chart, verdict=_verdict(results))


def _verdict(results: Results) -> tuple[str, str]:
    if results["recall"]["low"] <= results["chance"]:
        return "poor", "Not clearly better than detections at random times"
    alarms = results["false_alarms_per_hour"]
    if alarms and alarms["low"] > results["false_alarms_aim"]:
        return qualified("above chance", "with more false alarms than were asked for")
    if results["simulated"]:
        return "caution", "Above chance, in simulated soundscapes"
    return qualified("above chance", study_caveat(results))


def _trade_off(results: Results) -> Chart:
    points, alarms = results["trade_off"], results["false_alarms_per_hour"]
    ticks = {float(np.log1p(rate)): str(rate) for rate in _RATE_TICKS}
    axes = Axes("False alarms an hour", ticks, "Recall and precision", PERCENT_TICKS, height=230)
    rates = np.log1p([point["false_alarms_per_hour"] for point in points])
    low, high = np.log1p([alarms["low"], alarms["high"]])
    axes.area((low, low, high, high), (0, 1, 1, 0), GREY, 0.14)
    colours = {"recall": BLUE, "precision": ORANGE}
    for name, colour in colours.items():
        axes.line(rates, [point[name] for point in points], colour)
        for rate, point in zip(rates, points, strict=True):
            hint = f"--false-alarms {point['aim']:g}: {percent(point[name])} {name}"
            axes.dot(rate, point[name], colour, hint, 2.5)
        axes.dot(np.log1p(alarms["value"]), results[name]["value"], colour, "As saved", 5)
    caption = (
        "Each small dot is another value of --false-alarms. The large ones are the headline, and "
        "the band is the 95% interval of its false alarms."
    )
    legend = [(colour, name) for name, colour in colours.items()]
    return Chart("", axes.draw("Recall and precision against false alarms"), caption, legend)
