"""EEGLAB's .set: a MATLAB structure, with its samples inside or in an .fdt file beside it.

MNE's reader joins all the events of an epoch into one name, and hides which channels have a type.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pymatreader import read_mat

from soundmind.io.arrays import Slicer, from_slices
from soundmind.io.channels import Hints
from soundmind.io.limits import check_whole
from soundmind.io.marks import annotated_gaps, mark_text, relabelled
from soundmind.io.recent import parsed
from soundmind.io.refusals import Refusal, cut_short
from soundmind.recording import Annotation, Recording

_Record = dict[str, Any]


def open_file(path: Path, hints: Hints) -> Recording:
    check_whole(path.stat().st_size)
    eeg = parsed(_load, path)
    rate = float(eeg["srate"])
    n_channels, length, n_trials = (int(eeg.get(key, 1)) for key in ("nbchan", "pnts", "trials"))
    shape = (n_channels, length, n_trials) if n_trials > 1 else (n_channels, length)
    take, files = _samples(path, eeg["data"], shape)

    places = _records(eeg.get("chanlocs"))
    places = places if len(places) == n_channels else []
    names = tuple(_text(place.get("labels")) for place in places)
    if not any(names):
        names = hints.channel_names or tuple(f"EEG {row:03}" for row in range(n_channels))
    kinds = [_text(place.get("type")).lower() for place in places]
    recording = from_slices(
        take,
        shape,
        (2, 0, 1) if n_trials > 1 else (0, 1),
        replace(hints, rate=rate, channel_names=names, modality="eeg"),
        # A type is free text. If none is EEG or empty, they are in words that we do not know.
        kinds=kinds if {"", "eeg"} & set(kinds) else (),
    )
    recording = replace(recording, files=files, format="EEGLAB")

    # EEGLAB counts samples from 1, and through all the epochs.
    events = [
        event | {"sample": _number(event.get("latency")) - 1}
        for event in _records(eeg.get("event"))
        if np.isfinite(_number(event.get("latency")))
    ]
    if n_trials > 1:
        return _with_epochs(recording, events, length, float(eeg["xmin"]), hints.label_column)
    marks = [_annotation(event, rate) for event in events]
    gaps = tuple(annotated_gaps(marks, rate))
    return replace(recording, annotations=[m for m in marks if m.text != "boundary"], gaps=gaps)


def _load(path: Path) -> _Record:
    content = read_mat(path)
    # Since 2021 the structure's fields are saved as variables of their own.
    eeg = content.get("EEG", content)
    if "data" not in eeg or "srate" not in eeg:
        raise Refusal("holds no EEGLAB data set. Save one data set in each file, with pop_saveset.")
    return eeg


def _samples(path: Path, data: Any, shape: tuple[int, ...]) -> tuple[Slicer, tuple[Path, ...]]:
    if not isinstance(data, str):
        if np.size(data) != np.prod(shape):
            raise cut_short(f"{np.prod(shape):,} values", f"{np.size(data):,}")
        return (lambda part: np.reshape(parsed(_load, path)["data"], shape)[part]), (path,)
    named = path.with_name(PureWindowsPath(data).name)
    if named.suffix.lower() != ".fdt":
        raise Refusal(f"keeps its samples in {named.name}, an old format. Save it again in EEGLAB.")
    # Renaming the two files leaves the old name inside.
    file = next(filter(Path.is_file, (named, path.with_suffix(".fdt"))), None)
    if file is None:
        raise Refusal(f"needs {named.name}, which is not beside it. Copy the files together.")
    if (held := file.stat().st_size // 4) < np.prod(shape):
        raise cut_short(f"{np.prod(shape):,} values", f"{held:,}")
    mapped = partial(np.memmap, str(file), "<f4", "r", 0, shape, "F")
    return (lambda part: mapped()[part]), (path, file)


def _annotation(event: _Record, rate: float) -> Annotation:
    text, sample = _text(event.get("type")), event["sample"]
    # Where all types are numbers, as in ERPLAB, a boundary is -99. It lies between two samples.
    if text in ("boundary", "-99"):
        text, sample = "boundary", np.ceil(sample)
    duration = np.nan_to_num(_number(event.get("duration")))
    return Annotation(float(sample / rate), float((sample + duration) / rate), text)


def _with_epochs(
    recording: Recording, events: list[_Record], length: int, start_s: float, column: str | None
) -> Recording:
    """Each epoch is named after its event at time 0, and not after a response that follows."""
    by_epoch = defaultdict(list)
    for event in events:
        number = _number(event.get("epoch"))
        epoch = int(number - 1 if np.isfinite(number) else (event["sample"] + 0.5) // length)
        distance = abs(event["sample"] - epoch * length + start_s * recording.rate)
        by_epoch[epoch].append((distance, event))

    def at_zero(epoch: int, field: str) -> str:
        nearest = min((distance for distance, _ in by_epoch[epoch]), default=0)
        texts = (_text(each.get(field)) for gap, each in by_epoch[epoch] if gap < nearest + 0.5)
        return "/".join(dict.fromkeys(filter(None, texts)))

    epochs = range(len(recording.trials))
    columns = {}
    if column and any(column in event for event in events):
        columns[column] = [at_zero(epoch, column) for epoch in epochs]
    recording = relabelled(recording, (at_zero(epoch, "type") for epoch in epochs))
    return replace(recording, trial_start_s=start_s, trial_columns=columns)


def _records(structure: Any) -> list[_Record]:
    """An array of structures: pymatreader gives a list for each field, unless there is just one."""
    if not isinstance(structure, Mapping):
        return list(structure) if isinstance(structure, list) else []
    columns = list(structure.values())
    if not all(isinstance(column, list) for column in columns):
        return [dict(structure)]
    return [dict(zip(structure, row, strict=True)) for row in zip(*columns, strict=False)]


def _text(value: Any) -> str:
    """An empty field is an empty array."""
    return mark_text(np.asarray(value).item()) if value is not None and np.size(value) == 1 else ""


def _number(value: Any) -> float:
    return float(_text(value) or "nan")
