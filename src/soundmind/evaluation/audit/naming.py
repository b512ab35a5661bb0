"""How findings name the items that they concern."""

from collections.abc import Iterable

from soundmind.data.dataset import Item


def files_of(items: Iterable[Item]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item.path for item in items))


def place(item: Item) -> str:
    """The item's path, and where in that file it lies."""
    trial = "" if item.trial is None else f" trial {item.trial}"
    return item.path + trial + ("" if item.start is None else f" at {item.start:g} s")
