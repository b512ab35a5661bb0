"""Where the cache lives, and writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


def cache_folder(name: str) -> Path:
    from platformdirs import user_cache_path

    root = os.environ.get("SOUNDMIND_CACHE") or user_cache_path("soundmind")
    folder = Path(root).expanduser() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends well."""
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
