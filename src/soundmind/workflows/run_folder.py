"""A run's folder: never overwritten by accident, and never left half written."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from soundmind.errors import InputError
from soundmind.phrases import encodable
from soundmind.storage import if_disk_is_full

RESULTS = "results.json"
_WORK = ".soundmind-partial"


@contextmanager
def staged_run(folder: Path, *, force: bool) -> Iterator[Path]:
    """Yield a folder to write into, whose files move to `folder` if the block ends well.

    Of an earlier run, only the files that it wrote are replaced. One rename marks the new run as
    finished; if it is killed after that, the next run here moves the rest of its files.
    """
    if file := next(filter(Path.is_file, (folder, *folder.parents)), None):
        raise InputError(f"{file} is a file. Give -o the name of a new folder.")
    staging, finished = folder / _WORK / "writing", folder / _WORK / "finished"
    if not (folder / _WORK).exists():
        # Nothing at all is written into a folder that will be refused.
        _require_room(folder, force=force)
    full = f"The disk that holds {folder} is full. Free some space, and run again to resume."
    with if_disk_is_full(full), _alone_in(folder):
        _move_in(finished, folder)
        _require_room(folder, force=force)
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            for name in _names_in(staging):
                with (staging / name).open("r+b") as written:
                    os.fsync(written.fileno())
            staging.rename(finished)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        _move_in(finished, folder)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Keep other runs out of the folder, and leave nothing behind but a finished run."""
    work, is_new = folder / _WORK, not folder.exists()
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or give -o another folder."
        ) from None
    try:
        with lock:
            yield
    finally:
        with suppress(OSError):
            (work / "lock").unlink(missing_ok=True)
            work.rmdir()
            if is_new:
                folder.rmdir()


def _move_in(finished: Path, folder: Path) -> None:
    """results.json moves last, so this can be stopped anywhere and done again."""
    if (finished / RESULTS).exists():
        listed, present = _files_of_run(folder), set(_names_in(folder))
        earlier = present & ({RESULTS, *listed} if listed is not None else set())
        if theirs := sorted(present.intersection(_names_in(finished)) - earlier):
            raise InputError(
                f"{folder / theirs[0]} is not from an earlier run, so it is not replaced. Move it "
                f"away and run again. Until then the new run is in {finished}."
            )
        for name in earlier - {RESULTS, *(_files_of_run(finished) or ())}:
            (folder / name).unlink()
            # This stops at the first folder that is not empty, at the latest the run's own.
            with suppress(OSError):
                os.removedirs((folder / name).parent)
        for name in sorted(_names_in(finished), key=RESULTS.__eq__):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (finished / name).replace(folder / name)
    shutil.rmtree(finished, ignore_errors=True)


def write_results(staging: Path, results: dict[str, Any]) -> None:
    """Call this last: it lists the other files, as those that `--force` may replace."""
    content = results | {"files": _names_in(staging)}
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    (staging / RESULTS).write_text(encodable(text) + "\n", encoding="utf-8")


def _names_in(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def _files_of_run(folder: Path) -> list[str] | None:
    """What the run in this folder wrote, or None if there is no run."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        results = json.loads((folder / RESULTS).read_text(encoding="utf-8"))
        if results["versions"]["soundmind"]:
            return list(map(str, results["files"]))
    return None


def _require_room(folder: Path, *, force: bool) -> None:
    if all(path.name.startswith((_WORK, ".DS_")) for path in folder.glob("*")):
        return
    if _files_of_run(folder) is None:
        raise InputError(
            f"{folder} holds other files and is not a soundmind run, so nothing is written there, "
            "even with --force. Give -o a new or empty folder."
        )
    if not force:
        raise InputError(
            f"{folder} holds a finished run. Give -o another folder, or pass --force to replace it."
        )
