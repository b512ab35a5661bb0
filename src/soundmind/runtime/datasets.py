"""A data set for a saved model to be scored on or adapted to."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from typing import Any

from soundmind.data.dataset import Dataset
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.frontend.stream import require_all_suitable
from soundmind.recording import Recording
from soundmind.runtime.model_file import Manifest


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
            given["channels"] = manifest.front_end.channels
        dataset = load_dataset(data, DataOptions.of(given), labels=labels, subjects=subjects)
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
