"""What the first lines of a signal table say: where the samples start and what the columns are.

This is also where the exports of Emotiv, OpenBCI, Muse, NeuroSky and BrainFlow are told apart.
"""

import csv
import math
import os
import re
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from soundmind.io.refusals import Refusal
from soundmind.io.tables.clocks import is_unix_time, measured_rate
from soundmind.io.tables.delimited import SPACES, Dialect, decoding, first_lines, is_number, sniff
from soundmind.signal.electrodes import eeg_indices, is_electrode

UNNAMED = "EEG"
PLAIN = "text table"
"""The format of a table that is no headset's export."""
BRAINFLOW = "BrainFlow"

_RATE = re.compile(
    r"\b(?:sampl(?:e|ing)[\s_]*(?:rate|freq\w*)|sampling|s?rate|fs|sfreq)\s*(?:[(\[]hz[)\]])?"
    r"\s*[:=\t]\s*(?:eeg_)?(\d+(?:\.\d+)?)\s*(k?)",
    re.I,
)
_UNIT = re.compile(r"[(\[]?([uµμmn]?v|m?s|sec|g|hz|-)[)\]]?", re.I)
# A spreadsheet's #DIV/0! or #N/A is a damaged sample, not a comment.
_COMMENT = re.compile(r"%|#(?![A-Z/0]+[!?]$|N/A$)")
_CLOCK_TIME = re.compile(r"(-?\d+ days?,? \+?)?[\d/.: T-]*\d:\d\d[\d:.,+Z APM-]*")
_ITEM_COLUMN = re.compile(r".*(path|file|filename|file_name)|start|stop|onset|duration", re.I)
_PERSON_COLUMN = re.compile(r"(participant|subject|patient|speaker).*|id", re.I)
# What headsets work out or measure beside the EEG, where `eeg_indices` would not know it.
_HEADSET_OWN = re.compile(
    r"attention|medit?ation|mellow|concentration|blink|poor|signal.?(level|strength)|headband"
    r"|heart.?rate|validation|impedance|resistance|eeg.?power|^eeg\.fw|^(pm|fe|mc)\."
    r"|(low|mid|high)(alpha|beta|gamma)|(alpha|beta|gamma)(low|mid|high)",
    re.I,
)


class _Board(NamedTuple):
    n_channels: int
    rate: float


# BrainFlow writes no header: a counter, the EEG, other sensors, a Unix time and a marker. The
# number of columns tells the board (BoardShim.get_board_descr, version 5.24).
_BRAINFLOW_BOARDS = {
    4: [_Board(1, 250)],  # Callibri, Synchroni Uno
    7: [_Board(4, 256), _Board(4, 250)],  # Muse 2016; Enophone
    8: [_Board(4, 256), _Board(4, 250)],  # Muse 2 and S; Explore, BrainBit by dongle
    11: [_Board(8, 250), _Board(4, 256)],  # PiEEG, OB5000; Muse S Athena
    12: [_Board(8, 256), _Board(8, 250)],  # Crown; Notion, Explore
    13: [_Board(8, 125), _Board(8, 500)],  # Knight; BioListener
    14: [_Board(8, 2000), _Board(8, 512)],  # ANT Neuro
    15: [_Board(4, 200)],  # Ganglion
    19: [_Board(8, 250)],  # Unicorn
    22: [_Board(8, 125), _Board(16, 2000)],  # Knight with motion; ANT Neuro
    24: [_Board(8, 250)],  # Cyton
    25: [_Board(4, 1600), _Board(8, 250)],  # Ganglion by Wi-Fi; NTL
    27: [_Board(23, 500)],  # OB3000
    32: [_Board(16, 125), _Board(16, 250)],  # Cyton with Daisy; the synthetic board
    34: [_Board(24, 4096)],  # ANT Neuro
    35: [_Board(32, 512)],  # FreeEEG32, IronBCI
    36: [_Board(32, 250)],  # Explore+
    **{width: [_Board(32, 2000)] for width in (38, 62)},  # ANT Neuro
    **{width: [_Board(64, 2000)] for width in (70, 94)},  # ANT Neuro
    131: [_Board(128, 256)],  # FreeEEG128
}
_UNICORN_WIDTH, _UNICORN_COUNTER = 19, 15
_BRAINBIT_WIDTH = 12


@dataclass(frozen=True)
class TableHeader:
    dialect: Dialect
    first_line: int
    """Where the samples start, counted from 0."""
    names: tuple[str, ...]
    """One for each column. `UNNAMED` stands for a channel that has only a number."""
    format: str = PLAIN
    rate: float | None = None
    usual_rates: tuple[float, ...] = ()
    """The headset's, which can be set otherwise."""

    @property
    def width(self) -> int:
        return len(self.names)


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
    opening = header.dialect.opening
    rows = [row for line, row in opening.items() if line >= header.first_line]
    if any(map(_ITEM_COLUMN.fullmatch, header.names)):
        return False
    columns = eeg_indices(header.names)
    if header.format != PLAIN or sum(is_electrode(header.names[i]) for i in columns) >= 2:
        return True
    # A label table's rows look like samples where the label is empty, and the last row that has
    # one then looks like the header.
    above = [row for line, row in opening.items() if line < header.first_line]
    words = [cell for row in above if len(row) >= max(3, header.width) for cell in row]
    if any(_ITEM_COLUMN.fullmatch(word) or _PERSON_COLUMN.fullmatch(word) for word in words):
        return False
    if any(map(_PERSON_COLUMN.fullmatch, header.names)) or _lists_items(rows):
        return False
    if set(header.names) != {UNNAMED}:
        # A damaged cell is for the reader to name, and no reason to pass the file over.
        cells = [row[column] for row in rows[:8] for column in columns if column < len(row)]
        return len(rows) >= 8 and sum(map(_is_word, cells)) < len(cells) / 4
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
    preamble = "\n".join("\t".join(row) for row in above)
    names = _header_row(above, dialect)
    usual_rates: tuple[float, ...] = ()
    if match := re.search(r"labels:([^\t,;]+)", preamble):
        kind, names = "Emotiv TestBench", match[1].split()
    elif "%OpenBCI" in preamble:
        kind, names = "OpenBCI", _openbci_names(names, preamble, below)
    elif names is None or set(names) <= {"", UNNAMED}:
        names = names or [UNNAMED] * max(map(len, below))
        index = names[: names.count("")]
        kind = PLAIN
        if board := _brainflow_columns([row[len(index) :] for row in below]):
            kind, names, usual_rates = BRAINFLOW, index + board[0], board[1]
    else:
        kind, usual_rates = _headset(names)
    if kind == "muse-lsl" and "Marker0" not in names:
        # muselsl writes the header at once, and marker columns from the first marker on.
        names += [f"Marker{number}" for number in range(max(2, dialect.width - len(names)))]
    # pandas and R leave the column of row numbers without a name.
    names = [name or "Index" for name in names]
    return TableHeader(dialect, first_line, tuple(names), kind, _stated_rate(preamble), usual_rates)


def headsets_own(header: TableHeader, names: list[str]) -> set[int]:
    """The columns of scores, band powers and other sensors, which are never taken for EEG."""
    if header.format == "NeuroSky":
        # It has one electrode, which some programs write twice: as counts, and in volts.
        raw = [column for column, name in enumerate(names) if "raw" in name.lower()]
        return set(range(len(names))) - set(raw[:1])
    return {column for column, name in enumerate(names) if _HEADSET_OWN.search(name)}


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


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not (is_number(cell) or _CLOCK_TIME.search(cell))


def _lists_items(rows: list[list[str]]) -> bool:
    """Whether a column has another text in most rows, as names of files do and labels do not."""
    for column in zip_longest(*rows[:32], fillvalue=""):
        if 2 * len(set(filter(_is_word, column))) > len(column):
            return True
    return False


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
        if len(names) == width or _headset(names)[0] == "muse-lsl":
            return names
        if len(names) > width and dialect.separator != SPACES:
            return names
        if sum(map(is_electrode, names)) >= 2:
            raise Refusal(
                f"names {len(names)} columns in its header, but its rows have {width}. "
                "Give each column a name."
            )
    return None


def _openbci_names(names: list[str] | None, preamble: str, rows: list[list[str]]) -> list[str]:
    if names is not None:
        return [UNNAMED if name.startswith("EXG") else name for name in names]
    width = max(map(len, rows))
    match = re.search(r"Number of channels = (\d+)", preamble)
    # The oldest files do not count their channels; they have the most that leave room for the
    # counter and three accelerometers.
    count = int(match[1]) if match else max((n for n in (8, 16) if n + 4 <= width), default=4)
    names = ["Sample Index", *[UNNAMED] * count, *_auxiliary(width - count - 1)]
    if is_number(rows[0][-1]) and is_unix_time(_value(rows[0][-1]) / 1000):
        names[-1] = "Timestamp"
    return names


def _auxiliary(count: int) -> list[str]:
    return [f"Aux {number}" for number in range(1, count + 1)]


def _brainflow_columns(rows: list[list[str]]) -> tuple[list[str], tuple[float, ...]] | None:
    """The names and usual rates if these rows are BrainFlow's; no EEG if the board is unknown."""
    width = max(map(len, rows))
    counter = _UNICORN_COUNTER if width == _UNICORN_WIDTH else 0
    rows = [row for row in rows if len(row) == width >= 4]
    rows = [row for row in rows if _are_numbers(row, [counter, width - 2, width - 1])]
    if not rows or not is_unix_time(_value(rows[len(rows) // 2][-2])):
        return None
    counts = np.array([_value(row[counter]) for row in rows])
    if np.any(counts != np.round(counts)) or np.sum(np.diff(counts) < 0) > len(rows) / 8:
        return None
    boards = _BRAINFLOW_BOARDS.get(width, [])
    # Where a Crown has EEG, a BrainBit has four resistances that stand still while it records.
    if width == _BRAINBIT_WIDTH and len({tuple(row[5:9]) for row in rows}) == 1:
        boards = [_Board(4, 250)]
    if len({board.n_channels for board in boards}) > 1:
        boards = _at_the_rate(boards, measured_rate(np.array([_value(row[-2]) for row in rows])))
    count = boards[0].n_channels if boards else 0
    names = [*[UNNAMED] * count, *_auxiliary(width - count - 3), "Time", "Marker"]
    names.insert(counter, "Counter")
    return names, tuple(board.rate for board in boards)


def _at_the_rate(boards: list[_Board], rate: float | None) -> list[_Board]:
    """The board whose rate is clearly the nearest, or none."""
    if rate is None:
        return []
    nearest, second, *_ = sorted((abs(math.log(board.rate / rate)), board) for board in boards)
    return [nearest[1]] if 3 * nearest[0] < second[0] else []


def _headset(names: list[str]) -> tuple[str, tuple[float, ...]]:
    if "EEG.Counter" in names:
        return "EmotivPRO", ()
    if "RAW_TP9" in names:
        return "Mind Monitor", (256, 220)
    if {"timestamps", "TP9", "AF7"} <= set(names):
        return "muse-lsl", (256,)
    words = " ".join(names).lower()
    if all(word in words for word in ("raw", "attention", "meditation")) and not any(
        map(is_electrode, names)
    ):
        return "NeuroSky", ()
    return PLAIN, ()
