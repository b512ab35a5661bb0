"""The charts that have two axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup
from scipy.special import ndtri

from soundmind.phrases import counted
from soundmind.report.bars import score_ticks
from soundmind.report.colours import BLUE, GREY, ORANGE, SERIES
from soundmind.report.svg import PERCENT_TICKS, Axes, numbered_ticks, round_ticks
from soundmind.report.wording import Results, groups_noun, metric, percent, written

_MOST_LOSS_CHARTS = 6
_ENOUGH_TO_CALIBRATE = 200
_DET_TICKS = {float(ndtri(rate)): f"{100 * rate:g}%" for rate in (0.001, 0.01, 0.05, 0.2, 0.5)}


@dataclass(frozen=True)
class Chart:
    title: str
    drawing: Markup
    caption: str = ""
    legend: Sequence[tuple[str, str]] = ()
    """Colours and what they stand for."""


def roc(results: Results) -> Chart:
    curves = results["roc"]
    axes = Axes("False positive rate", PERCENT_TICKS, "True positive rate", PERCENT_TICKS)
    axes.line((0, 1), (0, 1), GREY, "guide")
    shown = curves[1:] if len(curves) == 2 else sorted(curves, key=lambda curve: curve["auc"])
    named = len(shown) if len(shown) <= len(SERIES) else 3
    for rank, curve in reversed(list(enumerate(shown))):
        look = (SERIES[rank], "curve") if rank < named else (GREY, "faint")
        axes.line(curve["false_positive_rate"], curve["true_positive_rate"], *look)
    legend = [
        (colour, f"{curve['class']}: {curve['auc']:.2f}")
        for colour, curve in zip(SERIES, shown[:named], strict=False)
    ]
    area = np.mean([curve["auc"] for curve in curves])
    if len(curves) == 2:
        caption = f"The area under the curve is {area:.2f}, with {shown[0]['class']} as positive."
        return Chart("ROC", axes.draw("ROC curve"), caption)
    caption = f"Each class against the rest. The mean area under the curves is {area:.3f}."
    caption += " The three weakest are in colour." if named < len(shown) else ""
    return Chart("ROC", axes.draw("ROC curves"), caption, legend)


def calibration(results: Results) -> Chart:
    bins, error = results["calibration"]["bins"], results["calibration"]["expected_error"]
    axes = Axes("Stated probability", PERCENT_TICKS, "Share that is right", PERCENT_TICKS)
    axes.line((0, 1), (0, 1), GREY, "guide")
    fullest = max(part["items"] for part in bins)
    for part in bins:
        hint = f"{counted(part['items'], 'item')}, {percent(part['accuracy'])} right"
        radius = 2.5 + 5 * (part["items"] / fullest) ** 0.5
        axes.dot(part["confidence"], part["accuracy"], BLUE, hint, radius)
    caption = (
        f"On the diagonal, probabilities mean what they say. They are off by {100 * error:.1f} "
        "points on average. Larger dots hold more items."
    )
    if results["items"] < _ENOUGH_TO_CALIBRATE:
        caption += " With so few items, some of that is chance."
    return Chart("Calibration", axes.draw("Stated probability against accuracy"), caption)


def coverage(results: Results) -> Chart:
    curve, sure = results["coverage"], results["sure"]
    axes = Axes("Share of items answered", PERCENT_TICKS, "Accuracy", PERCENT_TICKS)
    axes.line([0, *curve["share"]], curve["accuracy"][:1] + curve["accuracy"], BLUE)
    caption = "Answering the most confident items first. The model is sure of none."
    if sure["accuracy"] is not None:
        axes.dot(sure["share"], sure["accuracy"], ORANGE, "The items marked sure", 5)
        caption = (
            f"Answering the most confident items first. The dot marks the {percent(sure['share'])} "
            f"that the model is sure of; {percent(sure['accuracy'])} of them are right."
        )
    return Chart("Accuracy against coverage", axes.draw("Accuracy against coverage"), caption)


def group_scores(results: Results) -> Chart:
    """A histogram, for more groups than can be listed."""
    scores = np.array([group["balanced_accuracy"] for group in results["per_group"]])
    counts = np.bincount((scores * 10).round().astype(int))
    noun = groups_noun(results)
    x_ticks = {-0.05: "", **PERCENT_TICKS, 1.05: ""}
    y_ticks = numbered_ticks(0, counts.max(), least_step=1)
    axes = Axes("Score", x_ticks, noun.capitalize(), y_ticks, height=190)
    for tenth in np.flatnonzero(counts):
        sides = np.array([-0.45, -0.45, 0.45, 0.45])
        axes.area((tenth + sides) / 10, counts[tenth] * np.array([0, 1, 1, 0]), BLUE)
    caption = (
        f"Of {len(scores):,} {noun}, {(scores > 1 - 1e-9).sum():,} had every item right, and "
        f"{np.isclose(scores, scores.min()).sum():,} had the lowest score, {percent(scores.min())}."
    )
    return Chart("", axes.draw("Histogram of the groups' scores"), caption)


def learning_curve(results: Results) -> Chart:
    groups, values, lows, highs = (
        [point[key] for point in results["learning_curve"]]
        for key in ("groups", "value", "low", "high")
    )
    noun, ticks = groups_noun(results), numbered_ticks(0, groups[-1], least_step=1)
    title = f"{noun.capitalize()} trained on"
    y_title, y_ticks = metric(results).capitalize(), score_ticks(results, *highs)
    axes = Axes(title, ticks, y_title, y_ticks, height=220)
    axes.area(groups + groups[::-1], lows + highs[::-1], BLUE, 0.14)
    axes.line((0, max(ticks)), [results["chance"]] * 2, GREY, "guide")
    axes.line(groups, values, BLUE)
    for count, value in zip(groups, values, strict=True):
        axes.dot(count, value, BLUE, f"{count:.0f}: {written(results, value)}")
    half = int(np.argmin(np.abs(np.array(groups[:-1]) - groups[-1] / 2)))
    caption = (
        f"Going from {groups[half]:.0f} to {groups[-1]:.0f} {noun} in training takes the score "
        f"from {written(results, values[half])} to {written(results, values[-1])}. If it still "
        f"improves at the end, more {noun} should help. "
        "Every point is tested on the same folds, with one random draw of the training groups. "
        "The band is the 95% interval, and the dashed line is chance."
    )
    return Chart("", axes.draw("Learning curve"), caption)


def losses(results: Results) -> list[Chart]:
    trained = [fold for fold in results["fold_details"] if (fold.get("loss") or {}).get("train")]
    return [
        _by_epoch(fold, measure)
        for fold in trained[:_MOST_LOSS_CHARTS]
        for measure in ("loss", "accuracy")
        if fold.get(measure, {}).get("train")
    ]


def _by_epoch(fold: dict[str, Any], measure: str) -> Chart:
    colours, title = {"train": BLUE, "validation": ORANGE}, measure.capitalize()
    curves = {name: np.array(fold[measure].get(name) or [], float) for name in colours}
    test_loss = fold.get("test_loss") if measure == "loss" else None
    x_ticks = numbered_ticks(0, max(map(len, curves.values())), least_step=1)
    everything = np.concatenate([*curves.values(), [test_loss or 0]])
    highest = everything[np.isfinite(everything)].max()
    y_ticks = numbered_ticks(0, highest) if measure == "loss" else PERCENT_TICKS
    axes = Axes("Epoch", x_ticks, title, y_ticks, height=190)
    legend = []
    for name, curve in curves.items():
        if len(known := np.flatnonzero(np.isfinite(curve))):
            axes.line(known + 1, curve[known], colours[name])
            legend.append((colours[name], name))
    if (best := fold.get("best_epoch")) is not None:
        axes.line((best, best), (0, max(y_ticks)), GREY, "guide")
        legend.append((GREY, f"kept: epoch {best}"))
        if test_loss is not None:
            legend.append((SERIES[2], f"test: {test_loss:.2f}"))
            axes.dot(best, test_loss, *legend[-1])
    return Chart(f"Fold {fold['fold']}", axes.draw(f"{title} by epoch"), legend=legend)


def cmc(results: Results) -> Chart:
    """The cumulative match curves of a model whose classes are people."""
    curves = [figures["cmc"] for figures in results["identification"]["inputs"].values()]
    last = len(curves[0])
    ranks = {rank: str(rank) for rank in (1, *range(5, last - 1, 5), last)}
    shares = {tick: f"{tick:.0%}" for tick in round_ticks(min(np.min(curves), 0.96), 1)}
    axes = Axes("Rank", ranks, "Windows identified", shares)
    for colour, curve in zip(SERIES, curves, strict=False):
        axes.line(range(1, last + 1), curve, colour)
    caption = "How often the right person is among the first so many."
    return Chart("CMC", axes.draw("Cumulative match curves"), caption, _inputs_legend(results))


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
    return Chart("DET", axes.draw("Detection error trade-off"), caption, _inputs_legend(results))


def _inputs_legend(results: Results) -> list[tuple[str, str]]:
    return list(zip(SERIES, results["identification"]["inputs"], strict=False))
