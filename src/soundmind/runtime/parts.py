"""The items in a recording that is to be predicted: itself, its trials, or its epochs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

from soundmind.errors import InputError
from soundmind.frontend.stream import require_suitable
from soundmind.io import read
from soundmind.recording import Recording
from soundmind.runtime.model_file import Manifest, Trials


@dataclass(frozen=True)
class Part:
    recording: Recording
    trial: int | None = None
    start: float | None = None
    stop: float | None = None
    text: str | None = None
    face: Path | None = None

    @property
    def is_whole(self) -> bool:
        return self.trial is None and self.start is None


class Options(TypedDict, total=False):
    rate: float | None
    """In Hz, for sources that state none."""
    channel_names: Sequence[str] | None
    text: str | None
    """What is said, for a model that uses it."""
    face: str | PathLike[str] | None
    """A picture, a folder of pictures or a video, for a model that uses it."""


def parts_of(source: Any, manifest: Manifest, **options: Unpack[Options]) -> list[Part]:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    recording = read(
        source,
        rate=options.get("rate"),
        channel_names=options.get("channel_names"),
        modality=manifest.front_end.modality,
    )
    require_suitable(manifest.front_end, recording)
    face = Path(path) if (path := options.get("face")) else None
    return [replace(p, text=options.get("text"), face=face) for p in _cut(recording, manifest)]


def _cut(recording: Recording, manifest: Manifest) -> list[Part]:
    if recording.trials:
        return [Part(recording.trial(n), trial=n) for n in range(1, len(recording.trials) + 1)]
    if manifest.trials and recording.duration_s > 1.1 * manifest.front_end.window_s:
        return _epochs(recording, manifest.trials)
    return [Part(recording)]


def _epochs(recording: Recording, trials: Trials) -> list[Part]:
    from soundmind.data.events import epoch_spans

    spans = epoch_spans(recording, trials.epoch, trials.events)
    if not spans:
        events = f"events {', '.join(trials.events)}" if trials.events else "events"
        raise InputError(
            f"The model classifies epochs from {trials.epoch[0]:g} to {trials.epoch[1]:g} s around "
            f"{events}, and {recording.name} has none that fit in it. Give a recording with those "
            "events, or epochs that are cut already."
        )
    return [Part(recording.span(start, stop), start=start, stop=stop) for start, stop in spans]
