"""A folder: a known layout, a label table that lies in it, or else its recordings one by one."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from soundmind.data.discovery.columns import SPLITS
from soundmind.data.discovery.files import empty_folders, files_in
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.paths import Pattern, fill_from_paths
from soundmind.data.discovery.sheets import EXCEL_SUFFIXES, Sheet
from soundmind.data.discovery.table import list_table, locate_columns, named_cells, open_table
from soundmind.data.labels.label_files import attach_label_files, is_label_file
from soundmind.data.layouts.bids import list_bids
from soundmind.data.layouts.file_names import RAVDESS_SILENT_VIDEO
from soundmind.data.layouts.public_sets import list_catalogue, list_deap, list_dresden
from soundmind.data.names.people import id_key
from soundmind.data.options import DataOptions
from soundmind.errors import InputError, all_or_raise, attempting
from soundmind.io import TEXT_SUFFIXES, is_recording, looks_like_signal_table
from soundmind.phrases import counted, examples

_LAYOUTS = (list_bids, list_catalogue, list_deap, list_dresden)


def list_folder(folder: Path, options: DataOptions, listing: Listing) -> None:
    files = files_in(folder)
    listing.unlisted = {file: path for path, file in files.items()}
    if not options.pattern:
        for list_layout in _LAYOUTS:
            list_layout(files, options, listing)
            if listing.rows:
                listing.is_known_layout = True
                return

    recordings = recordings_among(files, options.encoding)
    tables = list(_tables({p: file for p, file in files.items() if p not in recordings}, options))
    of_files = {file: sheet for file, sheet, columns in tables if "path" in columns}
    if of_files:
        _list_tables(of_files, folder, options, listing)
    else:
        listing.rows = [Row(path, file) for path, file in recordings.items()]
        _note_empty_folders(folder, listing)
    if not listing.rows:
        listing.raise_problems()
        held = f"only {examples(files)}" if files else "no files"
        raise InputError(
            f"{folder} holds no recordings that can be read: it has {held}. Give a folder of "
            "EEG or sound files, with a folder for each class."
        )
    complete_rows(listing, options, from_table=bool(of_files))
    for file, sheet, columns in tables:
        is_roster = columns & {"path", "subject"} == {"subject"}
        # With no table of files, a --column that the roster lacks is a mistake, and is refused.
        own = options.for_table(sheet.keys) if of_files else options
        if is_roster and _join_people(sheet, own, listing):
            del listing.unlisted[file]


def _list_tables(
    tables: dict[Path, Sheet], folder: Path, options: DataOptions, listing: Listing
) -> None:
    """List the rows of the one table of files, or of one for each split, such as train.csv."""
    are_splits = len(tables) > 1
    if are_splits and not all(file.stem.casefold() in SPLITS for file in tables):
        raise InputError(
            f"Several tables list recordings: {examples(map(str, tables), 8)}. "
            "Give the one to use in place of the folder."
        )
    for file, sheet in tables.items():
        listing.note("layout", f"The items are those that {listing.unlisted.pop(file)} lists.")
        first = len(listing.rows)
        list_table(sheet, file.parent, folder, options, listing)
        if are_splits:
            for row in listing.rows[first:]:
                row.cells.setdefault("split", file.stem)
                # Tables in different folders may call different files by one path.
                row.path = (file.parent.relative_to(folder) / row.path).as_posix()


def complete_rows(listing: Listing, options: DataOptions, *, from_table: bool) -> None:
    """Add what the files beside each recording and its path have to say."""
    attach_label_files(listing, options)
    pattern = Pattern(options.pattern) if options.pattern else None
    fill_from_paths(listing, pattern, from_table=from_table)


def is_table(file: Path, encoding: str | None = None) -> bool:
    suffix = file.suffix.lower()
    return suffix in EXCEL_SUFFIXES or (
        suffix in TEXT_SUFFIXES and not looks_like_signal_table(file, encoding)
    )


def _note_empty_folders(folder: Path, listing: Listing) -> None:
    if empty := empty_folders(folder):
        listing.note(
            "skipped",
            f"Passed over {counted(len(empty), 'empty folder')}: {examples(empty, 8)}.",
            empty,
            "If a class or a person is missing, copy their recordings again.",
        )


def recordings_among(files: dict[str, Path], encoding: str | None = None) -> dict[str, Path]:
    """The files that are recordings, and not tables, label tracks or transcripts."""
    named = {
        path: file
        for path, file in files.items()
        if is_recording(file) and not RAVDESS_SILENT_VIDEO.fullmatch(file.name)
        if not is_label_file(file)
    }
    texts = {file for file in named.values() if file.suffix.lower() in TEXT_SUFFIXES}
    stems = {file.with_suffix("") for file in named.values() if file not in texts}
    signals = {
        file for file in texts if file.with_suffix("") not in stems and not is_table(file, encoding)
    }
    # Among a class's signal tables, a file that does not look like one is a damaged one.
    kinds = {(file.parent, file.suffix) for file in signals}
    return {
        path: file
        for path, file in named.items()
        if file not in texts
        or file in signals
        or ("/" in path and (file.parent, file.suffix) in kinds)
    }


def _tables(files: dict[str, Path], options: DataOptions) -> Iterator[tuple[Path, Sheet, set[str]]]:
    """Each table in the folder or one below, with those of our columns that it has."""
    tables = [
        file
        for path, file in files.items()
        if path.count("/") <= 1 and file.suffix.lower() != ".txt"
        if is_table(file, options.encoding) and not is_label_file(file)
    ]
    sheets = all_or_raise(map(attempting(partial(open_table, options=options)), tables))
    for file, sheet in zip(tables, sheets, strict=True):
        if "predicted" not in sheet.keys:
            yield file, sheet, set(locate_columns(sheet, options.for_table(sheet.keys).columns))


def _join_people(sheet: Sheet, options: DataOptions, listing: Listing) -> bool:
    """Give each recording its person's row, and say whether the table was of use.

    A recording's person is its subject, or else the name of the file or of a folder that holds it.
    """
    # Rows that name nobody are notes or totals.
    entries = [cells for _, cells in named_cells(sheet, options, Listing()) if cells["subject"]]
    people = {id_key(cells["subject"]): cells for cells in entries}
    found = {row: cells for row in listing.rows if (cells := _entry(row, people))}
    # With several rows for a person, the table describes something else, such as trials.
    if not found or any(cells != people[id_key(cells["subject"])] for cells in entries):
        return False
    gives_labels = not any(row.cells.get("label") or row.events for row in listing.rows)
    for row, cells in found.items():
        row.cells = {k: v for k, v in cells.items() if k != "label"} | row.cells
        if gives_labels and "label" in cells:
            row.cells["label"] = cells["label"]
    strangers = [row.path for row in listing.rows if row not in found]
    message = f"{sheet.name} describes the people in {counted(len(found), 'recording')}."
    if strangers:
        message += f" It has no row for {examples(strangers)}."
    listing.note("layout", message, strangers)
    return True


def _entry(row: Row, people: dict[str, dict[str, str]]) -> dict[str, str] | None:
    subject = row.cells.get("subject")
    names = [subject] if subject else row.path.rsplit(".", 1)[0].split("/")
    return next((people[key] for key in map(id_key, names) if key in people), None)
