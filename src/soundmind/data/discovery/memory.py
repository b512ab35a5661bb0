"""Data that is already in Python: arrays, lists, MNE objects and data frames."""

from collections.abc import Iterable, Sequence
from itertools import chain, compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.cells import as_text
from soundmind.data.discovery.columns import column_key
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.sheets import Sheet
from soundmind.data.discovery.table import list_table, locate_columns, named_cells
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.recording import Array, Recording
from soundmind.tasks.tags import tag_cell
from soundmind.tasks.target import label_type

_LISTS = (list, tuple, set, frozenset, np.ndarray)


def list_frame(frame: Any, options: DataOptions, listing: Listing) -> None:
    values, header = _plain(frame), [as_text(column) for column in frame.columns]
    rows = {number: list(map(_cell, row)) for number, row in enumerate(values, 1)}
    sheet = Sheet("the data frame", header, rows)
    list_table(sheet, Path(), None, options, listing)
    places = {column_key(name): at for at, name in enumerate(header)}
    places |= locate_columns(sheet, options.columns)
    if (at := places.get(column_key(options.label or "label"))) is not None:
        _note_types(listing, values[:, at].tolist())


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


def set_labels(listing: Listing, labels: Iterable[object]) -> None:
    """Give each row a class, a number or a list of tags. A matrix of 0 and 1 marks tags."""
    given = _for_each(listing, "label", labels)
    is_matrix = len({len(own) if isinstance(own, list) else 0 for own in given}) == 1
    if is_matrix and isinstance(given[0], list) and len(given[0]) > 1:
        names = list(getattr(labels, "columns", range(len(given[0]))))
        if {as_text(mark) for own in given for mark in own} <= {"0", "1", "False", "True", ""}:
            given = [
                list(compress(names, own)) if all(map(as_text, own)) else None for own in given
            ]
            listing.has_lists = True
        elif label_type(mark for own in given for mark in own) == "float":
            raise InputError(
                f"Each item has {len(names)} numbers as its label. Train one model for each "
                "column, or give tags as a matrix of 0 and 1."
            )
    _note_types(listing, given)
    for row, value in zip(listing.rows, given, strict=True):
        row.cells["label"] = _cell(value)


def set_subjects(listing: Listing, subjects: Iterable[object]) -> None:
    for row, value in zip(listing.rows, _for_each(listing, "subject", subjects), strict=True):
        if len(_several(value)) != 1:
            raise InputError(f"{row.path} has {len(value)} subjects. Give one for each item.")
        row.cells["subject"] = _cell(value)


def _for_each(listing: Listing, noun: str, values: Any) -> list[Any]:
    """A single value serves every row."""
    count = len(listing.rows)
    if hasattr(values, "notna"):
        values = _plain(values)
    elif hasattr(values, "toarray"):
        values = values.toarray()
    given = [values] * count if np.isscalar(values) else list(values)
    if len(given) != count:
        raise InputError(
            f"There are {count} items and {len(given)} {noun}s. Give one for each item."
        )
    return [list(value) if isinstance(value, _LISTS) else value for value in given]


def _note_types(listing: Listing, labels: Sequence[object]) -> None:
    lists = list(map(_several, labels))
    listing.has_lists |= any(len(own) != 1 for own in lists)
    is_joined = listing.task == "classes" and any(len(own) != 1 for own in lists)
    listing.label_type = "str" if is_joined else label_type(chain.from_iterable(lists))


def _several(value: object) -> list[object]:
    return list(value) if isinstance(value, _LISTS) else [value]


def _cell(value: object) -> str:
    texts = list(map(as_text, _several(value)))
    return texts[0] if len(texts) == 1 else tag_cell(texts)


def _plain(pandas_object: Any) -> Array:
    """The values of a frame or a series, with None for each of pandas' kinds of missing value."""
    return pandas_object.astype(object).where(pandas_object.notna(), None).to_numpy()
