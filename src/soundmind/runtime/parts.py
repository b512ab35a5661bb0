"""The items in a recording that is to be predicted: itself, its trials, or its epochs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from soundmind.data.labels.transcripts import is_transcript, read_transcript, transcript_beside
from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.stream import require_suitable
from soundmind.io import Reading, read
from soundmind.keywords import OperatingPoint
from soundmind.phrases import listed
from soundmind.recording import Recording
from soundmind.runtime.model_file import Manifest
from soundmind.signal.electrodes import select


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


class Options(Reading, OperatingPoint, total=False):
    """The keywords of a prediction, beside those of `Reading` and `OperatingPoint`.

    Attributes
    ----------
    channels : sequence of str, optional
        The channels of a sound to use, by default those that the model was trained on. An EEG model
        finds its own.
    text : str, optional
        What is said, for a model that uses it. By default it is what a .txt beside the file holds.
    face : path, optional
        A picture, a folder of pictures or a video, for a model that uses it.
    """

    channels: Sequence[str] | None
    text: str | None
    face: str | PathLike[str] | None


def parts_of(source: Any, manifest: Manifest, **options: Unpack[Options]) -> list[Part]:
    front_end, text = manifest.front_end, options.get("text")
    if source is None or (not front_end.reads_signal and is_transcript(source)):
        return [_sentence(source, text, front_end, options.get("encoding"))]
    recording = open_recording(source, manifest, **options)
    face = Path(path) if (path := options.get("face")) else None
    if text is None and "text" in front_end.side_steps:
        text = transcript_beside(recording, options.get("encoding"))
    return [
        replace(part, text=text, face=face)
        for part in cut_parts(recording, manifest, options.get("encoding"))
    ]


def open_recording(source: Any, manifest: Manifest, **options: Unpack[Options]) -> Recording:
    """The source as the model needs it. An option that is not given is as it was in training."""
    front_end, asked = manifest.front_end, listed(options.get("channels"))

    def attempt(reading: dict[str, Any]) -> Recording:
        wanted = (*(asked or ()), *front_end.channels) or None
        recording = read(source, modality=front_end.modality, channels=wanted, **reading)
        # The name is checked here too, since importing the layouts would slow every prediction.
        if manifest.reading.bids and isinstance(source, str | PathLike) and "_eeg." in str(source):
            recording = _with_bids_tables(recording, Path(source), manifest, reading["encoding"])
        if recording.modality == "eeg":
            recording = recording.pick(select(recording.channels, asked)) if asked else recording
        elif channels := asked or manifest.reading.sound_channels(recording.channels):
            recording = recording.pick(channels)
        require_suitable(front_end, recording)
        return recording

    given = {name: options.get(name) for name in Reading.__annotations__}
    return manifest.reading.opened(attempt, given, lambda recording: [recording.format])


def _with_bids_tables(
    recording: Recording, file: Path, manifest: Manifest, encoding: str | None
) -> Recording:
    from soundmind.data.discovery.items import as_marked
    from soundmind.data.layouts.bids import described
    from soundmind.data.options import DataOptions

    cutting = manifest.trials.model_dump(include={"epoch", "events"}) if manifest.trials else {}
    options = DataOptions(encoding=encoding, **cutting)
    row = described(file.expanduser(), options, manifest.target.column)
    if row is None:
        return recording
    recording = as_marked(recording, row)
    return recording if row.events is None else replace(recording, annotations=row.events)


def _sentence(
    file: str | PathLike[str] | None, text: str | None, front_end: FrontEnd, encoding: str | None
) -> Part:
    if file is not None:
        said = read_transcript(Path(file), encoding) if text is None else text
        return Part(Recording.blank(str(file)), text=said)
    if front_end.reads_signal:
        raise InputError("This model needs a recording. Name one or more files.")
    if text is None:
        raise InputError("There is nothing to predict. Pass --text, or name .txt files.")
    return Part(Recording.blank(text), text=text)


def cut_parts(recording: Recording, manifest: Manifest, encoding: str | None) -> list[Part]:
    """The recording's own trials, or the model's epochs around its events, or all of it."""
    if recording.trials:
        return [Part(recording.trial(n), trial=n) for n in range(1, len(recording.trials) + 1)]
    trials = manifest.trials
    if not (trials and trials.epoch) or recording.duration_s <= 1.1 * manifest.front_end.window_s:
        return [Part(recording)]
    from soundmind.data.labels.events import epoch_spans

    if spans := epoch_spans(recording, trials, encoding):
        return [Part(recording.span(start, stop), start=start, stop=stop) for start, stop in spans]
    if trials.lasts(recording.duration_s):
        return [Part(recording)]
    raise InputError(
        f"The model classifies epochs {trials}, and {recording.name} has none that fit in it. "
        "Give a recording with those events, or epochs that are cut already."
    )
