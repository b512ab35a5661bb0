"""Text as people save it: the encoding, separator, decimal mark, title rows and blank rows."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from soundmind.errors import InputError
from soundmind.io.refusals import Refusal, naming

SPACES = " "
"""As a separator, any run of spaces."""

_USUAL_ENCODINGS = "cp1252 (Western Windows), gbk (Chinese Windows) or utf-16"
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**16
_NUMBER = re.compile(r"[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf)", re.I)
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.I)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    width: int
    """How many cells most rows have, not counting empty ones at their end."""
    opening: dict[int, list[str]]
    """The first rows that are not blank, titles too, by their line counted from 0."""


@contextmanager
def decoding(encoding: str | None) -> Iterator[str]:
    """Give the codec for the user's `encoding`, and refuse text inside that is not written in it.

    Nothing is guessed, because a wrong encoding turns two names into one without any error.
    """
    try:
        is_utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
        "".encode(encoding or "utf-8")  # Codecs such as hex and zip are not for text.
    except (LookupError, UnicodeError):
        raise InputError(
            f"There is no encoding called {encoding!r}. Give --encoding a name such as "
            f"{_USUAL_ENCODINGS}."
        ) from None
    try:
        yield encoding if encoding and not is_utf8 else "utf-8-sig"
    except UnicodeError:
        raise Refusal(
            f"is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, usually "
            f"{_USUAL_ENCODINGS}, or save it as UTF-8."
        ) from None


def read_rows(path: str | Path, encoding: str | None = None) -> list[list[str]]:
    """A small table's rows from its header on, all equally long, without the blank ones.

    Cells are trimmed and stay text, but a decimal comma becomes a point.
    """
    with naming(str(path)), decoding(encoding) as codec:
        dialect = sniff(first_lines(Path(path), codec))
        with Path(path).open(encoding=codec) as file:
            rows = [row for _, row in _split(file, dialect.separator)]
    narrowest = dialect.width if dialect.width > 1 else min(2, max(map(len, rows), default=0))
    rows = list(dropwhile(lambda row: len(row) < narrowest and not is_number(row[0]), rows))
    if dialect.decimal == ",":
        rows = [[_with_point(cell) for cell in row] for row in rows]
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def first_lines(path: Path, codec: str, errors: str = "strict") -> list[str]:
    with path.open(encoding=codec, errors=errors) as file:
        return file.readlines(_SAMPLE_CHARACTERS)[:_SAMPLE_LINES]


def sniff(lines: Sequence[str]) -> Dialect:
    """Work out a file's dialect from its first lines, inside `decoding`."""
    if any("\0" in line for line in lines):
        raise UnicodeError("UTF-16 decodes as UTF-8 or cp1252 too, with a NUL after each letter")
    # Of equally good separators the first wins: commas also occur inside numbers and names.
    separator = max(("\t", ";", "|", SPACES, ","), key=lambda each: _fitness(lines, each))
    if not _fitness(lines, separator):
        separator = ","
    opening = dict(_split(lines, separator))
    width = _commonest(len(row) for row in opening.values())
    return Dialect(separator, _decimal_mark(opening.values(), separator), width, opening)


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def _cells(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator == SPACES:
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 0
    for row in reader:
        yield line, row
        line = reader.line_num


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank with its line, trimmed, and without empty cells at its end."""
    for line, row in _cells(lines, separator):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _fitness(lines: Sequence[str], separator: str) -> int:
    """How many rows a separator splits into the commonest number of cells above one."""
    if not any(separator in line for line in lines):
        return 0
    rows = [row for _, row in _cells(lines, separator) if len(row) > 1]
    if separator == SPACES:
        # Spaces also occur in names and sentences, so they separate only rows of numbers.
        numeric = [row for row in rows if 2 * sum(map(is_number, row[:16])) > len(row[:16])]
        numeric = [row for row in numeric if not row[0].endswith(",")]
        rows = rows if 2 * len(numeric) > len(rows) else []
    return max(Counter(map(len, rows)).values(), default=0)


def _commonest(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _decimal_mark(rows: Iterable[list[str]], separator: str) -> str:
    commas = [cell for row in rows for cell in row if "," in cell and _COMMA_NUMBER.fullmatch(cell)]
    # Between commas, a quoted "1,234" may as well be a thousand: it stays text, and is refused
    # where a number is needed.
    if separator == "," and all(map(_MAYBE_THOUSANDS.fullmatch, commas)):
        return "."
    return "," if commas else "."


def _with_point(cell: str) -> str:
    return cell.replace(",", ".") if _COMMA_NUMBER.fullmatch(cell) else cell
