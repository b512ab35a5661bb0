"""An uploaded file: kept apart from all others, held to the limits, and predicted."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import HTTPException, UploadFile

from soundmind.apps.live.session import require_rate
from soundmind.apps.server.limits import Limits
from soundmind.apps.server.outline import outline
from soundmind.apps.server.plain_matlab import is_plain_matlab
from soundmind.errors import InputError
from soundmind.io import TEXT_SUFFIXES
from soundmind.io.limits import also_checking
from soundmind.io.recent import forget
from soundmind.io.refusals import Refusal
from soundmind.runtime.model import Model, Prediction
from soundmind.runtime.parts import Options, Part

# BrainVision, EEGLAB and FIF headers name other files, and the remaining formats unpack without
# a limit. FFmpeg is held to containers that stand alone by `io.ffmpeg`.
RECORDING_SUFFIXES = frozenset(
    {".edf", ".bdf", ".npy", ".mat", *TEXT_SUFFIXES}
    | {".wav", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf", ".mp3", ".m4a"}
    | {".aac", ".amr", ".wma", ".3gp", ".webm", ".mp4", ".mov", ".mkv"}
)
_FACE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png"})
_FACE_STARTS = (b"\xff\xd8\xff", b"\x89PNG")
# Stereo at 96 kHz. More channels or a higher rate must be shorter to match.
_VALUES_PER_S = 192_000
_MOST_PADDING = 4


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
    with _private_folder() as folder:
        paths = {_save(file, folder / "recording", RECORDING_SUFFIXES, limits): _name(file)}
        if face:
            paths[_save(face, folder / "face", _FACE_SUFFIXES, limits)] = _name(face)
        path, face_path, *_ = (*paths, None)
        try:
            with also_checking(partial(_check_size, limits)):
                parts = model.open([path], **(options | Options(face=face_path)))
            _check_work(model, limits, parts)
            # Absurd values overflow, and `Model.outputs` then says so.
            with np.errstate(all="ignore"):
                results = [_result(model, part, _name(file), timeline, signal) for part in parts]
        except InputError as error:
            message = str(error)
            for stored, name in paths.items():
                message = message.replace(str(stored), name)
            raise InputError(message) from error
    return results[0] if parts[0].is_whole else results


@contextmanager
def _private_folder() -> Iterator[Path]:
    """Readers look for companions beside a file, and find none here."""
    with tempfile.TemporaryDirectory(prefix="soundmind-") as name:
        try:
            yield Path(name)
        finally:
            for path in Path(name).iterdir():
                forget(path)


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


def _check_work(model: Model, limits: Limits, parts: Sequence[Part]) -> None:
    """A trial or a stretch between gaps costs a whole window, however short it is."""
    front_end, recording = model.manifest.front_end, parts[0].recording
    require_rate(front_end, recording.rate, recording.name)
    pieces = sum(len(part.recording.stretches()) for part in parts)
    if (pieces - 1) * front_end.window_s > _MOST_PADDING * limits.duration_s:
        raise InputError(
            f"{recording.name} has {pieces:,} trials or stretches between gaps, too many for one "
            "request. Send it in parts."
        )


def _result(model: Model, part: Part, name: str, timeline: bool, signal: bool) -> dict[str, Any]:
    def shown(prediction: Prediction) -> dict[str, Any]:
        return replace(prediction, path=name).as_json()

    batches = [model.outputs(arrays) for arrays in model.extractor.extract(part)]
    result = shown(model.pooled(batches, part))
    if timeline:
        result["timeline"] = [shown(p) for batch in batches for p in model.by_window(batch, part)]
    if signal:
        result["signal"] = asdict(outline(part.recording, model.manifest.front_end))
    return result
