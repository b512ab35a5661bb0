"""The section on trials: class averages over time, spectra, and where the classes differ."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from soundmind.report.charts import Chart
from soundmind.report.colours import GREY, SERIES, STRENGTH
from soundmind.report.svg import Axes, element, numbered, numbered_ticks, round_ticks
from soundmind.report.wording import Results, percent, short_names


@dataclass(frozen=True)
class Domain:
    """The classes compared over time, or over frequency."""

    contrast: Mapping[str, Any]
    classes: list[str]
    x_title: str
    y_title: str
    unit: str

    def curves(self) -> list[Chart]:
        """One chart for each of the channels that differ most, all on one scale."""
        curves, xs = self.contrast["curves"], np.array(self.contrast["axis"])
        means, errors = (np.array([own[key] for own in curves]) for key in ("means", "errors"))
        y_ticks = numbered_ticks((means - errors).min(), (means + errors).max())
        legend = list(zip(SERIES, short_names(self.classes), strict=False))
        charts: list[Chart] = []
        for own, own_means, own_errors in zip(curves, means, errors, strict=True):
            axes = Axes(self.x_title, self._x_ticks(), self.y_title, y_ticks, height=200)
            if xs[0] < 0:
                axes.line((0, 0), (min(y_ticks), max(y_ticks)), GREY, "guide")
            for colour, mean, error in zip(SERIES, own_means, own_errors, strict=False):
                # More bands than two hide each other.
                if len(self.classes) == 2:
                    edge = np.r_[mean - error, (mean + error)[::-1]]
                    axes.area(np.r_[xs, xs[::-1]], edge, colour, 0.2)
                axes.line(xs, mean, colour, "curve fine")
            drawing = axes.draw(f"Class averages: {self.y_title}")
            charts.append(Chart(own["channel"], drawing, legend=() if charts else legend))
        return charts

    def differences(self) -> Chart:
        """Channels against time or frequency. What chance could give stays pale."""
        r2, xs = np.array(self.contrast["r2"]), self.contrast["axis"]
        names, by_chance = self.contrast["channels"], self.contrast["r2_by_chance"]
        rows = {float(row): name for row, name in enumerate(short_names(names, 6)[::-1])}
        y_ticks = {-0.5: "", **rows, len(names) - 0.5: ""}
        axes = Axes(self.x_title, self._x_ticks(), "", y_ticks, height=46 + max(13 * len(r2), 60))
        (left, right), (top, foot) = axes.x((xs[0], xs[-1])), axes.y((len(names), -1))
        scale = STRENGTH.between(by_chance / 4, max(r2.max(), 1.5 * by_chance))
        # Enlarged here, since a viewer would blur the channels into each other.
        address = scale.png_address(r2.repeat(12, axis=0))
        box = {"x": left, "y": top, "width": right - left, "height": foot - top}
        axes.marks.append(element("image", href=address, preserveAspectRatio="none", **box))
        row, column = np.unravel_index(r2.argmax(), r2.shape)
        found = f"{percent(r2.max())} of the variance, at {names[row]} and {xs[column]:.3g}"
        caption = (
            f"The class explains up to {found}\N{NO-BREAK SPACE}{self.unit}. Chance alone can give "
            f"{percent(by_chance)}{', so this may be noise' if r2.max() <= by_chance else ''}."
        )
        return Chart("", axes.draw(f"Where the classes differ: {self.x_title}"), caption)

    def _x_ticks(self) -> dict[float, str]:
        first, *_, last = self.contrast["axis"]
        step = round_ticks(0, 0.6 * (last - first))[1]
        steps = range(math.ceil(first / step), math.floor(last / step) + 1)
        inside = [round(number * step, 9) for number in steps]
        return {first: "", last: ""} | numbered(inside)


def domains(results: Results) -> tuple[Domain, Domain]:
    """Time, and frequency."""
    found, trials = results["trial_averages"], results["data"]["trials"]
    origin = "the event" if trials["epoch"] or trials["start_s"] else "the trial's start"
    return (
        Domain(found["time"], found["classes"], f"Seconds after {origin}", "Amplitude (µV)", "s"),
        Domain(found["spectrum"], found["classes"], "Frequency (Hz)", "Power (dB)", "Hz"),
    )
