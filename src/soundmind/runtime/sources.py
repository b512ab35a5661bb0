"""What users name for predicting: recordings, and folders and tables that stand for many.

The service must not come through here, since an uploaded table could name any file of its host.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np

from soundmind.data.discovery.files import files_in
from soundmind.data.discovery.sheets import EXCEL_SUFFIXES
from soundmind.data.labels.transcripts import is_transcript
from soundmind.errors import InputError, OnFailure, all_or_raise, attempting
from soundmind.io import TEXT_SUFFIXES
from soundmind.io.refusals import with_place
from soundmind.recording import Array, Recording
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import Options, Part, open_recording, parts_of

if TYPE_CHECKING:
    from soundmind.data.discovery.listing import Row
    from soundmind.data.discovery.sheets import Sheet

Opened: TypeAlias = list[Part] | InputError

_SPAN_COLUMNS = frozenset({"trial", "start", "stop"})
_USED_COLUMNS = _SPAN_COLUMNS | {"path", "duration", "text", "face"}


class Sources:
    """A source or a list of them, as the parts of each recording or of each row of a table."""

    def __init__(
        self,
        source: Any,
        manifest: Manifest,
        columns: Mapping[str, str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._given: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
        self._manifest, self._columns, self._options = manifest, columns, options
        self._text_alone = not manifest.front_end.reads_signal
        self.has_listing = False
        """Whether `open` has met a folder or a table."""

    def open(self, on_failure: OnFailure = None) -> list[list[Part]]:
        """Without `on_failure`, one error lists all that cannot be used."""
        opened: list[Opened] = []
        for number, source in enumerate(self._given, 1):
            is_nameless = isinstance(source, np.ndarray) and len(self._given) > 1
            try:
                opened += [self._item(source, number)] if is_nameless else self._open(source)
            except InputError as error:
                opened.append(error)
        if self._columns and not self.has_listing:
            all_or_raise(opened)
            raise InputError("--column is for a table that lists recordings. Leave it out.")
        return all_or_raise(opened, on_failure)

    def _item(self, array: Array, number: int) -> list[Part]:
        place = f"item {number}"
        try:
            parts = parts_of(array, self._manifest, **self._options)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        return [replace(part, recording=with_place(part.recording, place)) for part in parts]

    def _open(self, source: Any) -> Iterator[Opened]:
        whole = partial(parts_of, manifest=self._manifest, **self._options)
        path = Path(source) if isinstance(source, str | PathLike) else None
        if path and path.is_dir():
            self.has_listing = True
            yield from map(attempting(whole), self._files_in(path))
        elif path and (sheet := self._table(path)):
            self.has_listing = True
            yield from self._rows_of(sheet, path.parent)
        else:
            yield whole(source)

    def _files_in(self, folder: Path) -> list[Path]:
        from soundmind.data.discovery.folder import recordings_among

        files = files_in(folder)
        found = filter(is_transcript, files.values()) if self._text_alone else ()
        if paths := list(found) or list(
            recordings_among(files, self._options.get("encoding")).values()
        ):
            return paths
        raise InputError(f"{folder} holds no recordings. Give a folder of EEG or sound files.")

    def _table(self, path: Path) -> "Sheet | None":
        """None for all else, such as a table of samples, which may be a CSV file too."""
        suffix = path.suffix.lower()
        if suffix not in TEXT_SUFFIXES | EXCEL_SUFFIXES or not path.is_file():
            return None
        from soundmind.data.discovery.folder import is_table
        from soundmind.data.discovery.table import locate_columns, open_table
        from soundmind.data.options import DataOptions

        if (self._text_alone and is_transcript(path)) or not is_table(
            path, self._options.get("encoding")
        ):
            return None
        options = DataOptions(columns=self._columns, encoding=self._options.get("encoding"))
        sheet = open_table(path, options)
        lists_files = "path" in locate_columns(sheet, self._columns)
        return sheet if lists_files or self._text_alone or suffix in EXCEL_SUFFIXES else None

    def _rows_of(self, sheet: "Sheet", folder: Path) -> Iterator[Opened]:
        from soundmind.data.discovery.cleaning import clean_rows
        from soundmind.data.discovery.listing import Listing
        from soundmind.data.discovery.table import list_table
        from soundmind.data.options import DataOptions

        listing = Listing()
        # With a label named, a table that has none is not asked which column holds it.
        list_table(sheet, folder, folder, DataOptions(columns=self._columns, label="-"), listing)
        for row in listing.rows:
            row.cells = {name: cell for name, cell in row.cells.items() if name in _USED_COLUMNS}
        clean_rows(listing)
        recording_of = cache(partial(open_recording, manifest=self._manifest, **self._options))
        for row in listing.rows:
            try:
                yield self._parts_of_row(row, recording_of)
            except InputError as error:
                yield InputError(f"{row.place}: {error}")
        listing.raise_problems()

    def _parts_of_row(self, row: "Row", recording_of: Callable[[Any], Recording]) -> list[Part]:
        text = row.cells.get("text") or self._options.get("text")
        face = row.cells.get("face") or self._options.get("face")
        if row.origin is None or not row.cells.keys() & _SPAN_COLUMNS:
            options = self._options.copy()
            options["text"], options["face"] = text, face
            return parts_of(row.origin, self._manifest, **options)
        recording = recording_of(row.origin)
        trials: Sequence[int | None] = range(1, len(recording.trials) + 1) or [None]
        # For a continuous recording, the column only numbers the rows.
        if recording.trials and (asked := row.cells.get("trial")):
            if not asked.isdecimal():
                raise InputError(f"{row.path} has the trial {asked!r}. Give a number from 1 up.")
            trials = [int(asked)]
        parts = []
        for number in trials:
            piece = recording if number is None else recording.trial(number)
            start, stop = row.seconds("start"), row.seconds("stop")
            if start is not None or stop is not None:
                start, stop = start or 0.0, piece.duration_s if stop is None else stop
                piece = piece.span(start, stop)
            parts.append(Part(piece, number, start, stop, text, Path(face) if face else None))
        return parts
