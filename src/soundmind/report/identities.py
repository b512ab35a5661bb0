"""The CMC and DET curves of a model whose classes are people."""

import numpy as np
from scipy.special import ndtri

from soundmind.report.charts import Chart
from soundmind.report.colours import GREY, SERIES
from soundmind.report.svg import Axes, round_ticks
from soundmind.report.wording import Results

_DET_TICKS = {float(ndtri(rate)): f"{100 * rate:g}%" for rate in (0.001, 0.01, 0.05, 0.2, 0.5)}


def cmc(results: Results) -> Chart:
    curves = [figures["cmc"] for figures in results["identification"]["inputs"].values()]
    last = len(curves[0])
    ranks = {rank: str(rank) for rank in (1, *range(5, last - 1, 5), last)}
    shares = {tick: f"{tick:.0%}" for tick in round_ticks(min(np.min(curves), 0.96), 1)}
    axes = Axes("Rank", ranks, "Windows identified", shares)
    for colour, curve in zip(SERIES, curves, strict=False):
        axes.line(range(1, last + 1), curve, colour)
    caption = "How often the right person is among the first so many."
    return Chart("CMC", axes.draw("Cumulative match curves"), caption, _legend(results))


def det(results: Results) -> Chart:
    axes = Axes("False accepts", _DET_TICKS, "False rejects", _DET_TICKS)
    ends = min(_DET_TICKS), max(_DET_TICKS)
    axes.line(ends, ends, GREY, "guide")
    for colour, figures in zip(SERIES, results["identification"]["inputs"].values(), strict=False):
        rates = figures["det"]["false_accepts"], figures["det"]["false_rejects"]
        axes.line(ndtri(rates[0]), ndtri(rates[1]), colour)
    caption = (
        "Each window claims to be each person in turn. The errors are equal on the dashed line, "
        "and rates beyond an axis lie on its edge."
    )
    return Chart("DET", axes.draw("Detection error trade-off"), caption, _legend(results))


def _legend(results: Results) -> list[tuple[str, str]]:
    return list(zip(SERIES, results["identification"]["inputs"], strict=False))
