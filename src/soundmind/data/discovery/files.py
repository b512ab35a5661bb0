"""Finding files: all those of a folder, and the one that a table's path means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from soundmind.io import is_recording
from soundmind.phrases import encodable

_CLUTTER = re.compile(
    r"\..*|~\$.*|thumbs\.db|desktop\.ini"
    r"|(.*[_ -])?(readme|licen[cs]e|changes|citation)(\.(txt|md|rst|pdf|html|cff))?",
    re.IGNORECASE,
)


def files_in(folder: Path) -> dict[str, Path]:
    """Every file by its sorted path in the folder, without clutter and our own finished runs."""
    files = {
        encodable((inside / name).as_posix()): folder / inside / name
        for inside, names in _walk(folder)
        for name in names
    }
    return dict(sorted(files.items()))


def empty_folders(folder: Path) -> list[str]:
    """The outermost folders in it that hold no file but clutter."""
    walked = dict(_walk(folder))
    # A folder that was not walked, as a run's or a hidden one is not, may hold anything.
    filled = [
        inside
        for inside, names in walked.items()
        if names
        or any(e.is_dir() and inside / e.name not in walked for e in (folder / inside).iterdir())
    ]
    used = {above for inside in filled for above in (inside, *inside.parents)}
    return sorted(inside.as_posix() for inside in walked.keys() - used if inside.parent in used)


def text_beside(file: Path) -> Path | None:
    """The `.txt` file that is named like a recording, if there is one."""
    if not file.name or file.suffix.lower() == ".txt":
        return None
    return next(filter(Path.is_file, map(file.with_suffix, (".txt", ".TXT"))), None)


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder's path within `folder`, and the names of its files."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        inside = here.relative_to(folder)
        # A link may lead back to any folder on the way here, or to one that holds it.
        is_loop = here.is_symlink() and any(
            (folder / above).resolve().is_relative_to(here.resolve()) for above in inside.parents
        )
        if is_loop or ("results.json" in names and {"predictions.csv", "report.html"} & set(names)):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield inside, [name for name in names if not _CLUTTER.fullmatch(name)]


class Finder:
    """Finds a table's files, even if it was written on another machine or gives bare names."""

    def __init__(self, table_folder: Path, search_folder: Path | None) -> None:
        self._table_folder = table_folder
        self._search_folder = search_folder
        self.searched_for: dict[str, Path] = {}
        """The paths that did not lead to a file as written, and the file that was found."""

    def find(self, path: str) -> Path:
        """The one file that the path can mean, or else the path as it stands."""
        written = self._table_folder / os.path.expanduser(path)  # noqa: PTH111 (Path's may raise)
        if os.path.lexists(written):
            return written
        wanted = _comparable(path)
        is_absolute = bool(PureWindowsPath(path).anchor)
        # One path must end with the whole of the other, or a missing sad/1.wav would be taken
        # for happy/1.wav.
        matches = [
            file
            for parts, file in self._by_name.get(wanted[-1] if wanted else "", [])
            if parts[-len(wanted) :] == wanted or (is_absolute and wanted[-len(parts) :] == parts)
        ]
        if len(matches) != 1:
            return written
        self.searched_for[path] = matches[0]
        return matches[0]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[tuple[str, ...], Path]]]:
        index = defaultdict(list)
        for path, file in (files_in(self._search_folder) if self._search_folder else {}).items():
            if is_recording(file):
                for spelling in (path, path.removesuffix(file.suffix)):
                    parts = _comparable(spelling)
                    index[parts[-1]].append((parts, file))
        return index


def _comparable(path: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", path).casefold()).parts
