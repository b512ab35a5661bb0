"""A data set for a saved model to be scored on or adapted to."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from soundmind.data.dataset import Dataset
from soundmind.data.discovery.columns import column_key
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.errors import InputError, LabelError
from soundmind.findings import Finding
from soundmind.frontend.stream import require_all_suitable
from soundmind.recording import Recording
from soundmind.runtime.model_file import Manifest
from soundmind.tasks import Classes, Target


def load_as_trained(
    manifest: Manifest,
    data: Any,
    options: dict[str, Any],
    labels: Iterable[object] | None,
    subjects: Iterable[object] | None,
) -> Dataset:
    """The data, read as the model's training data was."""
    trials = manifest.trials
    # Of data in memory, only an MNE Raw, which has `n_times`, comes with events to cut at.
    has_events = isinstance(data, str | PathLike) or hasattr(data, "n_times")
    if trials and trials.epoch and has_events and not options.get("epoch"):
        options = options | {
            "epoch": trials.epoch,
            "events": options.get("events") or trials.events,
        }
    # They may be read more than once.
    labels, subjects = (list(v) if isinstance(v, Iterator) else v for v in (labels, subjects))
    remembered = None if options.get("channels") else manifest.reading.channels
    is_sound = manifest.front_end.modality == "sound"

    def attempt(given: dict[str, Any]) -> Dataset:
        if remembered and not is_sound:
            # Named, they are read even if they look like no EEG. Another headset lacks some.
            with suppress(InputError):
                return loaded(given | {"channels": manifest.front_end.channels})
        return loaded(given)

    def loaded(given: dict[str, Any]) -> Dataset:
        load = partial(load_dataset, data, labels=labels, subjects=subjects)
        has_labels = labels is not None
        dataset = _with_target(manifest.target, DataOptions.of(given), load, has_labels=has_labels)
        if remembered and is_sound:
            items = tuple(replace(item, recording=heard(item.recording)) for item in dataset.items)
            opened = {path: heard(recording) for path, recording in dataset.opened.items()}
            dataset = replace(dataset, items=items, opened=opened)
        require_all_suitable(manifest.front_end, [item.recording for item in dataset.items])
        return dataset

    def heard(recording: Recording) -> Recording:
        channels = manifest.reading.sound_channels(recording.channels)
        return recording.pick(channels) if channels else recording

    return manifest.reading.opened(
        attempt, options, lambda dataset: (item.recording.format for item in dataset.items)
    )


def _with_target(
    target: Target,
    options: DataOptions,
    load: Callable[[DataOptions], Dataset],
    *,
    has_labels: bool,
) -> Dataset:
    """Read with the model's task, and with its column and cut where the data allows."""
    cut = target.cut if isinstance(target, Classes) else None
    own: dict[str, Any] = {} if options.task or target.task == "events" else {"task": target.task}
    if target.column and not (has_labels or options.label_column):
        own["label"] = target.column
    if cut is not None and options.cut is None:
        own["cut"] = cut
    while True:
        try:
            dataset = load(used := replace(options, **own))
            break
        except LabelError as error:
            if own.pop(error.option, None) is None:
                raise

    def question(column: str | None, cut: float | None) -> str:
        return (f"the column {column}" if column else "the labels") + (
            "" if cut is None else f" cut at {cut:g}"
        )

    is_same = has_labels or column_key(used.label_column or "") == column_key(target.column or "")
    if is_same and used.cut == cut:
        return dataset
    finding = Finding(
        "layout",
        f"The model was trained on {question(target.column, cut)}, and is scored on "
        f"{question(used.label_column, used.cut)}.",
        next_step="If these do not mean the same, pass --label and --cut.",
    )
    return replace(dataset, findings=(finding, *dataset.findings))
