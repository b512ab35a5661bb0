"""The table format: a `path` column, and what is known about each path."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from soundmind.data.discovery.columns import COLUMNS, column_key, is_known, match_columns
from soundmind.data.discovery.files import Finder
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.sheets import Sheet, read_sheet
from soundmind.data.labels.label_formats import from_selections
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.io import is_recording
from soundmind.phrases import counted, examples
from soundmind.recording import Recording


def open_table(path: Path, options: DataOptions) -> Sheet:
    named = options.mapped.values()
    sheet = read_sheet(
        path, lambda name: is_known(name) or column_key(name) in named, options.encoding
    )
    return from_selections(sheet, options)


def locate_columns(sheet: Sheet, mapped: Mapping[str, str] | None) -> dict[str, int]:
    """Where our columns lie. Paths are known by their suffixes too; an empty column is none."""
    places = match_columns(sheet.header, mapped, sheet.name)
    lines = sheet.rows.values()
    for at, name in enumerate(sheet.header):
        if "path" in places or is_recording(name):
            break
        if 2 * sum(is_recording(_as_path(cells[at])) for cells in lines) > len(lines):
            places["path"] = at
    return {
        ours: at
        for ours, at in places.items()
        if ours in ("path", "label") or any(cells[at] for cells in lines)
    }


def list_table(
    sheet: Sheet, folder: Path, search_folder: Path | None, options: DataOptions, listing: Listing
) -> None:
    """Add a row for each of the sheet's. Paths start at `folder`."""
    places = locate_columns(sheet, options.columns)
    if not places.keys() & {"path", "text"}:
        raise InputError(
            f"{sheet.name} has no path column; its header reads: {examples(sheet.header, 12)}. "
            "Start it with a header such as path,label,subject, or pass --column path=NAME. "
            "For sentences without recordings, pass --column text=NAME."
        )
    if not sheet.rows:
        raise InputError(f"{sheet.name} has a header and no rows. Add a row for each item.")
    spare = [
        name
        for at, name in enumerate(sheet.header)
        if name and not is_known(name) and at not in places.values()
    ]
    labelled_otherwise = options.label or options.pattern or options.events or options.epoch
    if "label" not in places and spare and not labelled_otherwise:
        raise InputError(
            f"{sheet.name} has no label column. Pass --label with one of: {', '.join(spare)}."
        )

    if "path" not in places:
        _list_sentences(sheet, options, listing)
        return

    finder = Finder(folder, search_folder)
    for place, cells in named_cells(sheet, options, listing):
        path = _as_path(cells["path"])
        if cells.get("face"):
            cells["face"] = str(folder / _as_path(cells["face"]))
        row = Row(path, finder.find(path), cells, place)
        if path:
            listing.rows.append(row)
        else:
            listing.reject(row, "The path is empty. Fill it in, or remove the row.")
    if finder.searched_for:
        written, found = next(iter(finder.searched_for.items()))
        listing.note(
            "layout",
            f"{counted(len(finder.searched_for), 'path')} in {sheet.name} led to no file as "
            f"written and were found by name, such as {written} at {found}.",
            finder.searched_for,
        )


def _as_path(cell: str) -> str:
    """Windows writes backslashes, and its "Copy as path" puts quotes around them."""
    is_quoted = cell[:1] + cell[-1:] in ('""', "''", "\u201c\u201d", "\u2018\u2019")
    return (cell[1:-1].strip() if is_quoted else cell).replace("\\", "/")


def _list_sentences(sheet: Sheet, options: DataOptions, listing: Listing) -> None:
    listing.note(
        "layout",
        f"{sheet.name} has text and no path column, so its items are text alone.",
        next_step="If a column names recordings, pass --column path=NAME.",
    )
    for number, (place, cells) in zip(
        sheet.rows, named_cells(sheet, options, listing), strict=True
    ):
        name = f"row {number}"
        listing.opened[name] = Recording.blank(name)
        untimed = {key: cell for key, cell in cells.items() if key not in ("start", "stop")}
        listing.rows.append(Row(name, None, untimed, place))


def named_cells(
    sheet: Sheet, options: DataOptions, listing: Listing
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, and its cells under both the table's column names and ours."""
    places = locate_columns(sheet, options.columns)
    _note_guesses(sheet, places, options, listing)
    keys = [column_key(name) for name in sheet.header]
    for number, cells in sheet.rows.items():
        theirs = {key: cell for key, cell in zip(keys, cells, strict=True) if key not in COLUMNS}
        ours = {name: cells[at] for name, at in places.items()}
        yield f"{sheet.name}, row {number}", theirs | ours


def _note_guesses(
    sheet: Sheet, places: dict[str, int], options: DataOptions, listing: Listing
) -> None:
    chosen = {*options.mapped, "label"} if options.label else options.mapped
    guesses = [
        f"{sheet.header[at]} is read as the {ours}"
        for ours, at in places.items()
        if ours not in chosen and ours not in ("path", column_key(sheet.header[at]))
    ]
    if guesses:
        listing.note(
            "layout",
            f"In {sheet.name}, {', '.join(guesses)}.",
            next_step="If that is wrong, name the right column with --column OURS=THEIRS.",
        )
