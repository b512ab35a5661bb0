"""WAV, FLAC, Ogg and their kin, through libsndfile."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import soundfile

from soundmind.io.channels import Hints, numbered
from soundmind.io.limits import block_ranges
from soundmind.io.refusals import cut_short
from soundmind.recording import Array, Recording

# libsndfile shortens a file to what is there, and says so only in its log.
_SHORTENED = re.compile(r"^ *(?:data|SSND|Riff size|riff) *: (\d+) \(should be (\d+)\)", re.M)
# A program that writes to a pipe cannot go back to fill in the length, and leaves one of these.
_UNKNOWN_LENGTHS = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 0x100000000))
_UNKNOWN_FRAMES = 2**62
_LONGEST_OGG_PAGE = 255 * 2048


def open_file(path: Path, hints: Hints) -> Recording:
    recording = _open_if_supported(path)
    if recording is None:
        from soundmind.io import ffmpeg

        return ffmpeg.open_file(path, hints)
    return recording


def _open_if_supported(path: Path) -> Recording | None:
    try:
        file = soundfile.SoundFile(path)
    except soundfile.LibsndfileError:
        return None
    with file:
        # For MPEG sound libsndfile only estimates the length, and in some codecs it cannot seek.
        # A recorder that was not stopped properly leaves the length at 0.
        if "MPEG" in file.subtype or not file.seekable() or not 0 < file.frames < _UNKNOWN_FRAMES:
            return None
        _check_complete(file)
        return Recording(
            name=path.name,
            modality="sound",
            rate=float(file.samplerate),
            channels=numbered(file.channels),
            n_samples=file.frames,
            fetch=partial(_fetch, path),
            files=(path,),
            format="WAV" if file.format in ("WAVEX", "RF64", "W64") else file.format,
        )


def _check_complete(file: soundfile.SoundFile) -> None:
    if match := _SHORTENED.search(file.extra_info):
        claimed, held = int(match[1]), int(match[2])
        # Some writers count the header in by mistake.
        if claimed > held + 64 and not any(claimed in lengths for lengths in _UNKNOWN_LENGTHS):
            raise cut_short(f"{claimed:,} bytes", f"{held:,}")
    if file.format == "FLAC":
        try:
            file.seek(file.frames - 1)
        except soundfile.LibsndfileError:
            raise cut_short(f"{file.frames / file.samplerate:g} s", "less") from None


def _fetch(path: Path, start: int, stop: int) -> Iterator[Array]:
    with soundfile.SoundFile(path) as file:
        # Sent into the last page of an Ogg file, libsndfile lands on the wrong sample.
        safe = max(file.frames - _LONGEST_OGG_PAGE, 0) if file.format == "OGG" else start
        if position := min(start, safe):
            file.seek(position)
        file.read(start - position, dtype="float32")
        for low, high in block_ranges(start, stop, file.channels):
            yield file.read(high - low, dtype="float32", always_2d=True).T
