"""The cells of a signal table, as one array for each column."""

import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from soundmind.io.clocks import is_unix_time
from soundmind.io.delimited import ENCODING, SPACES
from soundmind.io.refusals import Refusal
from soundmind.io.table_header import TableHeader
from soundmind.recording import Array

_CELLS_AT_A_TIME = 2**21
_MISSING = ["", "nan", "na", "n/a", "#n/a", "null", "none"]
_SECONDS_PER = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6}


def read_columns(
    path: Path, header: TableHeader, wanted: Collection[int], as_text: Collection[int]
) -> pd.DataFrame:
    """The wanted columns without the blank rows, indexed by line from 1. Empty cells are NaN."""
    separator = header.dialect.separator
    with path.open(encoding=ENCODING) as file:
        for _ in range(header.first_line):
            file.readline()
        chunks = pd.read_csv(
            _Numbered(file, separator, header.width),
            sep=r"\s+" if separator == SPACES else separator,
            decimal=header.dialect.decimal,
            header=0,
            usecols=sorted(wanted),
            index_col=False,
            dtype=dict.fromkeys(map(str, as_text), object),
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
    return table.dropna(how="all")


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


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def numbers(column: pd.Series, name: str, decimal: str) -> Array:
    """A column as floats; a cell that is neither a number nor missing is refused."""
    if is_numeric(column):
        return column.to_numpy(float)
    texts = column.fillna("").astype(str).str.strip()
    # Word processors and spreadsheets write a true minus sign.
    plain = texts.str.replace(decimal, ".").str.replace("\N{MINUS SIGN}", "-")
    values = pd.to_numeric(plain, errors="coerce")
    wrong = texts[values.isna() & ~texts.str.lower().isin(_MISSING)]
    if len(wrong):
        raise Refusal(
            f"has {wrong.iloc[0][:40]!r} in line {wrong.index[0]}, column {name}, where a number "
            "belongs. Write plain numbers, without units or thousands separators, and no text "
            "below the header."
        )
    return values.to_numpy(float)


def seconds(column: pd.Series, name: str) -> tuple[Array, bool] | None:
    """A column of times in seconds and whether its unit is certain, or None if it tells no time."""
    if len(column) < 2 or column.isna().any():
        return None
    if not is_numeric(column):
        texts = column.astype(str).str.strip()
        times = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        if times.isna().any():
            # Dates in other forms are ambiguous, and the time of day is all that is needed.
            times = pd.to_timedelta(texts.str.extract(r"(\d+:\d\d:[\d.]+)")[0], errors="coerce")
            return None if times.isna().any() else (times.dt.total_seconds().to_numpy(), True)
        return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(), True
    values = column.to_numpy(float)
    if not np.isfinite(values).all():
        return None
    if unit := _SECONDS_PER.get(re.findall(r"[^\W_]+", f"t {name.lower()}")[-1]):
        return values * unit, True
    for unit in 1.0, 1e-3, 1e-6, 1e-9:
        if is_unix_time(values[0] * unit):
            return values * unit, True
    step = (values[-1] - values[0]) / (len(values) - 1)
    if step < 0.1:
        return values, True
    # Steps of exactly 1 count the samples; others are probably milliseconds.
    return None if step == 1 else (values / 1000, False)
