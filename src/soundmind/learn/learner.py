"""What the evaluator and the model file ask of every learner."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.recording import Array
from soundmind.tasks.target import Target


@dataclass(frozen=True)
class HeldOut:
    """Training windows as predicted on inner folds, by fits that did not see their group."""

    windows: Windows
    outputs: Array


@dataclass(frozen=True)
class Scaling:
    """From raw scores to calibrated outputs. For classes this is temperature scaling."""

    target: Target
    factor: Array
    offset: Array

    @classmethod
    def fit(cls, scores: Array, held_out: Windows) -> Self:
        target = held_out.target
        return cls(target, *target.fit_scaling(scores, held_out.y, held_out.weights()))

    def __call__(self, scores: Array) -> Array:
        return self.target.activate(scores * self.factor + self.offset)

    def export(self, graph: GraphBuilder, scores: str) -> dict[str, str]:
        scaled = graph.op("Add", graph.op("Mul", scores, self.factor), self.offset)
        return {self.target.output: graph.op(self.target.activation, scaled)}


class Learner(ABC):
    """Everything that is fitted. Each fold gets a new one, which sees only its training rows."""

    fits_in_threads: ClassVar[bool] = True
    """Whether several may be fitted at once in one process. Networks may not."""

    trained_on_copies: tuple[str, ...] = ()
    """The kinds of the windows' degraded copies that `fit` took. Sound like theirs is familiar."""

    held_out: HeldOut
    """Set by `fit`. Pooling and the limits of `sure` are calibrated on it."""

    @abstractmethod
    def fit(self, windows: Windows) -> Self: ...

    @abstractmethod
    def predict(self, windows: Windows) -> Array:
        """(windows, outputs): calibrated probabilities, or a value. No row may affect another."""

    @abstractmethod
    def embed(self, windows: Windows) -> Array:
        """(windows, features), by which unfamiliar input is recognised."""

    @abstractmethod
    def export(self) -> bytes:
        """An ONNX graph from the front end's arrays to the target's `output` and `embedding`."""

    def needs(self, front_end: FrontEnd) -> FrontEnd:
        """The front end to save with it, less any work of which fitting made no use."""
        return front_end

    def details(self) -> dict[str, Any]:
        """What was chosen or seen in fitting, as plain data for results.json and the report."""
        return {}
