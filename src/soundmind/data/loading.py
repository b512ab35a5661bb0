"""Any source of data in, a Dataset out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.data.dataset import Dataset, Item
from soundmind.data.discovery.cleaning import clean_rows
from soundmind.data.discovery.folder import complete_rows, is_table, list_folder
from soundmind.data.discovery.items import cut_recordings, make_item, open_recordings, open_row
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.memory import (
    list_frame,
    list_items,
    list_trials,
    set_labels,
    set_subjects,
)
from soundmind.data.discovery.montage import common_channels
from soundmind.data.discovery.table import list_table, open_table
from soundmind.data.labels.targets import choose_target, final_target, settle_labels
from soundmind.data.labels.transcripts import attach_transcripts
from soundmind.data.layouts.bids import list_bids_part
from soundmind.data.layouts.public_sets import catalogue_root
from soundmind.data.names.inference import infer_people_and_sources, label_by_names, offer_classes
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.phrases import counted, examples
from soundmind.tasks.trials import uneven_lengths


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
    sound may lie side by side, and neither people nor classes are inferred from what repeats.

    Raises one InputError that lists every bad row and unreadable file.
    """
    listing = Listing(task=options.task)
    path = Path(data).expanduser() if isinstance(data, str | PathLike) else None
    _list_rows(path or data, options, listing, labels, subjects)
    if options.label_column:
        choose_target(listing, options)
    clean_rows(listing)

    open_recordings(listing, options)
    parts = cut_recordings(listing, options)
    attach_transcripts(listing, options.encoding)
    if not any("label" in row.cells for row in listing.rows):
        _fall_back_on_names(listing, options, path, infer=not mixed)
    settle_labels(listing, options)
    if not mixed:
        infer_people_and_sources(listing, options, path)
    asked = final_target(listing, options)
    items = list(map(make_item, listing.rows, parts))
    if not mixed:
        _require_one_modality(items)
    _note_unlisted(listing)
    if options.pattern and not listing.pattern_is_used:
        why = "it reads no column that they lack"
        message = f"--pattern is not used for {examples(listing.opened)}: {why}."
        listing.note("skipped", message, listing.opened)
    eeg = [item for item in items if item.recording.modality == "eeg"]
    channels = common_channels(eeg, options.channels, listing) if eeg else ()
    name = path.resolve().stem if path else "data in memory"
    dataset = Dataset(
        options.name or name,
        tuple(items),
        tuple(listing.findings),
        channels,
        options.epoch,
        options.skip_unreadable,
        frozenset(listing.inferred),
        listing.questions,
        asked,
        events=options.event_classes(),
        whole_trials=options.trials,
        task_is_guessed=options.task is None,
        opened=listing.opened,
    )
    if len(eeg) < len(items) or options.trials is False:
        return dataset
    paths, durations_s = [item.path for item in items], [i.recording.duration_s for i in items]
    uneven = uneven_lengths(dataset.trials, paths, durations_s)
    return replace(dataset, findings=(*dataset.findings, *uneven))


def _list_rows(
    data: Any,
    options: DataOptions,
    listing: Listing,
    labels: Iterable[object] | None,
    subjects: Iterable[object] | None,
) -> None:
    path = data if isinstance(data, Path) else None
    if path and not path.exists():
        raise InputError(f"{path} does not exist. Give a folder, a table or a recording.")
    is_frame = hasattr(data, "columns")
    is_listed = is_frame or (path and (path.is_dir() or is_table(path, options.encoding)))
    if is_listed and not (labels is None and subjects is None):
        raise InputError(
            "labels and subjects go with arrays, lists and MNE objects. A folder or a table "
            "gives its own."
        )
    if path and labels is None and subjects is None and list_bids_part(path, options, listing):
        return
    if path and (folder := path if path.is_dir() else catalogue_root(path, options.encoding)):
        list_folder(folder, options, listing)
        return

    if is_frame:
        list_frame(data, options, listing)
    elif path and is_listed:
        list_table(open_table(path, options), path.parent, path.parent, options, listing)
    elif not path and (isinstance(data, Sequence) or hasattr(data, "to_numpy")):
        list_items(list(data), listing)
    elif isinstance(data, np.ndarray):
        list_items(data, listing)
    else:
        _list_recording(Row(path.name if path else "item 1", path or data), options, listing)
    if labels is not None:
        set_labels(listing, labels)
    if subjects is not None:
        set_subjects(listing, subjects)
    if not listing.rows:
        listing.raise_problems()
    complete_rows(listing, options, from_table=True)


def _list_recording(row: Row, options: DataOptions, listing: Listing) -> None:
    recording = listing.opened[row.path] = open_row(row, options)
    if recording.trials:
        list_trials(row, recording, options, listing)
    else:
        listing.rows.append(row)


def _fall_back_on_names(
    listing: Listing, options: DataOptions, path: Path | None, *, infer: bool
) -> None:
    """Label rows that neither class folders, a table nor the recordings have labelled."""
    rows = listing.rows
    for row in rows:
        row.cells["label"] = row.fallback_label or ""
    if infer and label_by_names(listing, options):
        return
    if not any(row.fallback_label for row in rows):
        message = "No labels were found in the folders, the names or the recordings."
    elif all(row.fallback_label == row.cells.get("subject") for row in rows):
        message = "Nothing but the person labels these recordings, so the classes are the people."
    else:
        return
    next_step = "To label them, give each class a folder, or use a table with path and label."
    if not isinstance(rows[0].origin, Path):
        next_step = "Pass labels=, with one for each item."
    elif infer and (readings := offer_classes(listing, options, path)):
        next_step = f"A part of the paths may be the class. {readings}"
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


def _note_unlisted(listing: Listing) -> None:
    used = {file for recording in listing.opened.values() for file in recording.files}
    others = {file: path for file, path in listing.unlisted.items() if file.absolute() not in used}
    # Following links takes long, and mostly nothing is left to follow.
    targets = {file.resolve() for file in used} if others else set()
    if paths := [path for file, path in others.items() if file.resolve() not in targets]:
        listing.note(
            "skipped", f"Passed over {counted(len(paths), 'other file')}: {examples(paths)}.", paths
        )
