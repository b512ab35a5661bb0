"""A run's folder: never overwritten by accident, and never left half written."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from soundmind.errors import InputError

RESULTS = "results.json"
_STAGING = ".soundmind-partial-"


@contextmanager
def staged_run(folder: Path, *, force: bool) -> Iterator[Path]:
    """Yield a folder to write into, whose files move to `folder` if the block ends well.

    Of an earlier run, only the files that it wrote are replaced.
    """
    _earlier_files(folder, force=force)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=folder))
    try:
        yield staging
        # Asked again, since another run may have finished here in the meantime.
        earlier = _earlier_files(folder, force=force)
        names = files_in(staging)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
        for name in (earlier & set(files_in(folder))) - set(names):
            (folder / name).unlink()
            # This stops at the first folder that is not empty, at the latest the run's own.
            with suppress(OSError):
                os.removedirs((folder / name).parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def write_results(staging: Path, results: dict[str, Any]) -> None:
    """Call this last: it lists the other files, as those that `--force` may replace."""
    content = results | {"files": files_in(staging)}
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    (staging / RESULTS).write_text(text + "\n", encoding="utf-8")


def files_in(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def _earlier_files(folder: Path, *, force: bool) -> set[str]:
    if file := next(filter(Path.is_file, (folder, *folder.parents)), None):
        raise InputError(f"{file} is a file. Give -o the name of a new folder.")
    if not folder.exists() or all(
        path.name.startswith((_STAGING, ".DS_")) for path in folder.iterdir()
    ):
        return set()
    try:
        results = json.loads((folder / RESULTS).read_text(encoding="utf-8"))
        files, _ = set(results["files"]), results["versions"]["soundmind"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} holds other files and is not a soundmind run, so nothing is written there, "
            "even with --force. Give -o a new or empty folder."
        ) from None
    if not force:
        raise InputError(
            f"{folder} holds a finished run. Give -o another folder, or pass --force to replace it."
        )
    return files
