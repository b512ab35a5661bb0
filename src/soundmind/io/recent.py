"""Keeps the files that were parsed last.

Some formats must be parsed whole. Their recordings ask here on each fetch instead of holding
their samples, so thousands can be open at once, and a file of many trials is still parsed once.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from soundmind.io.limits import check_whole
from soundmind.recording import Array, Recording

T = TypeVar("T")

BUDGET_BYTES = 256 * 2**20
# Even a tiny entry counts for something, which bounds their number.
_ENTRY_BYTES = 2**18

_entries: OrderedDict[tuple[Any, ...], tuple[Any, int]] = OrderedDict()
_parsing: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
_lock = threading.Lock()


def parsed(parse: Callable[..., T], path: Path, *arguments: Hashable) -> T:
    """`parse(path, *arguments)`, reused while it is recent and the file is unchanged."""
    status = path.stat()
    key = (parse, path, status.st_mtime_ns, status.st_size, arguments)
    with _lock:
        turn = _parsing.setdefault(key, threading.Lock())
    # Threads that want the same file wait for the first; those that want another do not.
    with turn:
        with _lock:
            if key in _entries:
                _entries.move_to_end(key)
                return _entries[key][0]
        value = parse(path, *arguments)
        with _lock:
            _entries[key] = value, max(_ENTRY_BYTES, _n_bytes(value))
            held = sum(size for _, size in _entries.values())
            while held > BUDGET_BYTES and len(_entries) > 1:
                held -= _entries.popitem(last=False)[1][1]
        return value


def forget(path: Path) -> None:
    """Drop what is kept of a file that will not be read again."""
    with _lock:
        for key in [key for key in _entries if key[1] == path]:
            del _entries[key]


def unpinned(parse: Callable[..., Recording], path: Path, *arguments: Hashable) -> Recording:
    """The recording that `parse` builds in memory, but holding none of its samples."""

    def fetch(start: int, stop: int) -> Iterator[Array]:
        return parsed(parse, path, *arguments).fetch(start, stop)

    check_whole(path.stat().st_size)
    return replace(parsed(parse, path, *arguments), fetch=fetch)


def _n_bytes(value: object) -> int:
    if isinstance(value, Recording):
        return 8 * len(value.channels) * value.n_samples
    if isinstance(value, Mapping):
        return sum(map(_n_bytes, value.values()))
    if isinstance(value, tuple):
        return sum(map(_n_bytes, value))
    return getattr(value, "nbytes", 0)
