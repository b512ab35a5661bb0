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
from soundmind.keywords import spelled_out
from soundmind.recording import Recording
from soundmind.runtime.model import Model, load
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import cut_parts, open_recording


@spelled_out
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
    """Predict live, from a Lab Streaming Layer (LSL) stream, a microphone or a replayed file.

    If no source is named, an EEG model reads the one LSL stream of EEG, and a sound model reads the
    default microphone. LSL and microphones need the extra `live`.

    Parameters
    ----------
    model : Model or path
        A model, its file, or the folder of its run.
    lsl : str, optional
        The name or source ID of an LSL stream.
    device : str, optional
        The name or number of a microphone.
    file : path, optional
        A recording to replay.
    speed : float
        How many times faster than real time the file is replayed. Infinity never waits.
    markers : str, optional
        The LSL stream of markers, by default the only one. A model that was trained with `epoch`
        classifies the trial around each marker, or around each event of the file.
    every_s : float, optional
        The time between predictions in seconds. With it, a model of trials classifies the latest
        trial's worth of signal, and needs no markers.
    alert : str, optional
        A class or tag to raise an alert for, or for a regression a limit such as ">7".
    hold_s : float
        How many seconds that must hold before the alert.
    repeat_s : float, optional
        Alert again after this many seconds, while it lasts.
    publish : str, optional
        The name of an LSL outlet that gets all updates too.
    calibrate_s : float, optional
        Adapt the model to this many seconds at the start, which should hold the classes in their
        usual mix.
    channels : sequence of str, optional
        The channels of a sound to use, before they are mixed.
    prevalence, sensitivity, false_alarms, background
        The operating point, as for `Model.at`.
    **reading
        How to read the source.

    Yields
    ------
    Prediction or Notice
        Predictions, and notices such as an alert or a lost connection. A detector also gives a
        `detected` notice for each event, with its times, as soon as it ends.

    Examples
    --------
    >>> updates = soundmind.stream("run/model.smind", file="new.edf", speed=float("inf"))
    >>> {update.label for update in updates if isinstance(update, soundmind.Prediction)}
    {'tense'}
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
