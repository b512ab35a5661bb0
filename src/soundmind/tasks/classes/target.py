"""Classes: how they are encoded and learnt."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np

from soundmind.recording import Array
from soundmind.tasks.classes.decider import ClassDecider, least_loss
from soundmind.tasks.target import (
    Figures,
    InnerFolds,
    Loss,
    Target,
    Tested,
    Verdict,
    log_of,
    softmax,
)

UNLABELLED = -1
# The least still leaves a ranking of the classes where the scores are worthless.
_LOGIT_SPREADS = (0.02, 50.0)


class Classes(Target):
    """`y` is a class's number, or `UNLABELLED` as in scikit-learn. All classes count alike."""

    headline: ClassVar[str] = "balanced_accuracy"
    metric: ClassVar[str] = "balanced accuracy"
    activation = "Softmax"

    task: Literal["classes"] = "classes"
    cut: float | None = None
    """Where the column's scores were split into `low` and `high`."""

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls(classes=tuple(map(str, range(count))))

    def over(self, labels: Sequence[str | None]) -> Self:
        return self.model_copy(update={"classes": tuple(sorted(set(filter(None, labels))))})

    def encode(self, labels: Sequence[str | None]) -> Array:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([UNLABELLED if label is None else numbers[label] for label in labels])

    def known(self, y: Array) -> Array:
        return y != UNLABELLED

    def strata(self, y: Array) -> Array:
        return y

    def essential(self, y: Array) -> Array:
        return y

    def weights(self, y: Array, item: Array) -> Array:
        weights = super().weights(y, item)
        class_totals = np.bincount(y, weights)
        return weights * weights.sum() / (class_totals[y] * (class_totals > 0).sum())

    def regressands(self, y: Array) -> Array:
        return np.eye(self.width, dtype=np.float32)[y] - 1 / self.width

    def loss(self, y: Array, weights: Array) -> Loss:
        truth, column = np.eye(self.width)[y], weights[:, None]

        def log_loss(logits: Array) -> tuple[float, Array]:
            shares = softmax(logits)
            return -(column * truth * log_of(shares)).sum(), column * (shares - truth)

        return log_loss

    def fit_scaling(self, scores: Array, y: Array, weights: Array) -> tuple[Array, Array]:
        """Temperature scaling: one factor for all classes, and no offset."""
        spread = float((scores - scores.mean(axis=1, keepdims=True)).std()) + 1e-9
        best = least_loss(lambda s: softmax(scores * (s / spread)), _LOGIT_SPREADS, y, weights)
        return np.full(self.width, best / spread), np.zeros(self.width)

    def activate(self, scaled: Array) -> Array:
        return softmax(scaled)

    def fit_decider(self, inner: InnerFolds) -> ClassDecider:
        firsts = np.unique(inner.item, return_index=True)[1]
        return ClassDecider.fit(inner, self.weights(inner.y[firsts], inner.item[firsts]))

    def fields(self, verdict: Verdict) -> dict[str, Any]:
        values = self.values
        shares = dict(zip(values, verdict.shown.tolist(), strict=True))
        return {"label": values[verdict.answer], "probabilities": shares}

    def cells(self, verdict: Verdict) -> dict[str, Any]:
        return {"predicted": self.classes[verdict.answer], **self.probability_cells(verdict)}

    def merits(self, tested: Tested) -> tuple[Array, Array]:
        return tested.y, (tested.column("answer") == tested.y).astype(float)

    def score(self, tested: Tested) -> float:
        from soundmind.tasks.intervals import balanced_accuracy

        return balanced_accuracy(tested.y, tested.column("answer"))

    def figures(self, tested: Tested, mix: Sequence[float] | None = None) -> Figures:
        from soundmind.tasks.classes.figures import ClassFigures

        return ClassFigures.of(self.classes, tested, mix)

    def joined(self, verdicts: Sequence[Verdict]) -> Verdict:
        shown, outputs, support = (
            softmax(log_of(np.array([getattr(verdict, name) for verdict in verdicts])).mean(axis=0))
            for name in ("shown", "outputs", "support")
        )
        return Verdict(int(support.argmax()), shown, outputs, support)
