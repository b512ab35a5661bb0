"""Joins a live source, a session and an outlet."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Unpack

from soundmind.apps.live.lsl import Publisher, read_lsl
from soundmind.apps.live.microphone import read_microphone
from soundmind.apps.live.replay import replay
from soundmind.apps.live.session import Session, Update
from soundmind.errors import InputError
from soundmind.io import Reading
from soundmind.runtime.model import Model, load
from soundmind.runtime.parts import open_recording


def stream(
    model: Model | str | PathLike[str],
    *,
    lsl: str | None = None,
    device: str | None = None,
    file: str | PathLike[str] | None = None,
    speed: float = 1.0,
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
    )
    front_end = model.manifest.front_end
    if sum(choice is not None for choice in (lsl, device, file)) > 1:
        raise InputError("A stream has one source. Give one of --lsl, --device and --file.")
    if device is not None and front_end.modality == "eeg":
        raise InputError("The model takes EEG, which no microphone gives. Use --lsl or --file.")
    if file is not None:
        recording = open_recording(file, model.manifest, channels=channels, **reading)
        source = replay(recording, speed=speed)
    elif lsl is not None or front_end.modality == "eeg":
        source = read_lsl(front_end.modality, lsl, channel_names=reading.get("channel_names"))
    else:
        source = read_microphone(device)
    publisher = Publisher(publish, model.manifest.classes) if publish else None
    for update in session.follow(source):
        if publisher:
            publisher.send(update)
        yield update
