"""The study's table, which is updated around whatever the user has added to it."""

import codecs
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from soundmind.apps.nback.summary import Row
from soundmind.data.discovery.columns import column_key, is_known
from soundmind.data.discovery.sheets import read_sheet, write_table
from soundmind.errors import InputError
from soundmind.io import Reading
from soundmind.phrases import listed
from soundmind.storage import atomically

_COLUMNS = ("path", "label", "subject", "session", "start", "stop", "rest")

_Line = dict[int, str]
"""A row's cells by place, since the user's columns may have one name, or none."""


class StudyTable:
    def __init__(self, study: Path, encoding: str | None, *, force: bool) -> None:
        self.path = study / "study.csv"
        self._header = list(_COLUMNS)
        self._lines: list[_Line] = []
        if not self.path.exists():
            return
        # We write UTF-8, whatever the recording is in. A spreadsheet may have saved it otherwise.
        is_as_written = self.path.read_bytes().startswith(codecs.BOM_UTF8)
        sheet = read_sheet(self.path, is_known, None if is_as_written else encoding)
        if lacking := [name for name in ("path", "session", "rest") if name not in sheet.keys]:
            if force:
                return
            raise InputError(
                f"{self.path} is not this task's table, since it has no {lacking[0]} column. "
                "Move it away, or pass --force to replace it."
            )
        self._header = list(sheet.header)
        self._lines = [dict(enumerate(cells)) for cells in sheet.rows.values()]

    def path_to(self, recording: Path) -> str:
        path = str(recording.resolve())
        with suppress(ValueError):  # Windows has no relative path to another drive.
            path = Path(os.path.relpath(path, self.path.parent.resolve())).as_posix()
        return path

    def reading_of(self, path: str) -> Reading:
        """The options that this recording was linked with before."""
        own = next((line for line in self._lines if self._path_of(line) == path), {})
        cells = {name: self._get(own, f"read_{name}") for name in Reading.__annotations__}
        options: dict[str, Any] = {name: cell for name, cell in cells.items() if cell}
        if rate := options.get("rate"):
            try:
                options["rate"] = float(rate)
            except ValueError:
                raise InputError(f"{self.path} gives {path} the rate {rate}. Write Hz.") from None
        return cast(Reading, options)

    def update(self, rows: Sequence[Row], reading: Reading) -> list[str]:
        """Put in the rows of one recording and person, and give warnings.

        A row takes the place of an earlier one for its rest that names this file or one that is
        gone, as after renaming.
        """
        path, subject, warnings = rows[0]["path"], rows[0]["subject"], []
        names = {path} | {
            self._path_of(line)
            for line in self._lines
            if any(self._is_rest_of(line, row) for row in rows)
            and not (self.path.parent / self._path_of(line)).exists()
        }
        earlier = [line for line in self._lines if self._path_of(line) in names]
        others = [line for line in self._lines if self._path_of(line) not in names]
        for line in earlier:
            self._set(line, {"path": path})
        options = {f"read_{name}": _as_cell(value) for name, value in reading.items()}
        for row in rows:
            rest = f"The rest {row['rest']} the task"
            line = next((line for line in earlier if self._is_rest_of(line, row)), {})
            if not line:
                self._lines.append(line)
            elif (label := self._get(line, "label")) != row["label"]:
                warnings.append(f"{rest} had the label {label!r}. Its score is {row['label']}.")
            earlier = [other for other in earlier if other is not line]
            self._set(line, row | options)
            warnings += (
                f"{rest} is also linked to {self._path_of(other)}. If it is a copy, delete its row."
                for other in others
                if self._is_rest_of(other, row)
            )
        # What is left was placed by another clock, unless the user or another person put it there.
        misplaced = {
            id(line)
            for line in earlier
            if self._get(line, "rest") and self._get(line, "subject") == subject
        }
        self._lines = [line for line in self._lines if id(line) not in misplaced]
        return warnings

    def write(self) -> None:
        places = range(len(self._header))
        with atomically(self.path) as partial:
            write_table(partial, self._header, (map(line.get, places) for line in self._lines))

    def _is_rest_of(self, line: _Line, row: Row) -> bool:
        return all(self._get(line, name) == row[name] for name in ("session", "rest"))

    def _path_of(self, line: _Line) -> str:
        return self._get(line, "path").replace("\\", "/")

    def _place(self, name: str) -> int:
        """Past the last column if there is none of this name."""
        return [*map(column_key, self._header), column_key(name)].index(column_key(name))

    def _get(self, line: _Line, name: str) -> str:
        return line.get(self._place(name), "")

    def _set(self, line: _Line, cells: Mapping[str, str]) -> None:
        for name, cell in cells.items():
            if (place := self._place(name)) == len(self._header):
                self._header.append(name)
            line[place] = cell


def _as_cell(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, int | float) else ",".join(listed(value) or ())
