"""The settings that say how to read a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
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
    """How to find recordings, label them and cut them into items. See docs/data.md."""

    name: str | None = None
    """What the report calls the data. By default the folder's or the table's name."""
    rate: float | None = None
    """In Hz, for files that state none."""
    channel_names: Sequence[str] | None = None
    """For files that state none."""
    channels: Sequence[str] | None = None
    """The electrodes or scalp regions to use."""
    pattern: str | None = None
    """Reads columns from paths, as in `{label}/{subject}_{}.wav`."""
    columns: Mapping[str, str] | None = None
    """Our name for a column -> the name that it has in the user's table."""
    label: str | None = None
    """The column to predict."""
    cut: float | None = None
    """Splits a score into `low` and, from this value up, `high`."""
    task: str | None = None
    """`classes`, `regression` or `tags`. By default the labels decide."""
    rename: Mapping[Any, Any] | None = None
    """The data's name for a class or tag -> its new one. An empty one leaves it out."""
    epoch: tuple[float, float] | None = None
    """Where an item starts and stops, in seconds after its event."""
    events: Mapping[str, str] | Mapping[int, str] | None = None
    """Event code -> class. Other events are left out."""
    trials: bool | None = None
    """Whether each EEG item is one trial, locked to its start. By default, short items of about
    one length are."""
    encoding: str | None = None
    """Of tables, annotations and side files that are not UTF-8, such as `cp1252` or `gbk`."""
    stream: str | None = None
    """The name of the stream to read from an XDF file that holds several."""
    skip_unreadable: bool = False
    """Leave out the files that cannot be read, with a finding."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(
                f"There is no option {unknown[0]}. Data is read with {', '.join(known)}. People go "
                "in subjects=, and a model's settings in settings={...}."
            )
        names = {name: listed(options.get(name)) for name in ("channel_names", "channels")}
        return cls(**{**options, **names})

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
