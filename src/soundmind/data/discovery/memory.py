"""Data that is already in Python: arrays, lists, MNE objects and data frames."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.cells import as_text
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.sheets import Sheet
from soundmind.data.discovery.table import named_cells
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.recording import Array, Recording
from soundmind.tasks.classes.target import LabelType

_KINDS: dict[LabelType, str] = {"bool": "b", "int": "iu", "float": "iuf"}


def frame_as_sheet(frame: Any, name: str) -> Sheet:
    rows = {number: list(map(as_text, row)) for number, row in enumerate(_plain(frame), 1)}
    return Sheet(name, [as_text(column) for column in frame.columns], rows)


def list_items(items: Sequence[Any] | Array, listing: Listing) -> None:
    """A row for each element of a list, or each step along an array's first axis."""
    if isinstance(items, np.ndarray) and items.dtype.kind in "fiu" and items.ndim not in (2, 3):
        raise InputError(
            f"The array has shape {items.shape}. Give (items, channels, samples) or "
            "(items, samples)."
        )
    if not len(items):
        raise InputError("The data is empty. Give at least one recording.")
    for number, item in enumerate(items, 1):
        if isinstance(item, str | PathLike):
            listing.rows.append(Row(Path(item).as_posix(), Path(item)))
        else:
            listing.rows.append(Row(f"item {number}", item))


def list_trials(whole: Row, recording: Recording, options: DataOptions, listing: Listing) -> None:
    """A row for each trial of one recording, with what the recording says of it."""
    rows = [Row(whole.path, whole.origin) for _ in recording.trials]
    if columns := recording.trial_columns:
        cells_by_trial = enumerate(map(list, zip(*columns.values(), strict=True)), 1)
        sheet = Sheet("the epochs' metadata", list(columns), dict(cells_by_trial))
        for row, (_, cells) in zip(rows, named_cells(sheet, options, listing), strict=True):
            # The epochs are cut and labelled already, whatever else their metadata records.
            row.cells = {k: v for k, v in cells.items() if k not in ("start", "stop", "label")}
            if options.label and "label" in cells:
                row.cells["label"] = cells["label"]
    for number, row in enumerate(rows, 1):
        row.cells["trial"] = str(number)
    listing.rows += rows


def set_column(rows: Sequence[Row], column: str, values: Iterable[object] | None) -> LabelType:
    """Give each row its value from `labels` or `subjects`, and say what type those have.

    A single value serves every row.
    """
    if values is None:
        return "str"
    if hasattr(values, "notna"):
        values = _plain(values)
    given = [values] * len(rows) if np.isscalar(values) else list(values)
    if len(given) != len(rows):
        raise InputError(
            f"There are {len(rows)} items and {len(given)} {column}s. Give one for each item."
        )
    kinds = set()
    for row, value in zip(rows, given, strict=True):
        several = list(value) if isinstance(value, list | tuple | set | np.ndarray) else [value]
        if len(several) != 1:
            raise InputError(
                f"{row.path} has {len(several)} {column}s. Multi-label and one-hot targets are "
                f"not supported: give one {column} for each item."
            )
        row.cells[column] = as_text(several[0])
        if row.cells[column]:
            kinds.add(np.asarray(several[0]).dtype.kind)
    return next((name for name, own in _KINDS.items() if kinds and kinds <= set(own)), "str")


def _plain(pandas_object: Any) -> Array:
    """The values of a frame or a series, with None for each of pandas' kinds of missing value."""
    return pandas_object.astype(object).where(pandas_object.notna(), None).to_numpy()
