"""The section on what the model relies on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from soundmind.recording import Array
from soundmind.report import bars, heatmaps, scalp
from soundmind.report.charts import Chart
from soundmind.report.colours import SIGNED, STRENGTH, Scale
from soundmind.report.svg import element
from soundmind.report.wording import MINUS, Results, band_name

_MOST_ROWS = 20
_MOST_CHANNEL_BARS = 10
# The colours never stretch further than this, so that a weak pattern looks weak.
_LEAST_LIMIT = 0.4


@dataclass(frozen=True)
class Pattern:
    """Correlations of channels or classes with the bands."""

    noun: str
    key: Markup
    table: Chart
    maps: Sequence[Chart] = ()


def patterns(results: Results) -> list[Pattern]:
    """One for the channels if there are several, and one for the classes unless that says all."""
    found, classes = results["association"], results["classes"]
    channels, two = found["channels"], len(classes) == 2
    bands = [band_name(band, results) for band in found["bands_hz"]]
    shown = []
    if len(channels) > 1:
        values = np.array(found["by_channel"])
        scale = SIGNED.between(-_limit(values), _limit(values))
        ends = f"more in {classes[0]}", f"more in {classes[1]}"
        if not two:
            scale, ends = STRENGTH.between(0, _limit(values)), ("no link", "over all classes")
        maps = [
            Chart(band, scalp.scalp_map(channels, column, scale))
            for band, column in zip(bands, values.T, strict=True)
            if scalp.places(channels)
        ]
        shown.append(
            Pattern("channel", _key(ends, scale), _table(channels, bands, values, scale), maps)
        )
    if not (two and shown):
        values = np.array(found["by_class"])
        scale = SIGNED.between(-_limit(values), _limit(values))
        key = _key(("less in that class", "more in that class"), scale)
        shown.append(Pattern("class", key, _table(classes, bands, values, scale)))
    return shown


def closest_link(results: Results) -> str:
    found, classes = results["association"], results["classes"]
    values = np.array(found["by_channel" if len(classes) == 2 else "by_class"])
    row, column = np.unravel_index(np.abs(values).argmax(), values.shape)
    rises = values[row, column] > 0
    part = band_name(found["bands_hz"][column], results, " ")
    if len(classes) == 2:
        favoured, direction = classes[int(rises)], "rises"
        part += f" at {found['channels'][row]}" if found["channels"] else ""
    else:
        favoured, direction = classes[row], "rises" if rises else "falls"
    return (
        f"The closest link: the score for {favoured} rises as the share of {part} {direction} "
        f"(correlation {abs(values[row, column]):.2f})."
    )


def reliance(results: Results) -> list[Chart]:
    found = results["reliance"]
    bands = [band_name(band, results, " ") for band in found["bands_hz"]]
    everything = found["by_band"] + found["by_channel"]
    charts = [Chart("By band", bars.falls(bands, found["by_band"], everything))] if bands else []
    if found["channels"]:
        ranked = sorted(zip(found["by_channel"], found["channels"], strict=True), reverse=True)
        values, names = zip(*ranked[:_MOST_CHANNEL_BARS], strict=True)
        title = "By channel" + (f": the top {len(names)}" if len(names) < len(ranked) else "")
        charts.append(Chart(title, bars.falls(names, values, everything)))
    return charts


def _limit(values: Array) -> float:
    return max(float(np.ceil(10 * np.abs(values).max())) / 10, _LEAST_LIMIT)


def _table(names: Sequence[str], bands: Sequence[str], values: Array, scale: Scale) -> Chart:
    kept = np.sort(np.argsort(-np.abs(values).max(axis=1), kind="stable")[:_MOST_ROWS])
    table = heatmaps.correlations([names[row] for row in kept], bands, values[kept], scale)
    caption = f"The {len(kept)} of {len(names):,} with the closest links."
    return Chart("", table, caption if len(kept) < len(names) else "")


def _key(ends: tuple[str, str], scale: Scale) -> Markup:
    address = scale.png_address(np.linspace(scale.low, scale.high, 64)[None])
    strip = element("i", style=f"background-image:url({address})")
    low = element("span", ends[0], " ", element("b", f"{scale.low:g}".replace("-", MINUS)))
    high = element("span", element("b", f"{scale.high:g}"), " ", ends[1])
    return element("p", low, strip, high, class_="key")
