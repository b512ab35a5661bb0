"""Any source of data in, a Dataset out."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.data.cleaning import clean_rows, merge_spellings
from soundmind.data.dataset import Dataset, Item
from soundmind.data.folder import complete_rows, is_table, list_folder
from soundmind.data.items import cut_recordings, make_item, open_recordings, open_row
from soundmind.data.layouts.catalogues import catalogue_root
from soundmind.data.listing import Listing, Row
from soundmind.data.memory import frame_as_sheet, list_items, list_trials, set_column
from soundmind.data.montage import common_channels
from soundmind.data.options import DataOptions
from soundmind.data.suggestions import guess_label_pattern, suggest_person_pattern
from soundmind.data.table import list_table, open_table
from soundmind.data.targets import choose_target, cut_scores, refuse_non_classes
from soundmind.data.transcripts import attach_transcripts
from soundmind.errors import InputError
from soundmind.phrases import counted, examples


def load_dataset(
    data: Any,
    options: DataOptions = DataOptions(),  # noqa: B008 (frozen)
    *,
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    mixed: bool = False,
) -> Dataset:
    """Read a folder, a table, one recording, or data in memory. Only headers are read.

    In memory, `data` is an (items, channels, samples) or (items, samples) array; a list of
    arrays, paths or MNE objects; one MNE Epochs or Raw; or a data frame in the table format.
    `labels` and `subjects` have a value for each element, epoch or trial. With `mixed`, EEG and
    sound may lie side by side.

    Raises one InputError that lists every bad row and unreadable file.
    """
    listing = Listing()
    _list_rows(data, options, listing, labels, subjects)
    if options.label:
        choose_target(listing, options)
    clean_rows(listing)

    open_recordings(listing, options)
    parts = cut_recordings(listing, options)
    attach_transcripts(listing, options.encoding)
    _settle_labels(listing, options)
    items = list(map(make_item, listing.rows, parts))
    if not mixed:
        _require_one_modality(items)
    _note_unlisted(listing)
    _note_own_rates(listing, options.rate)
    eeg = [item for item in items if item.recording.modality == "eeg"]
    channels = common_channels(eeg or items, options.channels, listing)
    if isinstance(listing.rows[0].origin, Path):
        suggest_person_pattern(items, options.pattern, listing)
    name = Path(data).resolve().stem if isinstance(data, str | PathLike) else "data in memory"
    return Dataset(
        options.name or name,
        tuple(items),
        tuple(listing.findings),
        channels,
        options.epoch,
        options.skip_unreadable,
    )


def _list_rows(
    data: Any,
    options: DataOptions,
    listing: Listing,
    labels: Iterable[object] | None,
    subjects: Iterable[object] | None,
) -> None:
    path = Path(data).expanduser() if isinstance(data, str | PathLike) else None
    if path and not path.exists():
        raise InputError(f"{path} does not exist. Give a folder, a table or a recording.")
    is_frame = hasattr(data, "columns")
    is_listed = is_frame or (path and (path.is_dir() or is_table(path)))
    if is_listed and not (labels is None and subjects is None):
        raise InputError(
            "labels and subjects go with arrays, lists and MNE objects. A folder or a table "
            "gives its own."
        )
    if path and (folder := path if path.is_dir() else catalogue_root(path)):
        list_folder(folder, options, listing)
        return

    if is_frame:
        list_table(frame_as_sheet(data, "the data frame"), Path(), None, options, listing)
    elif path and is_listed:
        list_table(open_table(path, options), path.parent, path.parent, options, listing)
    elif not path and (isinstance(data, Sequence) or hasattr(data, "to_numpy")):
        list_items(list(data), listing)
    elif isinstance(data, np.ndarray):
        list_items(data, listing)
    else:
        _list_recording(Row(path.name if path else "item 1", path or data), options, listing)
    set_column(listing.rows, "label", labels)
    set_column(listing.rows, "subject", subjects)
    if not listing.rows:
        listing.raise_problems()
    complete_rows(listing, options, from_table=True)


def _list_recording(row: Row, options: DataOptions, listing: Listing) -> None:
    recording = listing.opened[row.path] = open_row(row, options)
    if recording.trials:
        list_trials(row, recording, options, listing)
    else:
        listing.rows.append(row)


def _settle_labels(listing: Listing, options: DataOptions) -> None:
    if not any("label" in row.cells for row in listing.rows):
        _fall_back_on_folders(listing, options)
    # Labels from inside the recordings have not been cleaned yet.
    merge_spellings(listing, "label")
    if options.cut is None:
        refuse_non_classes(listing.rows, options.label or "label")
    else:
        cut_scores(listing, options.cut)
        listing.raise_problems()


def _fall_back_on_folders(listing: Listing, options: DataOptions) -> None:
    rows = listing.rows
    for row in rows:
        row.cells["label"] = row.fallback_label or ""
    if not any(row.fallback_label for row in rows):
        message = "No labels were found in the folders, the names or the recordings."
    elif all(row.fallback_label == row.cells.get("subject") for row in rows):
        message = "Nothing but the person labels these recordings, so the classes are the people."
    else:
        return
    next_step = "To label them, give each class a folder, or use a table with path and label."
    if not isinstance(rows[0].origin, Path):
        next_step = "Pass labels=, with one for each item."
    elif pattern := guess_label_pattern(list(listing.opened), options.pattern):
        next_step = f"If a part of the paths is the class, pass --pattern {shlex.quote(pattern)}"
    listing.note("layout", message, next_step=next_step)


def _require_one_modality(items: Sequence[Item]) -> None:
    paths = defaultdict(list)
    for item in items:
        paths[item.recording.modality].append(item.path)
    if len(paths) > 1:
        raise InputError(
            f"The data mixes EEG ({examples(paths['eeg'])}) and sound "
            f"({examples(paths['sound'])}). A model takes one of them: move the others away, or "
            "pick files with a table or --pattern."
        )


def _note_own_rates(listing: Listing, given: float | None) -> None:
    others = [path for path, own in listing.opened.items() if given and abs(own.rate - given) > 0.5]
    if others:
        message = f"--rate {given:g} is not used for {examples(others)}: they state their own."
        listing.note("skipped", message, others)


def _note_unlisted(listing: Listing) -> None:
    if not listing.unlisted:
        return
    used = {file.resolve() for recording in listing.opened.values() for file in recording.files}
    paths = [path for file, path in listing.unlisted.items() if file.resolve() not in used]
    if paths:
        listing.note(
            "skipped", f"Passed over {counted(len(paths), 'other file')}: {examples(paths)}.", paths
        )
