"""The section on what the model relies on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from soundmind.recording import Array
from soundmind.report import bars, heatmaps, scalp
from soundmind.report.charts import Chart
from soundmind.report.colours import SIGNED, png_address
from soundmind.report.svg import element
from soundmind.report.wording import MINUS, Results, band_name

_MOST_ROWS = 20
_MOST_CHANNEL_BARS = 10
# The colours never stretch further than this, so that a weak pattern looks weak.
_LEAST_LIMIT = 0.4


@dataclass(frozen=True)
class Association:
    summary: str
    maps: list[Chart]
    key: Markup
    by_channel: Chart | None
    by_class: Chart | None


def association(results: Results) -> Association:
    found, classes = results["association"], results["classes"]
    channels, two = found["channels"], len(classes) == 2
    bands = [band_name(band, results) for band in found["bands_hz"]]
    by_channel, by_class = np.array(found["by_channel"]), np.array(found["by_class"])
    shown = by_channel if two else np.vstack([by_channel, by_class])
    limit = max(np.ceil(10 * np.abs(shown).max()) / 10, _LEAST_LIMIT)
    maps = [
        Chart(band, scalp.scalp_map(channels, values, limit))
        for band, values in zip(bands, by_channel.T, strict=True)
        if scalp.places(channels)
    ]
    if two:
        ends = f"more in {classes[0]}", f"more in {classes[1]}"
        channel, band = np.unravel_index(np.abs(by_channel).argmax(), by_channel.shape)
        strongest, where = by_channel[channel, band], f" at {channels[channel]}" if channels else ""
        favoured = classes[int(strongest > 0)]
    else:
        ends = "less in that class", "more in that class"
        number, band = np.unravel_index(np.abs(by_class).argmax(), by_class.shape)
        strongest, where, favoured = by_class[number, band], "", classes[number]
    direction, name = "rises" if two or strongest > 0 else "falls", bands[band].replace("\n", " ")
    summary = (
        f"The closest link: the score for {favoured} rises as the share of "
        f"{name}{where} {direction} "
        f"(correlation {abs(strongest):.2f})."
    )
    if not two and len(channels) > 1:
        summary += " Channels show the size of the link over all classes, whatever its sign."
    return Association(
        summary,
        maps,
        _key(ends, limit),
        _table("channels", channels, bands, by_channel, limit) if len(channels) > 1 else None,
        None if two and len(channels) > 1 else _table("classes", classes, bands, by_class, limit),
    )


def reliance(results: Results) -> list[Chart]:
    found = results["reliance"]
    bands = [band_name(band, results).replace("\n", " ") for band in found["bands_hz"]]
    everything = found["by_band"] + found["by_channel"]
    charts = [Chart("By band", bars.falls(bands, found["by_band"], everything))] if bands else []
    if found["channels"]:
        ranked = sorted(zip(found["by_channel"], found["channels"], strict=True), reverse=True)
        values, names = zip(*ranked[:_MOST_CHANNEL_BARS], strict=True)
        title = "By channel" + (f": the top {len(names)}" if len(names) < len(ranked) else "")
        charts.append(Chart(title, bars.falls(names, values, everything)))
    return charts


def _table(
    noun: str, names: Sequence[str], bands: Sequence[str], values: Array, limit: float
) -> Chart:
    kept = np.sort(np.argsort(-np.abs(values).max(axis=1), kind="stable")[:_MOST_ROWS])
    table = heatmaps.correlations([names[row] for row in kept], bands, values[kept], limit)
    caption = f"The {len(kept)} of {len(names):,} {noun} with the closest links."
    return Chart("", table, caption if len(kept) < len(names) else "")


def _key(ends: tuple[str, str], limit: float) -> Markup:
    strip = element(
        "i", style=f"background-image:url({png_address(SIGNED, np.linspace(0, 1, 64)[None])})"
    )
    low, high = f"{ends[0]} {MINUS}{limit:.1f}", f"+{limit:.1f} {ends[1]}"
    return element("p", element("span", low), strip, element("span", high), class_="key")
