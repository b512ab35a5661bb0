"""From clean rows to items: each file is opened once, and each row takes its part of it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from soundmind.data.dataset import Item
from soundmind.data.discovery.columns import COLUMNS, column_key, is_known
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.montage import with_dead_channels
from soundmind.data.labels.events import Cutter
from soundmind.data.options import DataOptions
from soundmind.errors import InputError, attempting
from soundmind.findings import Finding
from soundmind.io import TEXT_SUFFIXES, Reading, read
from soundmind.io.marks import with_marked_gaps
from soundmind.io.recent import holding
from soundmind.io.refusals import with_place
from soundmind.phrases import counted, examples
from soundmind.progress import in_parallel
from soundmind.recording import Recording

SKIP_HINT = "To go on without the files that cannot be read, pass --skip-unreadable."


def open_row(row: Row, options: DataOptions) -> Recording:
    in_memory = not isinstance(row.origin, Path)
    try:
        recording = read(
            row.origin,
            label_column=own_label_column(row, options),
            channels=(*(options.channels or ()), *row.eeg_channels) or None,
            **_reading_of(row, options),
        )
    except InputError as error:
        if in_memory:
            raise InputError(f"{row.path}: {error}") from error
        raise
    if in_memory:
        recording = replace(with_place(recording, row.path), name=row.path)
    recording = as_marked(recording, row)
    # EEG channels are picked later, once it is known which all recordings have.
    picks_sound = options.channels and recording.modality == "sound"
    return recording.pick(options.channels or ()) if picks_sound else recording


def as_marked(recording: Recording, row: Row) -> Recording:
    """Without the stretches and channels that the row's side files mark as bad."""
    if row.gaps:
        recording = with_marked_gaps(recording, row.gaps)
    return with_dead_channels(recording, row.bad_channels)


def _reading_of(row: Row, options: DataOptions) -> Reading:
    """A table may say how each file is read, in columns such as `read_rate`."""
    cells = {name: row.cells.get(column_key(f"read_{name}")) for name in Reading.__annotations__}
    own: dict[str, Any] = {name: cell for name, cell in cells.items() if cell}
    if "rate" in own:
        try:
            own["rate"] = float(own["rate"])
        except ValueError:
            raise InputError(f"read_rate is {own['rate']}. Give a number, in Hz.") from None
    return cast(Reading, {**options.reading(), **own})


def own_label_column(row: Row, options: DataOptions) -> str | None:
    """The column to predict, if no label table has it and the recording is a table that may."""
    column = options.label_column
    is_table = isinstance(row.origin, Path) and row.origin.suffix.lower() in TEXT_SUFFIXES
    is_own = column and is_table and row.events is None and column_key(column) not in row.cells
    return column if is_own else None


def open_recordings(listing: Listing, options: DataOptions) -> None:
    """Fill `listing.opened`. A file that fails leaves its problem on the listing instead."""

    @attempting
    def attempt(row: Row) -> Recording:
        files, size = [row.origin] if isinstance(row.origin, Path) else [], 0
        # What is wrong with a path is for the reader to say.
        with suppress(OSError, ValueError):
            size = sum(file.stat().st_size for file in files)
        with holding(files, expected_bytes=size):
            return open_row(row, options)

    rows = list({row.path: row for row in listing.rows if row.path not in listing.opened}.values())
    failed = {}
    for row, result in zip(rows, in_parallel(attempt, rows, "Opening recordings"), strict=True):
        if isinstance(result, InputError):
            failed[row] = str(result)
        else:
            listing.opened[row.path] = result
    if options.skip_unreadable and listing.opened:
        listing.findings += unreadable({row.path: cause for row, cause in failed.items()})
        listing.rows = [row for row in listing.rows if row.path in listing.opened]
        for file in (row.origin for row in failed if isinstance(row.origin, Path)):
            listing.unlisted.pop(file, None)
    else:
        for row, cause in failed.items():
            listing.reject(row, cause)
    listing.findings += _gathered(
        replace(finding, message=f"{path} {finding.message}", files=(path,))
        for path, recording in listing.opened.items()
        for finding in recording.findings
    )
    _require_mapped_columns(listing, options)
    for row in listing.rows:
        if own_label_column(row, options):
            # The column that the user names outranks a class folder.
            row.cells.pop("label", None)


def unreadable(causes: Mapping[str, str]) -> list[Finding]:
    """A finding for each file that is left out, from its path and the error that it gave."""
    return [
        Finding("unreadable", f"Left out a file that cannot be read: {cause}", (path,))
        for path, cause in causes.items()
    ]


def _require_mapped_columns(listing: Listing, options: DataOptions) -> None:
    """A table refuses a `--column` that it lacks. This refuses one that no table has seen."""
    rows = listing.rows
    had = {listing.event_column, *(name for row in rows for name in row.cells)}
    for ours, theirs in (options.columns or {}).items():
        is_own = column_key(ours) == "label" and any(own_label_column(r, options) for r in rows)
        # A table keeps a column that is named like one of ours under its new name alone.
        kept_as = column_key(ours if column_key(theirs) in COLUMNS else theirs)
        if rows and not (is_own or kept_as in had or any(row.place for row in rows)):
            others = examples(listing.event_columns, 12)
            raise InputError(
                f"--column {ours}={theirs} has no effect: no table of labels has that column. "
                + (f"The label files have {others}. " if others else "")
                + "A signal table gives only the label; take the rest from a table or --pattern."
            )


def _gathered(findings: Iterable[Finding]) -> list[Finding]:
    """One for all those that differ only in their file, their numbers or what follows a colon."""
    alike = defaultdict(list)
    for finding in findings:
        message = finding.message.removeprefix(finding.files[0])
        wording = re.sub(r"\S*\d\S*|s\b|\W", "", message.partition(": ")[0])
        alike[finding.kind, wording].append(finding)
    gathered = []
    for first, *others in alike.values():
        paths = tuple(dict.fromkeys(finding.files[0] for finding in (first, *others)))
        more = f" Likewise in {len(paths) - 1:,} more: {examples(paths[1:])}." if paths[1:] else ""
        gathered.append(replace(first, message=first.message + more, files=paths))
    return gathered


def cut_recordings(listing: Listing, options: DataOptions) -> list[Recording]:
    """Replace the rows by one for each item, and return the part of a recording that each is."""
    cutter = Cutter(options)
    rows = [row for row in listing.rows if row.path in listing.opened]
    could_skip = 0 < len(rows) < len(listing.rows)
    rows_in_file = Counter(row.path for row in rows)
    listing.rows, parts = [], []
    for row in rows:
        recording = listing.opened[row.path]
        if not recording.trials and (rows_in_file[row.path] == 1 or "start" in row.cells):
            # The file or the span is the trial, and the column only numbers it.
            row.cells.pop("trial", None)
        try:
            for piece in cutter.cut(row, recording):
                parts.append(_part(piece, recording))
                listing.rows.append(piece)
        except InputError as error:
            listing.reject(row, str(error))
    try:
        listing.raise_problems()
    except InputError as error:
        raise InputError(f"{error}\n{SKIP_HINT}" if could_skip else str(error)) from None
    cutter.report(listing)
    _note_times_after_breaks(rows, listing)
    return parts


def _note_times_after_breaks(rows: Iterable[Row], listing: Listing) -> None:
    """A break has no length here, but it has one on the clock that the user may have read."""
    paths = []
    for row in rows:
        recording, start_s = listing.opened[row.path], row.seconds("start")
        if start_s is not None and not recording.trials:
            first = next((low for low, high in recording.gaps if low == high), math.inf)
            paths += [row.path] if first < start_s * recording.rate else []
    if paths:
        listing.note(
            "layout",
            f"The recording pauses or loses samples before the start of "
            f"{counted(len(paths), 'row')}, in {examples(dict.fromkeys(paths))}. The columns start "
            "and stop count only the samples that are there.",
            paths,
            "If they are times on a clock or in the file's time column, subtract the time lost.",
        )


def make_item(row: Row, part: Recording) -> Item:
    cells = {column: text for column, text in row.cells.items() if text}
    return Item(
        row.path,
        part,
        label=cells.get("label"),
        subject=cells.get("subject"),
        session=cells.get("session"),
        source=cells.get("source"),
        fold=cells.get("fold"),
        split=cells.get("split"),
        trial=int(cells["trial"]) if "trial" in cells else None,
        start=row.seconds("start"),
        stop=row.seconds("stop"),
        text=cells.get("text", "" if "transcriber" in cells else None),
        face=Path(cells["face"]).absolute() if "face" in cells else None,
        transcriber=cells.get("transcriber"),
        other_columns={key: cell for key, cell in row.cells.items() if key and not is_known(key)},
    )


def _part(row: Row, recording: Recording) -> Recording:
    if "trial" in row.cells:
        recording = recording.trial(int(row.cells["trial"]))
    start_s, stop_s = row.seconds("start"), row.seconds("stop")
    return recording if start_s is None and stop_s is None else recording.span(start_s, stop_s)
