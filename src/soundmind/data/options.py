"""The settings that say how to read a data set."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Self

from soundmind.cells import as_text
from soundmind.data.discovery.columns import column_key
from soundmind.errors import InputError
from soundmind.io import Reading
from soundmind.phrases import listed
from soundmind.tasks import TARGETS


@dataclass(frozen=True)
class DataOptions:
    """How to find recordings, label them and cut them into items. `DataKeywords` describes each."""

    name: str | None = None
    rate: float | None = None
    channel_names: Sequence[str] | None = None
    channels: Sequence[str] | None = None
    pattern: str | None = None
    columns: Mapping[str, str] | None = None
    label: str | None = None
    cut: float | None = None
    task: str | None = None
    rename: Mapping[Any, Any] | None = None
    epoch: tuple[float, float] | None = None
    events: Mapping[str, str] | Mapping[int, str] | None = None
    trials: bool | None = None
    encoding: str | None = None
    stream: str | None = None
    skip_unreadable: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        names = {name: listed(options.get(name)) for name in ("channel_names", "channels")}
        return cls(**{**options, **names})

    @property
    def mapped(self) -> dict[str, str]:
        """`columns`, with our names and theirs as `column_key` gives them."""
        return {column_key(o): column_key(t) for o, t in (self.columns or {}).items()}

    def for_table(self, keys: Collection[str]) -> Self:
        """Without the `columns` that this table lacks, which must be meant for another."""
        mapped = (self.columns or {}).items()
        return replace(self, columns={o: t for o, t in mapped if column_key(t) in keys})

    @property
    def label_column(self) -> str | None:
        """The column to predict, whether `label` or `columns` names it."""
        mapped = {column_key(ours): theirs for ours, theirs in (self.columns or {}).items()}
        return self.label or mapped.get("label")

    def event_classes(self) -> dict[str, str]:
        """`events`, with codes and classes as text."""
        return {as_text(code): as_text(name) for code, name in (self.events or {}).items()}

    def reading(self) -> Reading:
        """The options that say how to read one file."""
        return Reading(
            rate=self.rate,
            channel_names=self.channel_names,
            encoding=self.encoding,
            stream=self.stream,
        )

    def __post_init__(self) -> None:
        if self.task == "events":
            raise InputError("Events are for `train --detect` alone. Leave out --task events.")
        if self.task not in (None, *TARGETS):
            raise InputError(f"--task takes {', '.join(TARGETS)}, not {self.task!r}.")
        if self.cut is not None and self.task not in (None, "classes"):
            raise InputError("--cut makes two classes. Leave out --cut or --task.")
        if self.epoch is None:
            return
        tmin, tmax = self.epoch
        if not (isfinite(tmax - tmin) and tmin < tmax):
            raise InputError(
                f"An epoch cannot run from {tmin:g} to {tmax:g} s. Give its start and then its "
                "end, in seconds after the event, for example --epoch -0.2,0.8."
            )
