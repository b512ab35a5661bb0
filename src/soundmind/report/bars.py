"""Labelled bars on one axis. Labels are HTML and places are percentages, so any width will do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from soundmind.report import wording
from soundmind.report.colours import ORANGE
from soundmind.report.svg import PERCENT_TICKS, breakable, element, numbered_ticks, round_ticks
from soundmind.report.wording import (
    MINUS,
    Results,
    gain,
    groups_noun,
    is_error,
    percent,
    signed_points,
    written,
)

# Light enough for a dark whisker to show on them.
_STRONG, _WEAK, _LEAKY = "#4f9bcb", "#c5ccd3", "#e9b596"


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    colour: str = _STRONG
    interval: tuple[float, float] | None = None
    note: str = ""


def draw(
    bars: Sequence[Bar], ticks: Mapping[float, str], *, guide: float | None = None, style: str = ""
) -> Markup:
    """Bars start at 0. A dashed line crosses them at `guide`."""
    low, high = min(ticks), max(ticks)

    def place(value: float, origin: float = low) -> str:
        return f"{(value - origin) / (high - low):.1%}"

    def upright(value: float, top: str, bottom: str, kind: str) -> Markup:
        return element("line", x1=place(value), x2=place(value), y1=top, y2=bottom, class_=kind)

    backdrop = [upright(tick, "0", "100%", "grid") for tick in ticks]
    rows = []
    for bar in bars:
        span = {"x": place(min(bar.value, 0)), "width": place(abs(bar.value), 0)}
        marks = [*backdrop, element("rect", y="22%", height="56%", rx=2, fill=bar.colour, **span)]
        if guide is not None:
            marks.append(upright(guide, "0", "100%", "guide"))
        if bar.interval:
            start, stop = map(place, bar.interval)
            marks.append(element("line", x1=start, x2=stop, y1="50%", y2="50%", class_="whisker"))
            marks += [upright(end, "36%", "64%", "whisker") for end in bar.interval]
        note = [element("small", breakable(bar.note))] if bar.note else []
        cells = (
            element("span", breakable(bar.label), *note),
            element("svg", *marks),
            element("b", bar.text),
        )
        rows.append(element("div", *cells))
    numbers = [
        element("text", text, x=place(tick), y=14, text_anchor="middle")
        for tick, text in ticks.items()
    ]
    axis = element("div", element("span"), element("svg", *numbers), class_="axis")
    return element("div", *rows, axis, class_=f"bars {style}")


def honest_against_random(results: Results) -> Markup:
    chance, claimed, honest = results["chance"], wording.claimed(results), wording.score(results)
    label, note = f"Unseen {groups_noun(results)}", "the honest score, with its 95% interval"
    bars = [_score_bar(results, label, honest, _STRONG, note)]
    if claimed is not None:
        note = "windows shuffled, which leaks"
        bars.append(Bar("Random split", claimed, written(results, claimed), _LEAKY, note=note))
    note = "guessing the median" if is_error(results) else "guessing"
    bars.append(Bar("Chance", chance, written(results, chance), _WEAK, note=note))
    return draw(
        bars, score_ticks(results, honest["high"], claimed or 0), guide=chance, style="large"
    )


def score_ticks(results: Results, *figures: float) -> Mapping[float, str]:
    """An axis for the headline figure, which holds these values and chance."""
    if is_error(results):
        return numbered_ticks(0, max(results["chance"], *figures))
    return PERCENT_TICKS


def group_scores(results: Results) -> Markup:
    groups = sorted(results["per_group"], key=lambda group: -group["balanced_accuracy"])
    scores = ((group["group"], group["balanced_accuracy"]) for group in groups)
    bars = [Bar(name, score, percent(score)) for name, score in scores]
    return draw(bars, PERCENT_TICKS, guide=results["chance"])


def subject_scores(results: Results) -> Markup:
    """For `--per-subject`, the best first. Those not clearly better than chance are grey."""
    people = sorted(
        results["per_subject"],
        key=lambda own: wording.score(results, own)["value"],
        reverse=not is_error(results),
    )
    strong = [own["subject"] for own in people if own["beats_chance"]]
    return _scores(results, {own["subject"]: own for own in people}, strong)


def falls(names: Sequence[str], values: Sequence[float], everything: Sequence[float]) -> Markup:
    """Losses in points, on an axis that is wide enough for `everything`."""
    bars = [
        Bar(name, max(value, 0), signed_points(value).lstrip("+"), ORANGE)
        for name, value in zip(names, values, strict=True)
    ]
    ticks = round_ticks(0, max(*everything, 0.04))
    return draw(bars, _in_points(ticks))


def model_scores(results: Results, coloured: Sequence[str]) -> Markup:
    return _scores(results, {own["name"]: own for own in results["models"]}, coloured, "large")


def _scores(
    results: Results, parts: Mapping[str, Results], coloured: Sequence[str], style: str = ""
) -> Markup:
    scores = {name: wording.score(results, part) for name, part in parts.items()}
    bars = [
        _score_bar(results, name, score, _STRONG if name in coloured else _WEAK)
        for name, score in scores.items()
    ]
    ticks = score_ticks(results, *(score["high"] for score in scores.values()))
    return draw(bars, ticks, guide=results["chance"], style=style)


def differences(results: Results) -> Markup:
    pairs = results["differences"]
    bars = [
        Bar(
            pair["first"],
            pair["value"],
            gain(results, pair["value"]),
            _STRONG if pair["low"] > 0 else _WEAK,
            (pair["low"], pair["high"]),
            f"{'ahead of' if is_error(results) else 'minus'} {pair['second']}: "
            f"{gain(results, pair['low'])} to {gain(results, pair['high'])}",
        )
        for pair in pairs
    ]
    lowest, highest = min(pair["low"] for pair in pairs), max(pair["high"] for pair in pairs)
    ends = min(lowest, 0), max(highest, 0)
    ticks = numbered_ticks(*ends) if is_error(results) else _in_points(round_ticks(*ends))
    return draw(bars, ticks, guide=0, style="large")


def _in_points(ticks: Sequence[float]) -> dict[float, str]:
    return {tick: f"{100 * tick:g}".replace("-", MINUS) for tick in ticks}


def _score_bar(
    results: Results, label: str, score: Mapping[str, float], colour: str, note: str = ""
) -> Bar:
    interval = score["low"], score["high"]
    return Bar(label, score["value"], written(results, score["value"]), colour, interval, note)
