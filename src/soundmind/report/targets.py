"""The charts and sentences of a regression and of tags."""

import numpy as np
from markupsafe import Markup

from soundmind.phrases import counted
from soundmind.report.bars import Bar, draw
from soundmind.report.charts import Chart
from soundmind.report.colours import BLUE, GREY
from soundmind.report.svg import Axes, numbered_ticks
from soundmind.report.wording import Results, groups_noun, percent
from soundmind.tasks.quantity import amount

MOST_GROUPS = 20


def predicted_against_true(results: Results) -> Chart:
    true, predicted = results["scatter"]["true"], results["scatter"]["predicted"]
    ticks = numbered_ticks(min(*true, *predicted), max(*true, *predicted))
    axes = Axes("True", ticks, "Predicted", ticks)
    ends = min(ticks), max(ticks)
    axes.line(ends, ends, GREY, "guide")
    for x, y in zip(true, predicted, strict=True):
        axes.dot(x, y, BLUE, f"{x:g}, predicted as {amount(y)}", 3.5 if len(true) < 200 else 2.5)
    caption = "Each dot is a tested item, and a right answer lies on the diagonal."
    if len(true) < results["items"]:
        caption += f" {len(true):,} of the {results['items']:,} are drawn."
    return Chart("Predicted against true", axes.draw("Predicted against true values"), caption)


def errors_by_value(results: Results) -> Chart:
    groups = results["per_group"][:: 1 + len(results["per_group"]) // 1000]
    true = np.array([group["true"] for group in groups])
    errors = np.array([group["predicted"] for group in groups]) - true
    reach = np.abs(errors).max()
    ticks = numbered_ticks(true.min(), true.max())
    axes = Axes("True", ticks, "Predicted minus true", numbered_ticks(-reach, reach))
    axes.line((min(ticks), max(ticks)), (0, 0), GREY, "guide")
    for group, x, y in zip(groups, true, errors, strict=True):
        axes.dot(x, y, BLUE, f"{group['group']}: {amount(y)}")
    caption = (
        f"Each dot is the mean of one of the {groups_noun(results)}. A falling trend is usual, "
        "because a model that is unsure answers nearer to the middle."
    )
    return Chart("Bias by group", axes.draw("Each group's mean error against its value"), caption)


def group_errors(results: Results) -> Markup:
    """Of the groups with the largest."""
    groups = sorted(results["per_group"], key=lambda group: -group["mae"])[:MOST_GROUPS]
    bars = [Bar(group["group"], group["mae"], amount(group["mae"])) for group in groups]
    ticks = numbered_ticks(0, max(groups[0]["mae"], results["chance"]))
    return draw(bars, ticks, guide=results["chance"])


def fit(results: Results) -> str:
    r2, correlation = (
        "{value:.2f} ({low:.2f} to {high:.2f})".format(**results[key])
        for key in ("r2", "correlation")
    )
    return f"R² is {r2}, and the correlation is {correlation}."


def intervals(results: Results) -> str:
    own = results["conformal"]
    return (
        f"Each prediction has a 90% interval, {amount(own['width'])} wide on average. These held "
        f"{percent(own['coverage'])} of the {counted(results['items'], 'true value')}."
    )
