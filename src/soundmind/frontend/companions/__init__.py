"""Companions: what may come with a recording, such as its text or a face.

Each is one module here, which sets `COMPANION`. A front end lists those that it reads in
`side_steps`, and general code knows them only through `Companion`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import ClassVar, Protocol, TypeAlias

from soundmind.data.dataset import Item
from soundmind.findings import Finding
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.graphs import Graph
from soundmind.recording import Array, Recording

NAMES = ("text", "face")

Reader: TypeAlias = Callable[[Array, Array], dict[str, Array]]
"""From the starts and stops of windows, in seconds within the item, to a row of arrays for each."""


class Source(Protocol):
    """An item of a data set, or a part of a file to predict. Its label is not among these."""

    @property
    def recording(self) -> Recording: ...

    @property
    def text(self) -> str | None: ...

    @property
    def face(self) -> Path | None: ...


class Companion(ABC):
    version: ClassVar[int]
    """Model files name the one that they were trained with, as they do a step's."""
    arrays: ClassVar[tuple[str, ...]]
    """Those that it may give. Their rows are zero where an item comes without it."""
    identifies_people: ClassVar[bool] = False
    """Whether a model that names people is also tested on it alone, and without it."""

    @abstractmethod
    def reader(self, source: Source, front_end: FrontEnd, graphs: Mapping[str, Graph]) -> Reader:
        """`graphs` are the front end's encoders."""

    @abstractmethod
    def identity(self, source: Source) -> bytes:
        """Bytes that change whenever its arrays could, for the cache."""

    @abstractmethod
    def present(self, windows: Windows) -> Array:
        """Which of the windows come with it."""

    @abstractmethod
    def separate(self, train: Windows, test: Windows) -> FoldWindows:
        """The same windows, with nothing of it left on both sides of the split."""

    @abstractmethod
    def findings(
        self, items: Sequence[Item], windows: Windows, folds: Sequence[FoldWindows]
    ) -> Iterator[Finding]:
        """About all the `windows` of `items`, and about `folds` as they are before `separate`."""

    def contradiction(self, front_end: FrontEnd) -> str | None:
        """Why this front end could not read it, worded to follow "its front end"."""
        return None


def companion(name: str) -> Companion:
    # The name may come from a stranger's model file.
    if name not in NAMES:
        raise KeyError(name)
    return import_module(f"{__name__}.{name}").COMPANION


def companions_of(front_end: FrontEnd) -> dict[str, Companion]:
    return {name: companion(name) for name in front_end.side_steps}


def exists(name: str, version: int) -> bool:
    return name in NAMES and version == companion(name).version


def versions(*names: str) -> dict[str, int]:
    return {name: companion(name).version for name in names}
