"""Joins a live source, a session and an outlet."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Unpack

from soundmind.apps.live.events import Marker, Notice
from soundmind.apps.live.lsl import Publisher, read_lsl
from soundmind.apps.live.microphone import read_microphone
from soundmind.apps.live.replay import replay
from soundmind.apps.live.session import Session, Update
from soundmind.errors import InputError
from soundmind.io import Reading
from soundmind.recording import Recording
from soundmind.runtime.model import Model, load
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import cut_parts, open_recording


def stream(
    model: Model | str | PathLike[str],
    *,
    lsl: str | None = None,
    device: str | None = None,
    file: str | PathLike[str] | None = None,
    speed: float = 1.0,
    markers: str | None = None,
    every_s: float | None = None,
    alert: str | None = None,
    hold_s: float = 10.0,
    repeat_s: float | None = None,
    publish: str | None = None,
    calibrate_s: float | None = None,
    channels: Sequence[str] | None = None,
    prevalence: Mapping[object, float] | None = None,
    sensitivity: float | Mapping[object, float] | None = None,
    false_alarms: float | None = None,
    background: str | PathLike[str] | None = None,
    **reading: Unpack[Reading],
) -> Iterator[Update]:
    """Predictions and notices from an LSL stream, a microphone `device` or a replayed `file`.

    With none of them, an EEG model reads the one LSL stream of EEG, and a sound model the default
    microphone. `publish` names an LSL outlet that gets all of it too. `channels` picks among those
    of a sound before they are mixed. `alert` names a class to raise an alert for once it has held
    for `hold_s`, and again every `repeat_s` while it lasts. With `calibrate_s`, the model is
    adapted to that many seconds at the start, which should hold the classes in their usual mix.
    A detector also gives a `detected` notice for each event, with its times, as soon as it ends.

    A model that was trained with `epoch` classifies the trial around each event of the file, or
    around each marker of the LSL stream that `markers` names, by default the only one. With
    `every_s` it classifies the latest trial's worth of signal that often instead.

    >>> for update in stream("run", lsl="Muse", markers="Stimuli"):  # doctest: +SKIP
    ...     print(update)
    """
    model = load(
        model,
        prevalence=prevalence,
        sensitivity=sensitivity,
        false_alarms=false_alarms,
        background=background,
    )
    session = Session(
        model,
        every_s=every_s,
        alert=alert,
        hold_s=hold_s,
        repeat_s=repeat_s,
        channels=channels,
        calibrate_s=calibrate_s,
        at_markers=markers is not None,
    )
    front_end = model.manifest.front_end
    if sum(choice is not None for choice in (lsl, device, file)) > 1:
        raise InputError("A stream has one source. Give one of --lsl, --device and --file.")
    if device is not None and front_end.modality == "eeg":
        raise InputError("The model takes EEG, which no microphone gives. Use --lsl or --file.")
    if file is not None and markers is not None:
        raise InputError("--markers names an LSL stream. A file has its own events.")
    if file is not None:
        recording = open_recording(file, model.manifest, channels=channels, **reading)
        for finding in recording.findings:
            yield Notice("repaired", 0.0, f"{recording.name} {finding.message}")
        own = (
            _markers(recording, model.manifest, reading.get("encoding"))
            if session.at_markers
            else ()
        )
        source = replay(recording, speed=speed, markers=own)
    elif lsl is not None or front_end.modality == "eeg":
        source = read_lsl(
            front_end.modality,
            lsl,
            channel_names=reading.get("channel_names"),
            markers=(markers or "") if session.at_markers else None,
        )
    elif session.at_markers:
        raise InputError("A microphone has no markers. Pass --every S, or use --lsl or --file.")
    else:
        source = read_microphone(device)
    publisher = Publisher(publish, model.manifest.classes) if publish else None
    for update in session.follow(source):
        if publisher:
            publisher.send(update)
        yield update


def _markers(recording: Recording, manifest: Manifest, encoding: str | None) -> list[Marker]:
    """One for each trial that `predict` would cut."""
    assert manifest.trials
    try:
        parts = cut_parts(recording, manifest, encoding)
    except InputError as error:
        raise InputError(f"{error} To classify it continuously, pass --every S.") from None
    lead, _ = manifest.trials.bounds(0, recording.rate)
    return [Marker(at_s=(part.recording.offset - lead) / recording.rate) for part in parts]
