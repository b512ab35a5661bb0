"""CSV, TSV and Excel files as rows of text, and the CSV files that we write."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from soundmind.cells import NUMBER, as_text
from soundmind.data.discovery.columns import column_key
from soundmind.errors import InputError
from soundmind.io.tables.delimited import read_rows
from soundmind.phrases import examples

EXCEL_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
_LONGEST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Sheet:
    """A header and the rows below it, each as long as the header."""

    name: str
    header: list[str]
    rows: dict[int, list[str]]
    """By row number. In a text file, blank rows and titles are not counted."""

    @property
    def keys(self) -> list[str]:
        """The header, by `column_key`."""
        return [column_key(name) for name in self.header]

    def records(self) -> dict[int, dict[str, str]]:
        """Each row's cells by `keys`."""
        keys = self.keys
        return {number: dict(zip(keys, row, strict=True)) for number, row in self.rows.items()}


def read_sheet(path: Path, is_known: Callable[[str], bool], encoding: str | None = None) -> Sheet:
    """Read the table whose header has the most known column names, past any title above it."""
    is_excel = path.suffix.lower() in EXCEL_SUFFIXES
    pages = _excel_pages(path) if is_excel else [read_rows(path, encoding)]
    tops = [
        (page, index)
        for page in pages
        for index, cells in enumerate(page[:_LONGEST_TITLE_ROWS])
        if any(cells)
    ]
    if not tops:
        raise InputError(f"{path} is empty. A table needs a header and a row for each item.")
    page, top = max(tops, key=lambda at: len(set(filter(is_known, at[0][at[1]]))))
    header, *body = ([_unguarded(cell.strip()) for cell in cells] for cells in page[top:])
    # Tables that were joined end to end repeat their header.
    rows = {n: cells for n, cells in enumerate(body, top + 2) if any(cells) and cells != header}
    width = max(at for at, name in enumerate(header, 1) if name)
    overlong = [str(number) for number, cells in rows.items() if any(cells[width:])]
    if overlong and not is_excel and any(map(is_known, header)):
        raise InputError(
            f"{path} has more cells than its header's {width} in row {examples(overlong, 10)}. "
            "Name the extra column, or put quotes around a value that holds the separator."
        )
    return Sheet(str(path), header, rows)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file in which a spreadsheet finds no formula. `read_sheet` undoes the guard."""
    # Without the byte-order mark Excel garbles Chinese.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        for row in (header, *rows):
            texts = ("" if cell is None else str(cell) for cell in row)
            writer.writerow(f"'{text}" if _needs_guard(text) else text for text in texts)


def _needs_guard(text: str) -> bool:
    return text.startswith(tuple("=+-@\t\r'")) and not NUMBER.fullmatch(text)


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _needs_guard(text[1:]) else text


def _excel_pages(path: Path) -> list[list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            # The library cannot give the merged cells of an OpenDocument file.
            merged = path.suffix.lower() != ".ods"
            sheets = [book.get_sheet_by_name(n, load_merged_cells=merged) for n in book.sheet_names]
    except (CalamineError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again, or as CSV."
        ) from error
    pages = []
    for sheet in sheets:
        page = [[as_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
        # A person's name merged down over their rows is stored in the first row alone.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in page[top + 1 : bottom + 1]:
                row[left : left + 1] = page[top][left : left + 1]
        pages.append(page)
    return pages
