"""What a recipe is: settings, and the front end and the learner that follow from them."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_args

from pydantic import BeforeValidator, PlainSerializer

from soundmind.data.dataset import Dataset
from soundmind.encoders.adapters import resampling
from soundmind.errors import InputError
from soundmind.frontend.augmentation import Augmentation
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import FoldWindows
from soundmind.learn.settings import Settings
from soundmind.phrases import listed
from soundmind.recording import Modality
from soundmind.runtime.model_file import Credit, Manifest
from soundmind.tasks import TARGETS

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return listed(value)
    return [] if value is None else [value] if isinstance(value, int | float) else value


Listed = BeforeValidator(_listed)
"""Lets a tuple be written as `a,b` on the command line."""

WeightsName = Annotated[
    str,
    BeforeValidator(str),
    # A model file holds no local path.
    PlainSerializer(lambda name: Path(name).name if Path(name).expanduser().exists() else name),
]


def _kinds(annotation: Any) -> tuple[Any, ...]:
    return (annotation, *get_args(annotation))


@dataclass(frozen=True)
class Encoders:
    """Frozen ONNX graphs from `samples` to arrays, and whose weights are in them."""

    graphs: Mapping[str, bytes] = field(default_factory=dict)
    credits: tuple[Credit, ...] = ()
    rates: Mapping[str, float] = field(default_factory=dict)
    """Of the sound that each takes, if that may differ from the front end's."""

    def at(self, rate: float) -> "Encoders":
        """The same for a front end at that rate."""
        resampled = {
            name: resampling(self.graphs[name], rate, own) for name, own in self.rates.items()
        }
        return Encoders({**self.graphs, **resampled}, self.credits)

    @property
    def digests(self) -> dict[str, str]:
        return {name: hashlib.sha256(graph).hexdigest() for name, graph in self.graphs.items()}


class Recipe(Settings):
    """The fields are the settings. The first line of the docstring is shown by `soundmind models`.

    A module of this package, or a paper's `recipe`, registers its recipes in `RECIPES`. It imports
    learners and networks inside its methods, so that listing the recipes stays quick.
    """

    name: ClassVar[str]
    modality: ClassVar[Modality]
    uses_unlabelled: ClassVar[bool] = False
    """Whether its learner is also handed the rows that have no label."""
    tasks: ClassVar[tuple[str, ...]] = tuple(TARGETS)
    """The kinds of target that it can learn."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    @property
    def is_built_in(self) -> bool:
        """If not, its code may change between two runs, and may be nowhere but in this process."""
        kind = type(self)
        return kind.__module__.startswith("soundmind.") and "<locals>" not in kind.__qualname__

    def local_paths(self) -> dict[str, Path]:
        """The settings that name a file or a folder on this machine."""
        paths = {
            name: Path(value).expanduser().absolute()
            for name, field in type(self).model_fields.items()
            if (value := getattr(self, name)) and WeightsName in _kinds(field.rebuild_annotation())
        }
        return {name: path for name, path in paths.items() if path.exists()}

    def require_task(self, task: str) -> None:
        if task not in self.tasks:
            raise InputError(
                f"{self.name} cannot do --task {task}, only {' or '.join(self.tasks)}. Use "
                "--model auto, classic or a network."
            )

    def unused(self, dataset: Dataset) -> set[str]:
        longest_s = max(item.recording.duration_s for item in dataset.items)
        has_one_window = longest_s <= self.front_end(dataset).window_s
        return super().unused(dataset) | ({"overlap"} if has_one_window else set())

    def starts_from(self) -> Manifest | None:
        """An earlier model whose weights, and so whose training data, are in this one."""
        return None

    def encoders(self) -> Encoders:
        return Encoders()

    def augmentation(self, dataset: Dataset) -> Augmentation | None:
        """How its windows are degraded, to train on and to test on."""
        return None

    @abstractmethod
    def front_end(self, dataset: Dataset) -> FrontEnd:
        """It may depend on the channels and on how items were cut, never on labels or samples."""

    @abstractmethod
    def learner(self, front_end: FrontEnd, seed: int) -> "Learner": ...

    def tables(
        self, front_end: FrontEnd, folds: Sequence[FoldWindows], people: Sequence[str], seed: int
    ) -> list[dict[str, Any]]:
        """Studies of its own on each fold's training and test windows, for the report.

        `people` says whom each item is from. A table has `title`, `note`, `row_names`,
        `column_names`, `highlight` and `values`, which are shares unless it sets `correlations`.
        """
        return []
