"""What an unfinished run has done so far, kept so that the same run can go on from there.

A checkpoint is named by a hash of all that it depends on, holds no pickle, and is deleted when its
run has finished. One that is missing or damaged only means that its work is done again.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile

import numpy as np

from soundmind.cache import cache_folder, trimmed_afterwards
from soundmind.progress import announce
from soundmind.storage import atomically

Record: TypeAlias = dict[str, Any]
"""Each value is an array, or else what JSON can hold."""

_DIGITS = 32
_PLAIN = "plain values"
# The checkpoint of the running job, and then those of its stages.
_job_paths: ContextVar[list[Path] | None] = ContextVar("job_paths", default=None)


def digest_of(*parts: object) -> str:
    """Arrays count by their content, and all else by its `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr((part.dtype, part.shape)).encode() + part.tobytes())
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:_DIGITS]


class Checkpoints:
    """Names the checkpoints of one run."""

    def __init__(self) -> None:
        self.paths: list[Path] = []
        self.resumed = 0
        """How many of them an earlier run had finished or begun."""

    def path(self, digest: str) -> Path:
        self.resumed += digest in self._earlier
        self.paths.append(cache_folder("checkpoints") / f"{digest}.resume")
        return self.paths[-1]

    @cached_property
    def _earlier(self) -> set[str]:
        return {path.name[:_DIGITS] for path in cache_folder("checkpoints").iterdir()}


@contextmanager
def resumable() -> Iterator[Checkpoints]:
    """A run's checkpoints, which are deleted if this block ends well."""
    checkpoints = Checkpoints()
    with trimmed_afterwards():
        yield checkpoints
        for path in checkpoints.paths:
            path.unlink(missing_ok=True)


def remembered(work: Callable[[], Record], path: Path | None) -> Record:
    """The record at `path`, or else what `work` returns, which is then stored there."""
    if path is None:
        return work()
    if (record := load(path)) is None:
        token = _job_paths.set(paths := [path])
        try:
            record = work()
        finally:
            _job_paths.reset(token)
        save(path, record)
        for stage in paths[1:]:
            stage.unlink(missing_ok=True)
    return record


def stage_path(identify: Callable[[], str]) -> Path | None:
    """Where a stage of the work in `remembered` may save itself, or None outside such work.

    `identify` gives a digest that tells it from the other stages of that work.
    """
    if not (paths := _job_paths.get()):
        return None
    paths.append(paths[0].with_stem(paths[0].stem + identify()))
    return paths[-1]


def save(path: Path, record: Mapping[str, Any]) -> None:
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    plain = json.dumps({name: value for name, value in record.items() if name not in arrays})
    arrays[_PLAIN] = np.frombuffer(plain.encode(), np.uint8)
    try:
        with atomically(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
    except OSError as error:
        _say_once(f"This run cannot be resumed if it stops: {path.parent}: {error.strerror}.")


def load(path: Path) -> Record | None:
    # The archive has a checksum for each array.
    with (
        suppress(OSError, BadZipFile, EOFError, KeyError, ValueError, NotImplementedError),
        path.open("rb") as file,
        np.load(file, allow_pickle=False) as archive,
    ):
        arrays = dict(archive)
        return json.loads(arrays.pop(_PLAIN).tobytes()) | arrays
    return None


_say_once = cache(announce)


@cache
def source_digest() -> str:
    """The version would not do, since an install from git changes without a new one."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
