"""A number for each item, such as an age or a severity: regression."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from soundmind.recording import Array
from soundmind.rows import mean_by
from soundmind.tasks.target import (
    Decider,
    Figures,
    InnerFolds,
    Interval,
    Loss,
    Plain,
    Target,
    Tested,
    Verdict,
    rows_of_groups,
)

_COVERAGE = 0.9
_STRATA = 5
# In standard deviations of the target. The loss is absolute beyond it, and smooth within.
ROUNDING = 0.1
# Weighs an absolute error as the likelihood of a fair model would.
_USUAL_ERROR = 0.5
# In mean errors, beyond the mean. Set by simulation.
_EXTREME_ERROR = 2.5
_KNOTS, _GROUPS_PER_KNOT = 7, 15
# Worth so many groups, it holds a line that few groups could not place near the learner's own.
_PRIOR_GROUPS = 1.0


class Curve(Plain):
    """A rising line with a few bends, from a learner's output to the value that is answered.

    Least squares aims at the mean, but the absolute error is least at the median. The two differ
    wherever the target is skewed, bounded or clustered, as ages and ratings are.
    """

    outputs: tuple[float, ...] = Field(min_length=2)
    values: tuple[float, ...] = Field(min_length=2)
    reach: float = Field(ge=0)
    """From a value to either end of its 90% conformal interval."""

    @classmethod
    def fit(cls, outputs: Array, y: Array, weights: Array, groups: Array, usual: Array) -> Self:
        """`usual` are the training items' values, beyond whose range nothing is answered."""
        groups = np.unique(groups, return_inverse=True)[1]
        count = int(groups.max()) + 1
        bends = np.quantile(outputs, np.linspace(0, 1, min(count // _GROUPS_PER_KNOT, _KNOTS) + 2))
        knots = np.unique([usual.min(), *bends[1:-1].clip(usual.min(), usual.max()), usual.max()])
        knots = knots if len(knots) > 1 else np.append(knots, knots + 1)
        values = knots
        if len(knots) > 2:
            values = _rising_fit(knots, outputs, y, weights * count / weights.sum(), usual.std())
        values = values.clip(usual.min(), usual.max())
        errors = np.abs(np.interp(outputs, knots, values) - y)
        # The correction for a finite sample counts groups, since a new case is a new group.
        level = min(_COVERAGE * (count + 1) / count, 0.99)
        reach = np.quantile(errors, level, weights=weights, method="inverted_cdf")
        return cls(outputs=knots.tolist(), values=values.tolist(), reach=reach)


class QuantityDecider(Decider):
    task: Literal["regression"] = "regression"
    item: Curve
    window: Curve
    median: float
    """Of the training items."""
    is_nonnegative: bool = False
    """Whether all of them were, as ages are, so that no interval should reach below 0."""

    def suits(self, width: int) -> bool:
        curves = (self.item, self.window)
        rises = all((np.diff(curve.outputs) > 0).all() for curve in curves)
        return width == 1 and rises and all(len(c.outputs) == len(c.values) for c in curves)

    def pool(self, outputs: Array) -> Array:
        return outputs.mean(axis=0, dtype=np.float64)

    def verdicts(self, names: Sequence[str], outputs: Array, *, pooled: bool) -> Iterator[Verdict]:
        curve = self.item if pooled else self.window
        values = np.interp(outputs, curve.outputs, curve.values)
        ends = values + curve.reach * np.array([0, -1, 1])
        for own, shown in zip(outputs, ends.clip(0) if self.is_nonnegative else ends, strict=True):
            yield Verdict(float(shown[0]), shown, own, shown[:1], guess=self.median)

    def export(self, graph: Any, outputs: str, width: int) -> dict[str, str]:
        knots, values = np.array(self.window.outputs), np.array(self.window.values)
        ramps = graph.op("Div", graph.op("Sub", outputs, knots[:-1]), np.diff(knots))
        rise = graph.op("MatMul", graph.op("Clip", ramps, 0.0, 1.0), np.diff(values)[:, None])
        ends = {"value": 0.0, "low": -self.window.reach, "high": self.window.reach}
        answers = {name: graph.op("Add", rise, values[0] + step) for name, step in ends.items()}
        return answers | ({"low": graph.op("Relu", answers["low"])} if self.is_nonnegative else {})


class QuantityFigures(Figures):
    mae: Interval
    """The mean absolute error. `chance` is that of guessing each fold's training median."""
    r2: Interval
    correlation: Interval
    gain: Interval
    """How much less the error is than that of guessing."""
    conformal: dict[str, float]
    """The share of the true values that the 90% intervals cover, and their mean width."""

    @property
    def beats_chance(self) -> bool:
        return self.gain.low > 0

    def sentence(self, subject: str) -> str:
        own, against = self.mae, "against" if self.beats_chance else "which is not clearly below"
        return (
            f"{subject} has a mean absolute error of {amount(own.value)} (95% interval "
            f"{amount(own.low)} to {amount(own.high)}), {against} {amount(self.chance)} for "
            "guessing the median of training."
        )


class Quantity(Target):
    """`y` is the value, or NaN. Scores are in standard deviations from the training mean."""

    headline: ClassVar[str] = "mae"
    metric: ClassVar[str] = "mean absolute error"
    is_error: ClassVar[bool] = True
    activation = "Identity"
    output: ClassVar[str] = "value"

    task: Literal["regression"] = "regression"
    mean: float = Field(0.0, exclude=True)
    deviation: float = Field(1.0, exclude=True)

    def encode(self, labels: Sequence[str | None]) -> Array:
        return np.array([float(label or "nan") for label in labels])

    def summary(self, labels: Sequence[str]) -> dict[str, Any]:
        ends = np.quantile(self.encode(labels), [0, 0.5, 1]).tolist()
        return {"classes": {}, "values": dict(zip(("least", "median", "most"), ends, strict=True))}

    def strata(self, y: Array) -> Array:
        return np.searchsorted(np.quantile(y, np.arange(1, _STRATA) / _STRATA), y)

    def fitted_to(self, y: Array) -> Self:
        return self.model_copy(update={"mean": y.mean(), "deviation": y.std() or 1.0})

    def regressands(self, y: Array) -> Array:
        return ((y[:, None] - self.mean) / self.deviation).astype(np.float32)

    def loss(self, y: Array, weights: Array) -> Loss:
        truth, column = self.regressands(y), weights[:, None] / _USUAL_ERROR

        def absolute_error(scores: Array) -> tuple[float, Array]:
            sizes = np.hypot(scores - truth, ROUNDING)
            return (column * sizes).sum(), column * (scores - truth) / sizes

        return absolute_error

    def fit_scaling(self, scores: Array, y: Array, weights: Array) -> tuple[Array, Array]:
        """A slope of 0 or more, so that worthless scores end as a constant."""
        from scipy.optimize import minimize

        error = self.loss(y, weights)

        def loss(line: Array) -> tuple[float, Array]:
            value, errors = error(scores * line[0] + line[1])
            away = line - [1, 0]
            gradient = np.array([(errors * scores).sum(), errors.sum()])
            return value + away @ away, gradient + 2 * away

        slope, shift = minimize(loss, [1.0, 0.0], jac=True, bounds=[(0, None), (None, None)]).x
        return np.array([slope * self.deviation]), np.array([shift * self.deviation + self.mean])

    def activate(self, scaled: Array) -> Array:
        return scaled

    def scores_of(self, outputs: Array) -> Array:
        return (outputs - self.mean) / self.deviation

    def export_scores(self, graph: Any, outputs: str) -> str:
        return graph.op("Div", graph.op("Sub", outputs, self.mean), self.deviation)

    def held_out_loss(self, scores: Array, y: Array, weights: Array) -> float:
        return float(np.average(np.abs(scores - self.regressands(y))[:, 0], weights=weights))

    def fit_decider(self, inner: InnerFolds) -> QuantityDecider:
        outputs, usual = inner.outputs[:, 0].astype(float), inner.training_y
        firsts = np.unique(inner.item, return_index=True)[1]
        pooled, ones = mean_by(inner.item, outputs), np.ones(len(firsts))
        return QuantityDecider(
            item=Curve.fit(pooled, inner.y[firsts], ones, inner.group[firsts], usual),
            window=Curve.fit(
                outputs, inner.y, self.weights(inner.y, inner.item), inner.group, usual
            ),
            median=np.median(usual),
            is_nonnegative=bool(usual.min() >= 0),
        )

    @staticmethod
    def written(figure: float) -> str:
        return amount(figure)

    def fields(self, verdict: Verdict) -> dict[str, Any]:
        return dict(zip(("value", "low", "high"), verdict.shown.tolist(), strict=True))

    def cells(self, verdict: Verdict) -> dict[str, Any]:
        rounded = (float(f"{value:.9g}") for value in verdict.shown.tolist())
        return dict(zip(("predicted", "low", "high"), rounded, strict=True))

    def merits(self, tested: Tested) -> tuple[Array, Array]:
        return np.zeros(len(tested.y), dtype=int), -np.abs(tested.column("answer") - tested.y)

    def score(self, tested: Tested) -> float:
        return float(np.abs(tested.column("answer") - tested.y).mean())

    def figures(self, tested: Tested, mix: Sequence[float] | None = None) -> QuantityFigures:
        from soundmind.tasks.intervals import design_effect, mean_with_error

        estimate = partial(
            mean_with_error, clusters=tested.clusters, cross_validated=tested.cross_validated
        )
        y, sure, (values, lows, highs) = tested.y, tested.sure, tested.column("shown").T
        errors, of_guessing = np.abs(values - y), np.abs(tested.column("guess") - y)
        # A small sample often lacks the rare extreme case, so allow for one with a large error.
        extreme = _EXTREME_ERROR * errors.mean() * design_effect(y, tested.clusters) / len(y)
        mae, reach, _ = estimate(errors, unseen_variance=extreme**2)
        # Errors are skewed, and their logarithm less so.
        ratio = np.exp(min(reach / mae, 10)) if mae else 1.0
        gain, gain_reach, p_value = estimate(of_guessing - errors)
        true, said = _standardised(y), _standardised(values)
        squares = (errors / (y.std() or 1)) ** 2
        unexplained = float(squares.mean())
        r2_reach = estimate(squares - unexplained * true**2)[1]
        correlation = float((true * said).mean().clip(-1 + 1e-12, 1 - 1e-12))
        influences = (true * said - correlation * (true**2 + said**2) / 2) / (1 - correlation**2)
        ends = np.tanh(np.arctanh(correlation) + np.array([-1, 1]) * estimate(influences)[1])
        return QuantityFigures(
            mae=Interval(value=mae, low=mae / ratio, high=mae * ratio),
            r2=Interval(
                value=1 - unexplained,
                low=1 - unexplained - r2_reach,
                high=min(1 - unexplained + r2_reach, 1),
            ),
            correlation=Interval(value=correlation, low=ends[0], high=ends[1]),
            gain=Interval(value=gain, low=gain - gain_reach, high=gain + gain_reach),
            conformal={
                "coverage": float(((lows <= y) & (y <= highs)).mean()),
                "width": float((highs - lows).mean()),
            },
            items=len(y),
            chance=float(of_guessing.mean()),
            p_value=p_value if gain > 0 else 1.0,
            per_group=[
                {
                    "group": name,
                    "items": len(rows),
                    "mae": float(errors[rows].mean()),
                    "true": float(y[rows].mean()),
                    "predicted": float(values[rows].mean()),
                }
                for name, rows in rows_of_groups(tested.groups).items()
            ],
            sure={
                "share": float(sure.mean()),
                "mae": float(errors[sure].mean()) if sure.any() else None,
            },
        )

    def joined(self, verdicts: Sequence[Verdict]) -> Verdict:
        shown = np.median([verdict.shown for verdict in verdicts], axis=0)
        return Verdict(float(shown[0]), shown, shown[:1], shown[:1], guess=verdicts[0].guess)


def amount(value: float) -> str:
    """With three significant digits, and without an exponent where people would write none."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")


def _standardised(values: Array) -> Array:
    return (values - values.mean()) / (values.std() or 1)


def _rising_fit(knots: Array, outputs: Array, y: Array, weights: Array, unit: float) -> Array:
    """The values at the knots that give the least absolute error, and never fall."""
    from scipy.optimize import minimize

    ramps = ((outputs[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    design = np.column_stack([np.ones(len(y)), ramps])
    straight, truth = np.diff(knots, prepend=knots[0]) / unit, (y - knots[0]) / unit

    def loss(steps: Array) -> tuple[float, Array]:
        errors, away = design @ steps - truth, steps - straight
        sizes = np.hypot(errors, ROUNDING)
        gradient = (weights * errors / sizes) @ design + 2 * _PRIOR_GROUPS * away
        return weights @ sizes + _PRIOR_GROUPS * away @ away, gradient

    bounds = [(None, None), *[(0, None)] * ramps.shape[1]]
    return knots[0] + unit * minimize(loss, straight, jac=True, bounds=bounds).x.cumsum()
