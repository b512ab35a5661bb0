"""SVG elements whose text and attributes are always escaped, and a pair of axes to draw on."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import ArrayLike

from soundmind.recording import Array
from soundmind.report.wording import MINUS

WIDTH = 300
PERCENT_TICKS = {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 16, 8, 38


def element(name: str, *children: str, **attributes: object) -> Markup:
    """`class_` gives `class`, and `stroke_width` gives `stroke-width`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_written(value)}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{written}>{''.join(map(escape, children))}</{name}>")


def breakable(label: str) -> Markup:
    """Lets paths, and names such as `auto:band=4,30,window=2`, wrap between their parts."""
    return Markup("<wbr>").join(re.split(r"(?<=[:,+])(?=[A-Za-z])|(?<=/)(?=\w)", label))


def picture(description: str, width: float, height: float, parts: Iterable[Markup]) -> Markup:
    """A drawing that scales to its place. Screen readers say the description."""
    box = f"0 0 {width:g} {height:g}"
    return element("svg", *parts, viewBox=box, role="img", aria_label=description)


def _points(xs: Array, ys: Array) -> str:
    return " ".join(map("{:.1f},{:.1f}".format, xs.tolist(), ys.tolist()))


def round_ticks(low: float, high: float, *, least_step: float = 0) -> list[float]:
    """Three to six round numbers that enclose a range."""
    rough = max((high - low) / 4, least_step) or 1
    power = 10 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * 0.999)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    return [float(f"{number * step:.12g}") for number in range(first, last + 1)]


def numbered_ticks(low: float, high: float, *, least_step: float = 0) -> dict[float, str]:
    return numbered(round_ticks(low, high, least_step=least_step))


def numbered(ticks: Iterable[float]) -> dict[float, str]:
    return {tick: f"{tick:,g}".replace("-", MINUS) for tick in ticks}


def _written(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else escape(value)


@dataclass
class Axes:
    """Each axis runs from its first tick to its last."""

    x_title: str
    x_ticks: Mapping[float, str]
    y_title: str
    y_ticks: Mapping[float, str]
    height: int = 270
    marks: list[Markup] = field(default_factory=list)

    def x(self, values: ArrayLike) -> Array:
        ends = min(self.x_ticks), max(self.x_ticks)
        return np.interp(np.asarray(values, float), ends, (_LEFT, WIDTH - _RIGHT))

    def y(self, values: ArrayLike) -> Array:
        ends = min(self.y_ticks), max(self.y_ticks)
        return np.interp(np.asarray(values, float), ends, (self.height - _BOTTOM, _TOP))

    def line(self, xs: ArrayLike, ys: ArrayLike, colour: str, style: str = "curve") -> None:
        placed = _points(self.x(xs), self.y(ys))
        self.marks.append(element("polyline", points=placed, stroke=colour, class_=style))

    def area(self, xs: ArrayLike, ys: ArrayLike, colour: str, opacity: float = 1) -> None:
        placed = _points(self.x(xs), self.y(ys))
        self.marks.append(element("polygon", points=placed, fill=colour, opacity=opacity))

    def dot(self, x: float, y: float, colour: str, hint: str, radius: float = 3.5) -> None:
        place = {"cx": float(self.x(x)), "cy": float(self.y(y)), "r": radius}
        self.marks.append(
            element("circle", element("title", hint), fill=colour, class_="dot", **place)
        )

    def draw(self, description: str) -> Markup:
        floor, right = self.height - _BOTTOM, WIDTH - _RIGHT
        parts = []
        for y, text in zip(self.y(list(self.y_ticks)), self.y_ticks.values(), strict=True):
            parts.append(element("line", x1=_LEFT, x2=right, y1=y, y2=y, class_="grid"))
            parts.append(element("text", text, x=_LEFT - 6, y=y + 4, text_anchor="end"))
        for x, text in zip(self.x(list(self.x_ticks)), self.x_ticks.values(), strict=True):
            parts.append(element("text", text, x=x, y=floor + 16, text_anchor="middle"))
        turned = f"translate(10 {(floor + _TOP) / 2}) rotate(-90)"
        middle = (_LEFT + right) / 2
        parts += [
            element("text", self.x_title, x=middle, y=self.height - 4, text_anchor="middle"),
            element("text", self.y_title, transform=turned, text_anchor="middle"),
        ]
        return picture(description, WIDTH, self.height, [*parts, *self.marks])
