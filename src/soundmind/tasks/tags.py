"""Any number of labels for each item, such as `dog;rain`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from soundmind.recording import Array
from soundmind.rows import rows_by
from soundmind.tasks.target import (
    Decider,
    Figures,
    InnerFolds,
    Interval,
    Loss,
    Target,
    Tested,
    Verdict,
    log_of,
    rows_of_groups,
)

SEPARATOR, NO_TAGS = ";", "none"
_SURE_FROM = 0.7
# Nearer to 1, the logit of a float32 probability is too coarse to add to another.
_LEAST_ADDED = 1e-4
# From the mean of the windows' logits, for a tag that lasts, to nearly their highest.
_PEAK_WEIGHTS = (0.01, 0.5, 4.0)
# Pulls the tags' slopes towards each other, which a few cases of a tag could not tell apart.
_SLOPE_PENALTY, _OFFSET_PENALTY = 3.0, 0.05

Share = Annotated[float, Field(ge=0, le=1)]


class TagDecider(Decider):
    task: Literal["tags"] = "tags"
    peak_weight: float = Field(gt=0)
    """How far an item's strongest windows outweigh its others: see `_soft_maximum`."""
    factor: tuple[float, ...]
    offset: tuple[float, ...]
    """With `factor`, calibrates each tag's pooled logit."""
    item: tuple[Share, ...]
    """The probability from which each tag is given to an item of several windows."""
    window: tuple[Share, ...]

    def suits(self, width: int) -> bool:
        return {len(own) for own in (self.factor, self.offset, self.item, self.window)} == {width}

    def pool(self, outputs: Array) -> Array:
        return _sigmoid(
            _soft_maximum(_logit(outputs), self.peak_weight) * self.factor + self.offset
        )

    def verdicts(self, names: Sequence[str], outputs: Array, *, pooled: bool) -> Iterator[Verdict]:
        outputs = outputs.astype(float)
        given = outputs >= (self.item if pooled else self.window)
        agreement = np.where(given, outputs, 1 - outputs)
        for answer, shares, own in zip(given, outputs, agreement, strict=True):
            reason = (
                None if own.min() >= _SURE_FROM else f"{names[own.argmin()]} may or may not apply"
            )
            yield Verdict(answer, shares, shares, shares, reason, reason is None)

    def export(self, graph: Any, outputs: str, width: int) -> dict[str, str]:
        return {
            "probabilities": outputs,
            "labels": graph.op("GreaterOrEqual", outputs, self.window),
        }


class TagFigures(Figures):
    mean_average_precision: Interval
    classes: list[str]
    per_class: list[dict[str, Any]]
    over_classes: dict[str, dict[str, float]] | None
    calibration: dict[str, Any]

    @property
    def beats_chance(self) -> bool:
        return self.mean_average_precision.low > self.chance

    def sentence(self, subject: str) -> str:
        own, against = self.mean_average_precision, "against"
        if not self.beats_chance:
            against = "which is not clearly above"
        return (
            f"{subject} reaches {own.value:.1%} mean average precision (95% interval "
            f"{own.low:.1%} to {own.high:.1%}), {against} {self.chance:.1%} by chance."
        )


class Tags(Target):
    """`y` is (items, tags) of 0 and 1, with a row of NaN for an item that has no label."""

    headline: ClassVar[str] = "mean_average_precision"
    metric: ClassVar[str] = "mean average precision"
    activation = "Sigmoid"

    task: Literal["tags"] = "tags"

    def over(self, labels: Sequence[str | None]) -> Self:
        names = {tag for label in labels if label for tag in tags_in(label)}
        return self.model_copy(update={"classes": tuple(sorted(names))})

    def encode(self, labels: Sequence[str | None]) -> Array:
        numbers = {name: number for number, name in enumerate(self.classes)}
        y = np.zeros((len(labels), len(numbers)), np.float32)
        for row, label in zip(y, labels, strict=True):
            if label is None:
                row[:] = np.nan
            else:
                row[[numbers[tag] for tag in tags_in(label)]] = 1
        return y

    def summary(self, labels: Sequence[str]) -> dict[str, Any]:
        return super().summary([tag for label in labels for tag in tags_in(label)])

    def strata(self, y: Array) -> Array:
        """Each row's rarest tag."""
        rarest = (y / (1 + y.sum(axis=0))).argmax(axis=1)
        return np.where(y.any(axis=1), rarest, self.width)

    def regressands(self, y: Array) -> Array:
        return y - np.float32(0.5)

    def loss(self, y: Array, weights: Array) -> Loss:
        column = weights[:, None]

        def log_loss(logits: Array) -> tuple[float, Array]:
            value = (column * (np.logaddexp(0, logits) - y * logits)).sum()
            return value, column * (_sigmoid(logits) - y)

        return log_loss

    def fit_scaling(self, scores: Array, y: Array, weights: Array) -> tuple[Array, Array]:
        """Platt's scaling for each tag."""
        from scipy.optimize import minimize

        centre, spread = scores.mean(axis=0), max(scores.std(axis=0).mean(), 1e-3)
        standard, present = (scores - centre) / spread, weights @ y
        # Allow for a mistake that so few cases did not happen to show.
        soft = np.where(y, (present + 1) / (present + 2), 1 / (weights.sum() - present + 2))
        log_loss = self.loss(soft, weights)

        def loss(both: Array) -> tuple[float, Array]:
            slopes, offsets = both.reshape(2, -1)
            value, errors = log_loss(standard * slopes + offsets)
            apart = slopes - slopes.mean()
            value += _SLOPE_PENALTY * apart @ apart + _OFFSET_PENALTY * offsets @ offsets
            by_slope = (errors * standard).sum(axis=0) + 2 * _SLOPE_PENALTY * apart
            return value, np.append(by_slope, errors.sum(axis=0) + 2 * _OFFSET_PENALTY * offsets)

        # Held-out scores understate a slope, most where a tag has few cases. At a slope near 0,
        # items would be ranked only by the base rates of their folds.
        least = np.minimum(2 / np.sqrt(1 + present * (1 - present / weights.sum())), 1)
        bounds = [(own, None) for own in least] + [(None, None)] * self.width
        start = np.repeat([1.0, 0.0], self.width)
        slopes, offsets = minimize(loss, start, jac=True, bounds=bounds).x.reshape(2, -1)
        return slopes / spread, offsets - slopes * centre / spread

    def activate(self, scaled: Array) -> Array:
        return _sigmoid(scaled)

    def scores_of(self, outputs: Array) -> Array:
        return _logit(outputs, _LEAST_ADDED)

    def export_scores(self, graph: Any, outputs: str) -> str:
        bounded = graph.op("Clip", outputs, _LEAST_ADDED, 1 - _LEAST_ADDED)
        return graph.op("Log", graph.op("Div", bounded, graph.op("Sub", 1.0, bounded)))

    def fit_decider(self, inner: InnerFolds) -> TagDecider:
        items, logits = rows_by(inner.item), _logit(inner.outputs)
        y, ones = inner.y[[rows[0] for rows in items]], np.ones(len(items))

        def pooled(peak_weight: float) -> Array:
            return np.array([_soft_maximum(logits[rows], peak_weight) for rows in items])

        options = _PEAK_WEIGHTS if len(items) < len(logits) else _PEAK_WEIGHTS[:1]
        peak_weight = min(options, key=lambda own: self.held_out_loss(pooled(own), y, ones))
        factor, offset = self.fit_scaling(pooled(peak_weight), y, ones)
        return TagDecider(
            peak_weight=peak_weight,
            factor=factor.tolist(),
            offset=offset.tolist(),
            item=_thresholds(_sigmoid(pooled(peak_weight) * factor + offset), y),
            window=_thresholds(inner.outputs, inner.y),
        )

    def fields(self, verdict: Verdict) -> dict[str, Any]:
        values = self.values
        shares = dict(zip(values, verdict.shown.tolist(), strict=True))
        return {"labels": _given(values, verdict), "probabilities": shares}

    def cells(self, verdict: Verdict) -> dict[str, Any]:
        predicted = tag_cell(_given(self.classes, verdict))
        return {"predicted": predicted, **self.probability_cells(verdict)}

    def merits(self, tested: Tested) -> tuple[Array, Array]:
        present = tested.y.any(axis=0)
        pairs = zip(tested.column("outputs").T[present], tested.y.T[present], strict=True)
        each = [_precision_merits(scores, own) for scores, own in pairs] or [0 * tested.y[:, 0]]
        return np.zeros(len(tested.y), dtype=int), np.mean(each, axis=0)

    def score(self, tested: Tested) -> float:
        return float(self.merits(tested)[1].mean())

    def figures(self, tested: Tested, mix: Sequence[float] | None = None) -> TagFigures:
        from soundmind.tasks.classes.figures import calibration_bins, class_averages, class_row
        from soundmind.tasks.intervals import design_effect, ranking_score

        y, given, shares = tested.y > 0, tested.column("answer"), tested.column("shown")
        count, sure, right = len(y), tested.sure, (given == y).all(axis=1)
        present = y.T[y.any(axis=0)] if y.any() else ~y.T
        sizes = present.sum(axis=1)
        repeats = np.array([design_effect(own, tested.clusters) for own in present])
        # A random order does better than a tag's share, by the luck of the first few places.
        luck = ((1 / np.arange(1, count + 1)).sum() - 1) / max(count - 1, 1)
        headline = ranking_score(
            self.merits(tested)[1],
            tested.clusters,
            chance=float(luck + (1 - luck) * sizes.mean() / count),
            most=len(sizes) ** 2 / (repeats / sizes).sum(),
            cross_validated=tested.cross_validated,
        )
        per_class = [
            class_row(name, (own & said).sum(), own.sum(), said.sum())
            | {"average_precision": _precision_merits(scores, own).mean() if own.any() else None}
            for name, own, said, scores in zip(self.classes, y.T, given.T, shares.T, strict=True)
        ]
        return TagFigures(
            mean_average_precision=headline.interval,
            chance=headline.chance,
            p_value=headline.p_value,
            items=count,
            classes=list(self.classes),
            per_class=per_class,
            over_classes=class_averages(per_class) if y.any() else None,
            per_group=[
                {"group": name, "items": len(rows), "accuracy": float(right[rows].mean())}
                for name, rows in rows_of_groups(tested.groups).items()
            ],
            calibration=calibration_bins(shares.ravel(), y.ravel(), np.ones(y.size)),
            sure={
                "share": float(sure.mean()),
                "accuracy": float(right[sure].mean()) if sure.any() else None,
            },
        )

    def joined(self, verdicts: Sequence[Verdict]) -> Verdict:
        shares = np.mean([verdict.shown for verdict in verdicts], axis=0)
        given = np.mean([verdict.answer for verdict in verdicts], axis=0) >= 0.5
        return Verdict(given, shares, shares, shares)


def _given(tags: Sequence[Any], verdict: Verdict) -> list[Any]:
    """The likeliest first."""
    order = np.argsort(-verdict.shown, kind="stable").tolist()
    return [tags[number] for number in order if verdict.answer[number]]


def tag_cell(tags: Iterable[str]) -> str:
    """The one way in which an item's tags are written."""
    return SEPARATOR.join(sorted(set(tags) - {""})) or NO_TAGS


def tags_in(label: str) -> list[str]:
    return [tag for tag in label.split(SEPARATOR) if tag != NO_TAGS]


def _sigmoid(logits: Array) -> Array:
    return np.exp(-np.logaddexp(0, -logits))


def _logit(probabilities: Array, least: float = 1e-6) -> Array:
    # A graph's float32 cannot tell probabilities apart that lie nearer to 1.
    bounded = probabilities.astype(float).clip(least, 1 - least)
    return log_of(bounded) - log_of(1 - bounded)


def _soft_maximum(logits: Array, peak_weight: float) -> Array:
    """Over the first axis: the mean at a `peak_weight` near 0, and the maximum at a high one."""
    top = logits.max(axis=0)
    return top + np.log(np.exp(peak_weight * (logits - top)).mean(axis=0)) / peak_weight


def _thresholds(probabilities: Array, y: Array) -> tuple[float, ...]:
    """For the best F1 of each tag, which is at half of that F1 (Lipton et al. 2014).

    That holds for calibrated probabilities, and is far steadier than the best place in a sample.
    """
    ranked = np.take_along_axis(y, np.argsort(-probabilities, axis=0, kind="stable"), axis=0)
    claimed = np.arange(1, len(y) + 1)[:, None]
    best = (2 * ranked.cumsum(axis=0) / (claimed + y.sum(axis=0))).max(axis=0)
    return tuple(np.where(y.any(axis=0), best / 2, 0.5).tolist())


def _precision_merits(scores: Array, wanted: Array) -> Array:
    """Each item's pseudo-value for one tag's average precision, which is their mean."""
    wanted = wanted.astype(float)
    ranks = np.unique(-scores, return_inverse=True)[1]
    found, taken = np.bincount(ranks, wanted), np.bincount(ranks).cumsum()
    precision = found.cumsum() / taken
    average = found @ precision / wanted.sum()
    # An item also changes the precision of every wanted one that ranks no higher.
    reach, cost = ((found * own / taken)[::-1].cumsum()[::-1] for own in (1, precision))
    influences = wanted * (precision[ranks] - average + reach[ranks]) - cost[ranks]
    return average + influences / wanted.mean()
