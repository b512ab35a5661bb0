"""Writing a file whole or not at all, never over another unasked, and noticing a change."""

import errno
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from soundmind.errors import InputError


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends well."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_free(path: Path, *, force: bool) -> None:
    """Refuse a name that is taken. Call this before the long work too, so that none is lost."""
    if file := next(filter(Path.is_file, path.parents), None):
        raise InputError(f"{file} is a file, not a folder. Give -o another name.")
    if path.is_dir():
        raise InputError(f"{path} is a folder, so no file can be written there.")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists. Give -o another name, or pass --force to replace it.")


@contextmanager
def output_file(path: Path, *, force: bool) -> Iterator[Path]:
    """`atomically` for a file that users named: only with `force` does it replace another."""
    require_free(path, force=force)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomically(path) as partial:
        yield partial
        require_free(path, force=force)


@contextmanager
def if_disk_is_full(message: str) -> Iterator[None]:
    """The system's own error names neither the disk nor a remedy."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(message) from error


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def stamps(paths: Iterable[Path]) -> list[tuple[int, int]]:
    """Each file's size and the time at which it was written."""
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]
