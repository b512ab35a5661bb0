"""What the first lines of a signal table say: where the samples start and what the columns are.

This is also where the exports of Emotiv, OpenBCI, Muse and BrainFlow are told apart.
"""

import csv
import os
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from soundmind.io.clocks import is_unix_time
from soundmind.io.delimited import SPACES, Dialect, decoding, first_lines, is_number, sniff
from soundmind.io.refusals import Refusal
from soundmind.signal.electrodes import eeg_indices, is_electrode

UNNAMED = "EEG"
PLAIN = "text table"
"""The format of a table that is no headset's export."""

_RATE = re.compile(
    r"\b(?:sampl(?:e|ing)[\s_]*(?:rate|freq\w*)|sampling|s?rate|fs|sfreq)\s*(?:[(\[]hz[)\]])?"
    r"\s*[:=\t]\s*(?:eeg_)?(\d+(?:\.\d+)?)\s*(k?)",
    re.I,
)
_UNIT = re.compile(r"[(\[]?([uµμmn]?v|m?s|sec|g|hz|-)[)\]]?", re.I)
# A spreadsheet's #DIV/0! or #N/A is a damaged sample, not a comment.
_COMMENT = re.compile(r"%|#(?![A-Z/0]+[!?]$|N/A$)")
_CLOCK_TIME = re.compile(r"[\d/.: T-]*\d:\d\d[\d:.,+Z APM-]*")
_ITEM_COLUMN = re.compile(r".*(path|file|filename|file_name)|start|stop|onset|duration", re.I)
_PERSON_COLUMN = re.compile(r"(participant|subject|patient|speaker).*|id", re.I)
# BrainFlow writes no header: a counter, the EEG, other sensors, a Unix time and a marker.
# The number of columns tells the board, and so the number of EEG channels and the usual rate.
_BRAINFLOW_BOARDS = {
    8: (4, 256.0),  # Muse
    15: (4, 200.0),  # Ganglion
    24: (8, 250.0),  # Cyton
    32: (16, 125.0),  # Cyton with Daisy
    35: (32, 512.0),  # FreeEEG32
}


@dataclass(frozen=True)
class TableHeader:
    dialect: Dialect
    first_line: int
    """Where the samples start, counted from 0."""
    width: int
    names: tuple[str, ...] | None
    """One for each column. `UNNAMED` stands for a channel that has only a number."""
    format: str = PLAIN
    rate: float | None = None
    usual_rate: float | None = None
    """The headset's, which can be set otherwise."""


def looks_like_signal_table(path: str | os.PathLike[str], encoding: str | None = None) -> bool:
    """Whether a text file starts like samples, not like a label table, label track or prose."""
    try:
        # Only digits count here. A signal in another encoding must reach the reader, which
        # refuses it by name, and not be passed over as prose.
        with decoding(encoding) as codec:
            lines = first_lines(Path(path), codec, errors="ignore")
        header = read_table_header([line.replace("\0", "") for line in lines])
    except (Refusal, OSError, ValueError, csv.Error):
        return False
    rows = [row for line, row in header.dialect.opening.items() if line >= header.first_line]
    if header.names is not None:
        if any(map(_ITEM_COLUMN.fullmatch, header.names)):
            return False
        columns = eeg_indices(header.names)
        if sum(is_electrode(header.names[column]) for column in columns) >= 2:
            return True
        if any(map(_PERSON_COLUMN.fullmatch, header.names)):
            return False
        return len(rows) >= 8 and bool(columns) and _are_numbers(rows[0], columns)
    # An Audacity track: start, stop and perhaps a label, which may be a number.
    if header.dialect.separator == "\t" and header.width <= 3 and _are_spans(rows):
        return False
    return len(rows) >= 8


def read_table_header(lines: list[str]) -> TableHeader:
    dialect = sniff(lines)
    rows = dialect.opening
    first_line = next((line for line, row in rows.items() if _is_samples(row, dialect.width)), None)
    if first_line is None:
        raise Refusal(
            "has no rows of numbers. A signal table has a column for each channel and a row for "
            "each sample."
        )
    above = [row for line, row in rows.items() if line < first_line]
    below = [row for line, row in rows.items() if line >= first_line]
    width = max(map(len, below))
    preamble = "\n".join("\t".join(row) for row in above)
    rate = _stated_rate(preamble)

    names = _header_row(above, dialect)
    if match := re.search(r"labels:([^\t,;]+)", preamble):
        names = match[1].split()
        return TableHeader(dialect, first_line, len(names), tuple(names), "Emotiv TestBench", rate)
    if "%OpenBCI" in preamble:
        names = _openbci_names(names, preamble, width)
        return TableHeader(dialect, first_line, len(names), tuple(names), "OpenBCI", rate)
    if names is None and (board := next(filter(None, map(_brainflow_board, below[:3])), None)):
        count, board_rate = board
        names = ["Counter", *[UNNAMED] * count, *["Aux"] * (width - count - 3), "Time", "Marker"]
        return TableHeader(dialect, first_line, width, tuple(names), "BrainFlow", None, board_rate)
    if names is None:
        return TableHeader(dialect, first_line, width, None, rate=rate)

    # pandas and R leave the column of row numbers without a name.
    names = [name or "Index" for name in names]
    kind, usual_rate = _headset(names)
    return TableHeader(dialect, first_line, len(names), tuple(names), kind, rate, usual_rate)


def _is_samples(row: list[str], width: int) -> bool:
    cells = [cell for cell in row if cell]
    if 2 * len(row) < width or _COMMENT.match(row[0]):
        return False
    # A header may only number the columns: from 0 as pandas does, or from 1.
    counting = [str(number) for number in range(len(cells) + 1)]
    if (len(cells) > 1 and cells == counting[:-1]) or (len(cells) > 3 and cells == counting[1:]):
        return False
    values = sum(is_number(cell) or bool(_CLOCK_TIME.fullmatch(cell)) for cell in cells)
    return 2 * values >= len(cells) and (values == len(cells) or len(row) >= width)


def _are_numbers(row: list[str], columns: list[int]) -> bool:
    return all(column < len(row) and is_number(row[column]) for column in columns)


def _are_spans(rows: list[list[str]]) -> bool:
    spans = [row for row in rows if row[0] != "\\"]
    return all(
        _are_numbers(row, [0, 1]) and 0 <= _value(row[0]) <= _value(row[1]) for row in spans
    ) and all(_value(a[0]) <= _value(b[0]) for a, b in pairwise(spans))


def _value(cell: str) -> float:
    return float(cell.replace(",", "."))


def _stated_rate(preamble: str) -> float | None:
    match = _RATE.search(re.sub(r"(?<=\d),(?=\d)", ".", preamble))
    return float(match[1]) * (1000 if match[2] else 1) if match else None


def _header_row(above: list[list[str]], dialect: Dialect) -> list[str] | None:
    """The last row above the samples that names every column, passing over a row of units."""
    width = dialect.width
    for row in reversed(above):
        is_units = 2 * sum(bool(cell and _UNIT.fullmatch(cell)) for cell in row) > len(row)
        if is_units or any(_RATE.search(cell) for cell in row):
            continue
        if all(is_number(cell) for cell in row if cell):
            return [UNNAMED if cell else "" for cell in row] if len(row) >= width else None
        # np.savetxt puts "# " before the header.
        names = [row[0].lstrip("#% "), *row[1:]][row[0] in ("#", "%") :]
        # Rows may leave out their last cells, but between spaces more words make a title.
        if len(names) == width or (len(names) > width and dialect.separator != SPACES):
            return names
        if sum(map(is_electrode, names)) >= 2:
            raise Refusal(
                f"names {len(names)} columns in its header, but its rows have {width}. "
                "Give each column a name."
            )
    return None


def _openbci_names(names: list[str] | None, preamble: str, width: int) -> list[str]:
    if names is not None:
        return [UNNAMED if name.startswith("EXG") else name for name in names]
    match = re.search(r"Number of channels = (\d+)", preamble)
    # The oldest files do not count their channels; they have the most that leave room for the
    # counter and three accelerometers.
    count = int(match[1]) if match else max((n for n in (8, 16) if n + 4 <= width), default=4)
    return ["Sample Index", *[UNNAMED] * count, *["Aux"] * (width - count - 1)]


def _brainflow_board(row: list[str]) -> tuple[int, float] | None:
    if len(row) < 5 or not _are_numbers(row, [0, len(row) - 2]):
        return None
    if not (is_unix_time(_value(row[-2])) and _value(row[0]).is_integer()):
        return None
    if len(row) not in _BRAINFLOW_BOARDS:
        raise Refusal(
            f"looks like a BrainFlow file, but no board that we know writes {len(row)} columns. "
            "Add a header row that names the EEG columns, such as Fp1 or ch1."
        )
    return _BRAINFLOW_BOARDS[len(row)]


def _headset(names: list[str]) -> tuple[str, float | None]:
    if "EEG.Counter" in names:
        return "EmotivPRO", None
    if "RAW_TP9" in names:
        return "Mind Monitor", 256.0
    if names[:3] == ["timestamps", "TP9", "AF7"]:
        return "muse-lsl", 256.0
    return PLAIN, None
