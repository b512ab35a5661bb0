"""An uploaded file: kept apart from all others, held to the limits, and answered."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
from fastapi import HTTPException, UploadFile

from soundmind.apps.gallery.gallery import Gallery, Probing
from soundmind.apps.live.session import require_rate
from soundmind.apps.server.limits import Limits
from soundmind.apps.server.outline import outline
from soundmind.apps.server.plain_matlab import is_plain_matlab
from soundmind.errors import InputError
from soundmind.io import TEXT_SUFFIXES, Reading, read
from soundmind.io.limits import also_checking
from soundmind.io.pictures import Video, is_video
from soundmind.io.recent import forget
from soundmind.io.refusals import Refusal
from soundmind.io.start_times import start_time, time_at
from soundmind.recording import Recording
from soundmind.runtime.events import Detector
from soundmind.runtime.model import Model
from soundmind.runtime.parts import Options, Part
from soundmind.runtime.prediction import Prediction

_SOUND_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf", ".mp3", ".m4a"}
    | {".aac", ".amr", ".wma", ".3gp", ".webm", ".mp4", ".mov", ".mkv"}
)
# BrainVision, EEGLAB and FIF headers name other files, and the remaining formats unpack without
# a limit. FFmpeg is held to containers that stand alone by `io.ffmpeg`.
RECORDING_SUFFIXES = _SOUND_SUFFIXES | {".edf", ".bdf", ".npy", ".mat", *TEXT_SUFFIXES}
_FACE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png"})
_FACE_STARTS = (b"\xff\xd8\xff", b"\x89PNG")
# Stereo at 96 kHz. More channels or a higher rate must be shorter to match.
_VALUES_PER_S = 192_000
_MOST_PADDING = 4
# These bound how much a gallery pads and upsamples a probe.
_PROBE_WINDOW_S = 4
_LOWEST_PROBE_HZ = {"eeg": 8, "sound": 1000}


def predict_upload(
    model: Model,
    limits: Limits,
    file: UploadFile,
    face: UploadFile | None,
    *,
    options: Options,
    timeline: bool,
    signal: bool,
) -> dict[str, Any] | list[dict[str, Any]]:
    """As `Model.predict`: one result, or a list for a file of many trials."""
    with _received(limits, file, face) as (path, face_path, _):
        with also_checking(partial(_check_size, limits)):
            parts = model.open([path], **(options | Options(face=face_path)))
        front_end, recording = model.manifest.front_end, parts[0].recording
        require_rate(front_end, recording.rate, recording.name)
        _check_pieces(limits, [part.recording for part in parts], front_end.window_s)
        results = [_result(model, part, _name(file), timeline, signal) for part in parts]
    return results[0] if parts[0].is_whole else results


def recognise_upload(
    gallery: Gallery,
    limits: Limits,
    person: str | None,
    file: UploadFile,
    face: UploadFile | None,
    voice: UploadFile | None,
    *,
    options: Probing,
) -> dict[str, Any]:
    """As `Gallery.verify`, or without a person as `Gallery.identify`."""
    with (
        _received(limits, file, face, voice, RECORDING_SUFFIXES | _FACE_SUFFIXES) as paths,
        also_checking(partial(_check_size, limits)),
    ):
        path, face_path, voice_path = paths
        reading = {name: options.get(name) for name in Reading.__annotations__}
        if path.suffix not in _FACE_SUFFIXES:
            _check_probe(limits, path, **cast(Reading, reading))
        if voice_path:
            _check_probe(limits, voice_path)
        options = options | Probing(face=face_path, voice=voice_path)
        decide = gallery.identify if person is None else partial(gallery.verify, person)
        try:
            decision = decide(path, **options)
        except InputError as error:
            raise InputError(str(error).replace(str(gallery.path), "the gallery")) from error
    named = partial(_named, dict(zip(paths, (file, face, voice), strict=True)))
    return asdict(decision) | {
        "path": _name(file),
        "reason": decision.reason and named(decision.reason),
        "left_out": list(map(named, decision.left_out)),
    }


@contextmanager
def _received(
    limits: Limits,
    file: UploadFile,
    face: UploadFile | None,
    voice: UploadFile | None = None,
    suffixes: frozenset[str] = RECORDING_SUFFIXES,
) -> Iterator[tuple[Path, Path | None, Path | None]]:
    """The uploads' paths in a folder of their own, where readers find no companion beside them."""
    with tempfile.TemporaryDirectory(prefix="soundmind-") as folder:
        paths = (
            _save(file, Path(folder, "recording"), suffixes, limits),
            _save(face, Path(folder, "face"), _FACE_SUFFIXES, limits) if face else None,
            _save(voice, Path(folder, "voice"), _SOUND_SUFFIXES, limits) if voice else None,
        )
        try:
            # Absurd values overflow, and what comes of them is refused.
            with np.errstate(all="ignore"):
                yield paths
        except InputError as error:
            uploads = dict(zip(paths, (file, face, voice), strict=True))
            raise InputError(_named(uploads, str(error))) from error
        finally:
            for path in filter(None, paths):
                forget(path)


def _named(uploads: Mapping[Path | None, UploadFile | None], message: str) -> str:
    """The message with the client's names for its files in place of our paths."""
    for path, upload in uploads.items():
        if upload:
            message = message.replace(str(path), _name(upload))
    return message


def _name(upload: UploadFile) -> str:
    """For messages alone. No path is ever made from it."""
    name = re.split(r"[/\\]", upload.filename or "")[-1][-200:]
    return name.encode(errors="replace").decode() or "The upload"


def _save(upload: UploadFile, stem: Path, suffixes: frozenset[str], limits: Limits) -> Path:
    suffix = "." + _name(upload).rpartition(".")[2].lower()
    if suffix not in suffixes:
        raise HTTPException(
            415,
            f"{_name(upload)} is not of a kind that can be uploaded. Send one of "
            f"{', '.join(sorted(suffixes))}.",
        )
    path = stem.with_suffix(suffix)
    with path.open("wb") as stored:
        shutil.copyfileobj(upload.file, stored)
    if wanted := _mismatch(path, limits):
        raise HTTPException(415, f"{_name(upload)} is not {wanted}.")
    return path


def _mismatch(path: Path, limits: Limits) -> str | None:
    """What a file should have been, where its reader goes by content and would take more."""
    if path.suffix == ".mat" and not is_plain_matlab(path.read_bytes(), limits.upload_bytes):
        return (
            "a MATLAB file up to version 7 that holds only arrays of real numbers, "
            f"{limits.upload_mb:g} MB at most. Save it so, or as EDF or .npy"
        )
    if path.suffix == ".npy" and zipfile.is_zipfile(path):
        return "one array. Save it with numpy.save"
    if path.suffix in _FACE_SUFFIXES and not path.read_bytes().startswith(_FACE_STARTS):
        return "a JPEG or a PNG. Save it as one"
    return None


def _check_size(limits: Limits, n_channels: int, n_samples: int, rate: float) -> None:
    longest_s = limits.duration_s * min(1, _VALUES_PER_S / max(n_channels * rate, 1))
    # A table is first checked at 1 Hz, before its rate is known. A true 1 Hz is refused later.
    if rate > 1 and n_samples / rate > longest_s:
        raise Refusal(
            f"lasts over {longest_s:g} s, the limit of this service. Send it in parts, or start "
            "the service with a higher --max-duration."
        )


def _check_pieces(limits: Limits, recordings: Sequence[Recording], window_s: float) -> None:
    """A trial or a stretch between gaps costs a whole window, however short it is."""
    pieces = sum(max(len(each.stretches()), len(each.trials)) for each in recordings)
    if (pieces - 1) * window_s > _MOST_PADDING * limits.duration_s:
        raise InputError(
            f"{recordings[0].name} has {pieces:,} trials or stretches between gaps, too many for "
            "one request. Send it in parts."
        )


def _check_probe(limits: Limits, path: Path, **reading: Unpack[Reading]) -> None:
    # Nothing limits how much a search for frames decodes.
    if is_video(path) and Video(path).has_frames:
        raise InputError(f"{path} is a video. Send a photograph, and the sound as `voice`.")
    recording = read(path, **reading)
    if recording.rate < (lowest := _LOWEST_PROBE_HZ[recording.modality]):
        raise InputError(
            f"{path} has a sampling rate of {recording.rate:g} Hz. It takes {lowest} Hz or more."
        )
    _check_pieces(limits, [recording], _PROBE_WINDOW_S)


def _result(model: Model, part: Part, name: str, timeline: bool, signal: bool) -> dict[str, Any]:
    def shown(prediction: Prediction) -> dict[str, Any]:
        return replace(prediction, path=name).as_json()

    batches, events = [], []
    detects = model.manifest.detects
    detector = Detector(model.manifest, name, origin_s=part.start or 0) if detects else None
    for batch, arrays in model.extractor.extract_batches(part):
        batches.append(model.predictor.outputs(arrays))
        events += detector.push(batch, batches[-1]) if detector else []
    prediction = model.predictor.pooled(
        batches, replace(part, recording=replace(part.recording, name=name))
    )
    result = prediction.as_json()
    if prediction.findings:
        result["findings"] = [finding.message for finding in prediction.findings]
    if detector:
        started, events = start_time(part.recording), events + detector.finish()
        result["events"] = [
            asdict(event) | {"clock": time_at(started, event.start)}
            for event in sorted(events, key=lambda event: event.start)
        ]
    if timeline:
        result["timeline"] = [
            shown(p) for batch in batches for p in model.predictor.by_window(batch, part)
        ]
    if signal:
        result["signal"] = asdict(outline(part.recording, model.manifest.front_end))
    return result
