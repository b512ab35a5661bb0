"""What the evaluator and the model file ask of every learner."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from soundmind.frontend.windows import Windows
from soundmind.recording import Array


@dataclass(frozen=True)
class HeldOut:
    """Training windows as predicted on inner folds, by fits that did not see their group."""

    windows: Windows
    probabilities: Array


class Learner(ABC):
    """Everything that is fitted. Each fold gets a new one, which sees only its training rows."""

    fits_in_threads: ClassVar[bool] = True
    """Whether several may be fitted at once in one process. Networks may not."""

    held_out: HeldOut
    """Set by `fit`. Pooling and the limits of `sure` are calibrated on it."""

    @abstractmethod
    def fit(self, windows: Windows) -> Self: ...

    @abstractmethod
    def predict_proba(self, windows: Windows) -> Array:
        """Calibrated probabilities, as (windows, classes). No row may affect another."""

    @abstractmethod
    def embed(self, windows: Windows) -> Array:
        """(windows, features), by which unfamiliar input is recognised."""

    @abstractmethod
    def export(self) -> bytes:
        """An ONNX graph from the front end's arrays to `probabilities` and `embedding`."""

    @property
    def ignores_text(self) -> bool:
        """Whether fitting gave the text no weight, so that transcribing new clips is a waste."""
        return False

    def details(self) -> dict[str, Any]:
        """What was chosen or seen in fitting, as plain data for results.json and the report."""
        return {}
