"""The cache folder: what is in it, and keeping it within its limit.

Any entry may vanish at any moment, so runs that share the cache need no lock on it. Only files
with names of our own making are ever deleted, since users choose the folder.
"""

import os
import re
import stat
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args
from uuid import uuid4

from soundmind.errors import InputError
from soundmind.storage import if_disk_is_full

if TYPE_CHECKING:
    from filelock import BaseFileLock

Part: TypeAlias = Literal["windows", "checkpoints", "encoders", "running"]

_DEFAULT_LIMIT_GB = 10.0
_OUR_NAMES = {
    part: re.compile(rf"{name}|\.{name}\.[0-9a-f]{{8}}\.partial")
    for part, name in {
        "windows": r"[0-9a-f]{40}",
        "checkpoints": r"[0-9a-f]{32,64}\.resume",
        "encoders": r"\w+-\d+-[0-9a-f]{40,64}\.(?:onnx|weights)",
        "running": r"[0-9a-f]{32}\.windows",
    }.items()
}
# A checkpoint saves more work than features do, so it outlasts those used up to a week later.
_GRACE_S: dict[Part, float] = {"windows": 0, "checkpoints": 7 * 86_400}
_ABANDONED_AFTER_S = 3600


def cache_root() -> Path:
    from platformdirs import user_cache_path

    if chosen := os.environ.get("SOUNDMIND_CACHE"):
        return Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111
    usual = user_cache_path("soundmind")
    return usual if _can_write(usual) else _stand_in() or usual


def hub_client() -> Any:
    """`huggingface_hub`, which reads when it is first used whether to report on that use."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub.constants

    return huggingface_hub


def downloaded(name: str, revision: str, *files: str) -> Path | None:
    """The folder in which the hub's client has put all these files of a commit, if it has.

    Importing the client's own look-up takes half as long as transcribing a sentence.
    """
    for root in hub_client().constants.HF_HUB_CACHE, cache_root() / "weights":
        folder = Path(root, f"models--{name.replace('/', '--')}", "snapshots", revision)
        if all(os.path.isfile(folder / file) for file in files):  # noqa: PTH113
            return folder
    return None


def download_options() -> dict[str, Any]:
    """For `hf_hub_download`, so that it keeps out of a home folder that cannot be written."""
    if _can_write(Path(hub_client().constants.HF_HUB_CACHE)):
        return {}
    # Looking there for a token fails too, and the weights are public.
    return {"cache_dir": cache_root() / "weights", "token": False}


def _can_write(folder: Path) -> bool:
    """Whether it can be written, or made, which is left until it is needed."""
    nearest = next(filter(os.path.exists, (folder, *folder.parents)), folder)
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)  # noqa: PTH112


def _stand_in() -> Path | None:
    """A folder among the temporary files, for containers and clusters with a read-only home."""
    import tempfile

    # Windows has no user numbers, and gives each user a folder of temporary files.
    user = os.getuid() if hasattr(os, "getuid") else None
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"soundmind-cache-{user or 0}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        # Anyone can make a folder of this name first, to read our features or to plant others.
        if user is None or (status.st_uid, stat.filemode(status.st_mode)[4:]) == (user, "------"):
            return folder
    return None


def cache_folder(part: Part) -> Path:
    folder = cache_root() / part
    if not _can_write(folder):
        raise InputError(
            f"The cache, {folder}, cannot be written. Set SOUNDMIND_CACHE to another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def full_cache_advice() -> str:
    return (
        f"The disk that holds the cache, {cache_root()}, is full. Free some space, run "
        "`soundmind cache --clear`, or set SOUNDMIND_CACHE to a folder on another disk."
    )


def limit_bytes() -> float:
    text = os.environ.get("SOUNDMIND_CACHE_GB") or str(_DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if 0 <= (limit := float(text)) < float("inf"):
            return limit * 1e9
    raise InputError(f"SOUNDMIND_CACHE_GB is {text!r}. Give gigabytes, as in 50 or 0.5.")


def cache_usage() -> dict[str, Any]:
    """Show how much the cache of features, checkpoints and encoders holds.

    Returns
    -------
    dict
        Its `folder`, its `limit_bytes`, the `bytes` in all, and under `parts` the `files` and
        `bytes` of each part.

    Examples
    --------
    >>> sorted(soundmind.cache_usage()["parts"])
    ['checkpoints', 'encoders', 'running', 'windows']
    """
    sizes = {part: [status.st_size for _, status in _files(part)] for part in get_args(Part)}
    return {
        "folder": str(cache_root()),
        "limit_bytes": round(limit_bytes()),
        "bytes": sum(map(sum, sizes.values())),
        "parts": {part: {"files": len(own), "bytes": sum(own)} for part, own in sizes.items()},
    }


def holds_features() -> bool:
    """Whether anything in the cache was made from recordings."""
    return any(next(_files(part), None) for part in get_args(Part) if part != "encoders")


def clear_cache(*, keep_encoders: bool = False) -> None:
    """Delete everything in the cache, except what running jobs are reading.

    Parameters
    ----------
    keep_encoders : bool
        Keep the prepared encoders, which hold nothing of your data.

    Examples
    --------
    >>> soundmind.clear_cache(keep_encoders=True)
    >>> soundmind.cache_usage()["parts"]["windows"]["files"]
    0
    """
    _remove_abandoned_scratch()
    for part in _GRACE_S if keep_encoders else (*_GRACE_S, "encoders"):
        for path, _ in _files(part):
            _remove(path)


@contextmanager
def trimmed_afterwards() -> Iterator[None]:
    """Only work that ends well trims, since the next run resumes from what the others leave."""
    limit_bytes()  # A wrong limit is refused before the long work.
    yield
    trim()


def trim() -> None:
    """Delete what killed runs left, then the entries used longest ago, down to the limit."""
    _remove_abandoned_scratch()
    entries = []
    for part, grace_s in _GRACE_S.items():
        for path, status in _files(part):
            if path.suffix != ".partial":
                entries.append((status.st_mtime + grace_s, status.st_size, path))
            elif status.st_mtime < time.time() - _ABANDONED_AFTER_S:
                _remove(path)
    excess = sum(size for _, size, _ in entries) - limit_bytes()
    for _, size, path in sorted(entries):
        if excess > 0:
            _remove(path)
            excess -= size


class Scratch:
    """A file in the cache that other processes can open, for as long as this object lives."""

    def __init__(self) -> None:
        _remove_abandoned_scratch()
        with if_disk_is_full(full_cache_advice()):
            self.path = cache_folder("running") / f"{uuid4().hex}.windows"
            lock = _lock_of(self.path)
            lock.acquire()
            self.discard = weakref.finalize(self, _discard, self.path, lock)
            self.path.touch()


def _lock_of(path: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)


def _discard(path: Path, lock: "BaseFileLock") -> None:
    _remove(path)
    lock.release()
    _remove(Path(lock.lock_file))


def _remove_abandoned_scratch() -> None:
    """The system releases the lock of a process that is killed."""
    for path, _ in _files("running"):
        with suppress(OSError):
            lock = _lock_of(path)
            lock.acquire()
            _discard(path, lock)


def _files(part: Part) -> Iterator[tuple[Path, os.stat_result]]:
    folder = cache_root() / part
    with (
        suppress(FileNotFoundError, NotADirectoryError, PermissionError),
        os.scandir(folder) as listing,
    ):
        for entry in listing:
            if _OUR_NAMES[part].fullmatch(entry.name) and entry.is_file():
                with suppress(FileNotFoundError):
                    yield folder / entry.name, entry.stat()


def _remove(path: Path) -> None:
    # Another run may have been first, and Windows keeps a file that is open.
    with suppress(FileNotFoundError, PermissionError):
        path.unlink()
