"""Counts, lists and users' text, as messages give them and as users type them."""

import re
from collections.abc import Iterable, Sequence

# Control characters, and those that turn the direction of writing.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def examples(names: Iterable[str], most: int = 3) -> str:
    """The first few distinct names, for a message."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (" and others" if len(distinct) > most else "")


def listed(names: Sequence[str] | None) -> tuple[str, ...] | None:
    """Names that come in a sequence, or in one text with commas between."""
    if isinstance(names, str):
        return tuple(filter(None, map(str.strip, names.split(","))))
    return None if names is None else tuple(names)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def encodable(text: str) -> str:
    r"""The bytes of a file's name that are not UTF-8 become escapes, as in `caf\udce9.wav`.

    JSON reads such an escape back as the name that Python opens.
    """
    return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """Labels and file names stay text: a terminal would obey the control characters in them."""
    return _UNPRINTABLE.sub(" ", encodable(text))
