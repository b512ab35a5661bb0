"""Writing a file whole or not at all, and noticing that one has changed."""

import errno
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends well."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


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
