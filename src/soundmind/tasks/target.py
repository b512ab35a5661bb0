"""What learners, the evaluator and the model file ask of every kind of target."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict

from soundmind.cells import as_text
from soundmind.errors import InputError
from soundmind.keywords import OperatingPoint
from soundmind.recording import Array

LEAST_PROBABILITY = 1e-12

Loss: TypeAlias = Callable[[Array], tuple[float, Array]]
"""From (rows, outputs) scores to their weighted loss and its gradient."""

LabelType: TypeAlias = Literal["str", "int", "float", "bool"]
_TYPES: dict[str, Any] = {"str": str, "int": int, "float": float, "bool": "True".__eq__}
_KINDS: dict[LabelType, str] = {"bool": "b", "int": "iu", "float": "iuf"}


class Plain(BaseModel):
    """Data that is stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def operating_point(options: Mapping[str, Any]) -> OperatingPoint:
    return OperatingPoint(
        prevalence=options.get("prevalence"),
        sensitivity=options.get("sensitivity"),
        false_alarms=options.get("false_alarms"),
        background=options.get("background"),
    )


def refuse_operating_point(point: OperatingPoint) -> None:
    if given := [name for name, value in point.items() if value is not None]:
        raise InputError(f"--{given[0]} is for a model of classes. Leave it out.")


@dataclass(frozen=True)
class Verdict:
    """A model's answer for one item or window."""

    answer: Any
    """Encoded as the truth is: a class's number, a value, or which tags apply."""
    shown: Array
    """What a prediction shows: probabilities, or a value with the ends of its interval."""
    outputs: Array
    """The learner's, pooled. They rank items, whatever the operating point."""
    support: Array
    """What the answer was taken from. Timelines add it up over windows."""
    reason: str | None = None
    """Why it is not sure, or None if it is."""
    is_clear: bool = True
    """Whether it would be sure but for the mix of classes. Timelines go by this."""
    guess: float | None = None
    """Of a quantity: what one would answer without looking, the median of training."""


@dataclass(frozen=True)
class InnerFolds:
    """Training windows as predicted by fits that did not see their group."""

    outputs: Array
    y: Array
    item: Array
    group: Array
    training_y: Array
    """Of each training item, held out or not."""


@dataclass(frozen=True)
class Tested:
    """Items with their verdicts. Every array has one row for each."""

    y: Array
    verdicts: Sequence[Verdict]
    groups: Sequence[str]
    clusters: Array
    """What the interval treats as independent."""
    cross_validated: bool

    def column(self, field: str) -> Array:
        return np.array([getattr(verdict, field) for verdict in self.verdicts])

    @property
    def sure(self) -> Array:
        return np.array([verdict.reason is None for verdict in self.verdicts])

    def take(self, rows: Array) -> "Tested":
        """`rows` are row numbers."""
        verdicts, groups = ([own[row] for row in rows] for own in (self.verdicts, self.groups))
        return Tested(self.y[rows], verdicts, groups, self.clusters[rows], self.cross_validated)


class Interval(Plain):
    """A figure with the ends of its 95% interval."""

    value: float
    low: float
    high: float


class Figures(Plain, ABC):
    """How well some items were predicted. The fields are keys of results.json."""

    items: int
    chance: float
    """The headline figure that guessing would get."""
    p_value: float
    per_group: list[dict[str, Any]]
    sure: dict[str, float | None]

    @property
    @abstractmethod
    def beats_chance(self) -> bool: ...

    @abstractmethod
    def sentence(self, subject: str) -> str:
        """The headline. `subject` is such as `On unseen people, auto`."""


class Decider(Plain, ABC):
    """What inner folds showed about turning a learner's outputs into answers."""

    @abstractmethod
    def pool(self, outputs: Array) -> Array:
        """An item's outputs, from those of its windows."""

    @abstractmethod
    def verdicts(self, names: Sequence[str], outputs: Array, *, pooled: bool) -> Iterator[Verdict]:
        """One for each row, which is an item of several windows if `pooled`, or else a window."""

    @abstractmethod
    def export(self, graph: Any, outputs: str, width: int) -> dict[str, str]:
        """Write the rule for a window with a `GraphBuilder`, and name what it gives."""

    @abstractmethod
    def suits(self, width: int) -> bool:
        """Whether it fits a learner with so many outputs. A damaged file's may not."""

    def at(self, names: Sequence[str], point: OperatingPoint) -> Self:
        """The same for another mix of classes, or another threshold."""
        refuse_operating_point(point)
        return self

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        """Its operating point, as keys of results.json."""
        return {}


class Target(Plain, ABC):
    """What is predicted, and how the truth is encoded as an array `y` with a row for each item."""

    headline: ClassVar[str]
    """The key of the figure by which models are judged."""
    metric: ClassVar[str]
    """That figure's name in a sentence."""
    is_error: ClassVar[bool] = False
    """Whether that figure is an error in the target's own unit, and not a share to be raised."""
    activation: ClassVar[Literal["Softmax", "Sigmoid", "Identity"]]
    """The ONNX operator from a learner's scaled scores to its outputs."""
    output: ClassVar[str] = "probabilities"
    """What a learner's graph calls those outputs."""

    task: str
    classes: tuple[str, ...] = ()
    """The names of the classes or tags, in the order of the outputs."""
    column: str | None = None
    """The column that the user chose to predict."""
    type: LabelType = "str"
    """Of the classes or tags that Python gave, which predictions give back."""

    @property
    def values(self) -> tuple[Any, ...]:
        """The classes or tags, in the type that they were given in."""
        return tuple(typed(name, self.type) for name in self.classes)

    @property
    def width(self) -> int:
        """The number of outputs."""
        return len(self.classes) or 1

    # Encoding

    def over(self, labels: Sequence[str | None]) -> Self:
        """This target, for data that has these labels."""
        return self

    @abstractmethod
    def encode(self, labels: Sequence[str | None]) -> Array:
        """`y`, with rows that `known` rejects where a label is None."""

    def summary(self, labels: Sequence[str]) -> dict[str, Any]:
        """What these labels are, as keys of `data` in results.json."""
        counts = Counter(labels)
        return {"classes": {name: counts[name] for name in self.classes}}

    def known(self, y: Array) -> Array:
        return ~np.isnan(y if y.ndim == 1 else y.sum(axis=1))

    @abstractmethod
    def strata(self, y: Array) -> Array:
        """A small number for each known row. Folds get a like share of each."""

    def essential(self, y: Array) -> Array:
        """A number for each known row. Every training set must hold each that occurs."""
        return np.zeros(len(y), dtype=int)

    # Learning

    def fitted_to(self, y: Array) -> Self:
        """This target, with whatever scale learners should take from these training rows."""
        return self

    def weights(self, y: Array, item: Array) -> Array:
        """Row weights under which items count alike. They add up to the number of items."""
        return 1 / np.bincount(item)[item]

    @abstractmethod
    def regressands(self, y: Array) -> Array:
        """(rows, outputs): what a least-squares learner fits its scores to."""

    @abstractmethod
    def loss(self, y: Array, weights: Array) -> Loss:
        """Of scores, by which views are blended."""

    @abstractmethod
    def fit_scaling(self, scores: Array, y: Array, weights: Array) -> tuple[Array, Array]:
        """The factor and offset for each output that calibrate these held-out scores."""

    @abstractmethod
    def activate(self, scaled: Array) -> Array:
        """A learner's outputs, from its scaled scores."""

    def scores_of(self, outputs: Array) -> Array:
        """Scores that `loss` takes, from a learner's outputs, so that learners can be added up."""
        return log_of(outputs)

    def export_scores(self, graph: Any, outputs: str) -> str:
        """`scores_of`, written with a `GraphBuilder`."""
        return graph.op("Log", graph.op("Max", outputs, LEAST_PROBABILITY))

    def held_out_loss(self, scores: Array, y: Array, weights: Array) -> float:
        """The mean loss once calibrated, so that mere overconfidence does not count."""
        factor, offset = self.fit_scaling(scores, y, weights)
        return self.loss(y, weights)(scores * factor + offset)[0] / weights.sum()

    @abstractmethod
    def fit_decider(self, inner: InnerFolds) -> Decider: ...

    # Answering and scoring

    @staticmethod
    def written(figure: float) -> str:
        """A value of the headline figure, for people to read."""
        return f"{figure:.1%}"

    @abstractmethod
    def fields(self, verdict: Verdict) -> dict[str, Any]:
        """The fields of a `Prediction`."""

    @abstractmethod
    def cells(self, verdict: Verdict) -> dict[str, Any]:
        """The cells of a row of predictions.csv, with `predicted` first."""

    def probability_cells(self, verdict: Verdict) -> dict[str, float]:
        shares = zip(self.classes, verdict.shown.tolist(), strict=True)
        return {f"p:{name}": round(share, 9) for name, share in shares}

    @abstractmethod
    def merits(self, tested: Tested) -> tuple[Array, Array]:
        """A stratum and a merit for each item, by which models are compared item by item.

        The mean of the strata's mean merits is the headline figure, negated if less is better.
        """

    @abstractmethod
    def score(self, tested: Tested) -> float:
        """The headline figure alone."""

    @abstractmethod
    def figures(self, tested: Tested, mix: Sequence[float] | None = None) -> Figures:
        """With a `mix` of classes, probabilities are checked as if the items were so mixed."""

    def joined(self, verdicts: Sequence[Verdict]) -> Verdict | None:
        """One verdict from those on several items of one person, if the target has a way."""
        return None


def label_type(values: Iterable[object]) -> LabelType:
    """The type that holds all of the values that are not missing."""
    examples = {type(value): value for value in values if as_text(value)}
    kinds = {np.asarray(value).dtype.kind for value in examples.values()}
    return next((name for name, own in _KINDS.items() if kinds and kinds <= set(own)), "str")


def typed(label: str, kind: LabelType) -> Any:
    return _TYPES[kind](label)


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def log_of(probabilities: Array) -> Array:
    return np.log(np.maximum(probabilities, LEAST_PROBABILITY), dtype=np.float64)


def rows_of_groups(groups: Sequence[str]) -> dict[str, Array]:
    """The row numbers of each group, in the order in which the groups first come."""
    members: dict[str, list[int]] = {}
    for row, name in enumerate(groups):
        members.setdefault(name, []).append(row)
    return {name: np.array(rows) for name, rows in members.items()}
