"""Keeps the files that were parsed last.

Some formats must be parsed whole. Their recordings ask here on each fetch instead of holding
their samples, so thousands can be open at once, and a file of many trials is still parsed once.
"""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
# Parsing takes about as much again, for a moment.
_MOST_HELD_BYTES = 2**30
_LARGE_BYTES = 2**24

_entries: OrderedDict[tuple[Any, ...], tuple[Any, int]] = OrderedDict()
_parsing: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
_large: dict[Path, int] = {}
_holders: Counter[Path] = Counter()
_held_bytes: dict[Path, int] = {}
_lock = threading.Condition()


def parsed(parse: Callable[..., T], path: Path, *arguments: Hashable) -> T:
    """`parse(path, *arguments)`, reused while it is recent and the file is unchanged."""
    status = path.stat()
    key = (parse, path, status.st_mtime_ns, status.st_ctime_ns, status.st_size, arguments)
    with _lock:
        turn = _parsing.setdefault(key, threading.Lock())
    # Threads that want the same file wait for the first; those that want another do not.
    with turn:
        with _lock:
            if key in _entries:
                _entries.move_to_end(key)
                return _entries[key][0]
        value = parse(path, *arguments)
        size = max(_ENTRY_BYTES, _n_bytes(value))
        with _lock:
            _entries[key] = value, size
            if size >= _LARGE_BYTES:
                _large[path] = size
            _evict()
        return value


@contextmanager
def holding(files: Sequence[Path], *, expected_bytes: int = 0) -> Iterator[None]:
    """Work on a recording's files beside other threads, which may not evict them meanwhile.

    Otherwise large files would push each other out, and be parsed again for every block. So that
    more cores do not mean more memory, it waits while too many are held. A file's size is known
    from its last parse, or else taken to be `expected_bytes`.
    """
    if not files:
        yield
        return
    path = files[0]
    size = _large.get(path, expected_bytes)

    def has_room() -> bool:
        held = sum(_held_bytes.values())
        return path in _holders or not (size and held) or held + size <= _MOST_HELD_BYTES

    with _lock:
        _lock.wait_for(has_room)
        _holders[path] += 1
        _held_bytes[path] = size
    try:
        yield
    finally:
        with _lock:
            _holders[path] -= 1
            if not _holders[path]:
                del _holders[path], _held_bytes[path]
                if size:
                    _evict()
                _lock.notify_all()


def forget(path: Path) -> None:
    """Drop what is kept of a file that will not be read again."""
    with _lock:
        _large.pop(path, None)
        for key in [key for key in _entries if key[1] == path]:
            del _entries[key]


def on_demand(parse: Callable[..., Recording], path: Path, *arguments: Hashable) -> Recording:
    """The recording that `parse` builds in memory, but holding none of its samples."""

    def fetch(start: int, stop: int) -> Iterator[Array]:
        return parsed(parse, path, *arguments).fetch(start, stop)

    check_whole(path.stat().st_size)
    return replace(parsed(parse, path, *arguments), fetch=fetch)


def _evict() -> None:
    """Down to the budget, the oldest first. The latest entry stays, as does each held file's."""
    excess = sum(size for _, size in _entries.values()) - BUDGET_BYTES
    if excess <= 0:
        return
    spared = [
        next(reversed(_entries)),
        *{key[1]: key for key in _entries if key[1] in _holders}.values(),
    ]
    for key in list(_entries):
        if excess <= 0:
            break
        if key not in spared:
            excess -= _entries.pop(key)[1]


def _n_bytes(value: object) -> int:
    if isinstance(value, Recording):
        return 8 * len(value.channels) * value.n_samples
    if isinstance(value, Mapping):
        return sum(map(_n_bytes, value.values()))
    if isinstance(value, tuple):
        return sum(map(_n_bytes, value))
    return getattr(value, "nbytes", 0)
