"""The cells of a signal table, as one array for each column."""

import io
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from soundmind.cells import spelling_key
from soundmind.io.marks import mark_text
from soundmind.io.refusals import Refusal
from soundmind.io.tables.clocks import is_unix_time
from soundmind.io.tables.delimited import SPACES
from soundmind.io.tables.header import TableHeader
from soundmind.recording import Array

_CELLS_AT_A_TIME = 2**20
_MISSING = ["", "nan", "na", "n/a", "#n/a", "null", "none"]
_SECONDS_PER = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6}


def read_columns(
    path: Path, codec: str, header: TableHeader, wanted: Collection[int], as_text: Collection[int]
) -> pd.DataFrame:
    """The wanted columns without the blank rows, indexed by line from 1. Empty cells are NaN."""
    separator = header.dialect.separator
    with path.open(encoding=codec) as file:
        for _ in range(header.first_line):
            file.readline()
        chunks = pd.read_csv(
            _Numbered(file, separator, header.width),
            sep=r"\s+" if separator == SPACES else separator,
            decimal=header.dialect.decimal,
            header=0,
            usecols=sorted(wanted),
            index_col=False,
            # Given a dictionary, even an empty one, pandas builds each column by itself.
            dtype=dict.fromkeys(map(str, as_text), object) or None,
            skipinitialspace=True,
            skip_blank_lines=False,
            # "NA" and "None" are labels like any other.
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            chunksize=max(1, _CELLS_AT_A_TIME // header.width),
        )
        with chunks:
            table = pd.concat(chunks).rename(columns=int)
    table.index += header.first_line + 1
    return table.dropna(how="all") if table.iloc[:, 0].hasnans else table


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def numbers(column: pd.Series, name: str, decimal: str) -> Array:
    """A column as floats; a cell that is neither a number nor missing is refused."""
    if is_numeric(column):
        return column.to_numpy(float)
    texts = _texts(column)
    # Word processors and spreadsheets write a true minus sign.
    plain = texts.str.replace(decimal, ".").str.replace("\N{MINUS SIGN}", "-")
    values = pd.to_numeric(plain, errors="coerce")
    _refuse_unread(texts, values, name, "plain numbers, without units or thousands separators,")
    return values.to_numpy(float)


def labels(column: pd.Series) -> Array:
    """A column as trimmed text in one spelling for each label, and empty where it has none."""
    codes, spellings = pd.factorize(column)
    texts = [unicodedata.normalize("NFC", mark_text(each)) for each in spellings]
    # NumPy writes a missing value as nan, and MATLAB as NaN.
    texts = ["" if text in ("nan", "NaN") else text for text in texts]
    counts = np.bincount(codes[codes >= 0])
    commonest = {spelling_key(texts[code]): texts[code] for code in np.argsort(counts)}
    # An empty cell has the code -1.
    return np.array([*(commonest[spelling_key(text)] for text in texts), ""], object)[codes]


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is meant to be numbers, even if some of its cells are not."""
    if is_numeric(column):
        return True
    texts = _texts(column.head(200))
    texts = texts[~texts.str.lower().isin(_MISSING)]
    return texts.str.fullmatch(r"[^\w:]?\d[\d\s.,]*([eE][+-]?\d+)?").mean() > 0.5


def seconds(column: pd.Series, name: str, decimal: str) -> tuple[Array, bool] | None:
    """A column of times in seconds and whether its unit is certain, or None if it tells no time."""
    is_clock = not holds_numbers(column)
    values = _clock_seconds(column, name) if is_clock else numbers(column, name, decimal)
    if values is None or len(known := np.flatnonzero(np.isfinite(values))) < 2:
        return None
    # Some headsets stamp only the first sample of each packet.
    values = np.interp(np.arange(len(values)), known, values[known])
    if is_clock:
        return values, True
    if unit := _SECONDS_PER.get(re.findall(r"[^\W_]+", f"t {name.lower()}")[-1]):
        return values * unit, True
    for unit in 1.0, 1e-3, 1e-6, 1e-9:
        if is_unix_time(values[0] * unit):
            return values * unit, True
    steps = np.diff(values)
    # The mean sees through bunches, and the median through a clock that restarts with each trial.
    step = max(np.mean(steps), np.median(steps))
    if step < 0.1:
        # Still smaller steps are of days, as spreadsheets and MATLAB count time.
        return (values, True) if step > 1e-5 else None
    # Steps of exactly 1 count the samples; others are probably milliseconds.
    return None if step == 1 else (values / 1000, False)


class _Numbered(io.TextIOBase):
    """The rest of a file under a header of column numbers.

    Given names instead of a header, pandas refuses a chunk whose rows all leave out the last cell.
    """

    def __init__(self, file: TextIO, separator: str, width: int) -> None:
        self._file = file
        self._header = separator.join(map(str, range(width))) + "\n"

    def read(self, size: int | None = -1) -> str:
        header, self._header = self._header, ""
        return header + self._file.read(size or -1)


def _texts(column: pd.Series) -> pd.Series:
    return column.fillna("").astype(str).str.strip()


def _refuse_unread(texts: pd.Series, values: pd.Series, name: str, wanted: str) -> None:
    wrong = texts[values.isna() & ~texts.str.lower().isin(_MISSING)]
    if len(wrong):
        raise Refusal(
            f"has {wrong.iloc[0][:40]!r} in line {wrong.index[0]}, column {name}. "
            f"Write {wanted} and no other text below the header."
        )


def _clock_seconds(column: pd.Series, name: str) -> Array | None:
    texts = _texts(column)
    if texts.head(200).str.contains(" day").any():
        times = pd.to_timedelta(texts, errors="coerce")
    else:
        times = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        times -= pd.Timestamp(0, tz="UTC")
    if times.notna().mean() <= 0.5:
        # Dates in other forms are ambiguous, and the time of day is all that is needed.
        times = pd.to_timedelta(texts.str.extract(r"(\d+:\d\d:[\d.]+)")[0], errors="coerce")
    if times.notna().mean() <= 0.5:
        return None
    _refuse_unread(texts, times, name, "every time in the same way,")
    return times.dt.total_seconds().to_numpy()
