"""What a model remembers of its training data: how it was read, and whose it was."""

import hashlib
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from soundmind.data.dataset import Item
from soundmind.data.names.people import id_key
from soundmind.errors import InputError
from soundmind.phrases import printable

T = TypeVar("T")

_STATED_BY_FILES = ("rate", "channel_names")


class ReadingOptions(BaseModel):
    """The options that training was given."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    rate: float | None = None
    channel_names: tuple[str, ...] | None = None
    encoding: str | None = None
    stream: str | None = None
    channels: tuple[str, ...] | None = None
    formats: tuple[str, ...] = ()
    """Of the training recordings. Only those are assumed to have training's rate and names."""
    bids: bool = False
    """Whether a BIDS recording's channels.tsv and events.tsv are read. Format 1 did not."""

    def sound_channels(self, present: Sequence[str]) -> tuple[str, ...] | None:
        """Those of a sound that the model listens to. One channel alone leaves no choice."""
        return self.channels if len(present) > 1 else None

    def opened(
        self,
        read: Callable[[dict[str, Any]], T],
        given: Mapping[str, Any],
        formats_of: Callable[[T], Iterable[str]],
    ) -> T:
        """`read(given)`, with training's value for each option that it turns out to need."""
        try:
            return read(dict(given))
        except InputError as error:
            known = self.model_dump(exclude={"channels", "formats", "bids"}, exclude_none=True)
            needed = {
                name: value
                for name, value in known.items()
                if given.get(name) is None and re.search(rf"{_flag(name)}\b|{name}=", str(error))
            }
            if not needed:
                raise
            hinted = InputError(f"{error} The model was trained with {_as_typed(known)}")
        assumes_header = needed.keys() & _STATED_BY_FILES
        if assumes_header and not self.formats:
            raise hinted
        found = self.opened(read, {**given, **needed}, formats_of)
        if assumes_header and not set(formats_of(found)) <= set(self.formats):
            raise hinted
        return found


class KnownIds(BaseModel):
    """The people and sources that a model was trained on, as keyed hashes of their ids."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    key: str
    """Each model has its own, so that two models do not show whom they share."""
    hashes: tuple[str, ...]

    @classmethod
    def of(cls, items: Iterable[Item], seed: str) -> Self:
        key = hashlib.sha256(seed.encode()).hexdigest()[:32]
        return cls(key=key, hashes=tuple(sorted({h for i in items for h in _hashes(key, i)})))

    def holds(self, items: Iterable[Item]) -> list[bool]:
        known = set(self.hashes)
        return [not known.isdisjoint(_hashes(self.key, item)) for item in items]


def _hashes(key: str, item: Item) -> list[str]:
    # The column does not count: the same ids may be taken for people once and for sources later.
    ids = (id_key(name).encode(errors="replace") for name in (item.subject, item.source) if name)
    return [hashlib.blake2b(own, key=key.encode()[:64], digest_size=8).hexdigest() for own in ids]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _as_typed(options: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        return f"{value:g}" if isinstance(value, float) else ",".join(value)

    words = [
        word
        for name, value in options.items()
        for word in (_flag(name), value if isinstance(value, str) else text(value))
    ]
    return printable(shlex.join(words)[:2000])
