"""WAV, FLAC, Ogg and their kin, through libsndfile."""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import soundfile

from soundmind.findings import Finding
from soundmind.io.channels import Hints, numbered
from soundmind.io.limits import block_ranges
from soundmind.io.refusals import cut_short, other_length
from soundmind.recording import Array, Recording

# libsndfile shortens a file to what is there, and says so only in its log.
_SHORTENED = re.compile(r"^ *(?:data|SSND|Riff size|riff) *: (\d+) \(should be (\d+)\)", re.M)
# A program that writes to a pipe cannot go back to fill in the length, and leaves one of these.
_UNKNOWN_LENGTHS = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 0x100000000))
_UNKNOWN_FRAMES = 2**62
_LONGEST_OGG_PAGE = 255 * 2048
# For each container: its byte order, and the chunk that holds the samples.
_CHUNKED = {b"RIFF": ("<", b"data"), b"RF64": ("<", b"data"), b"FORM": (">", b"SSND")}
_TAG = re.compile(rb"\0?(ID3|TAG|APETAGEX)")
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_MOST_PADDING_BYTES = 4096

_Patches = dict[int, bytes]
"""What to read at these positions in place of the file's own bytes."""


def open_file(path: Path, hints: Hints) -> Recording:
    recording = _open_if_supported(path)
    if recording is None:
        from soundmind.io.readers import ffmpeg

        return ffmpeg.open_file(path, hints)
    return recording


def _open_if_supported(path: Path) -> Recording | None:
    try:
        with _opened(path, {}) as file:
            claimed, patches = file.frames, _true_lengths(path)
            if not patches:
                return _described(path, file, {}, _check_complete(file))
        with _opened(path, patches) as file:
            lengths_s = claimed / file.samplerate, file.frames / file.samplerate
            return _described(path, file, patches, [other_length(*lengths_s)])
    except soundfile.LibsndfileError:
        return None


def _described(
    path: Path, file: soundfile.SoundFile, patches: _Patches, findings: list[Finding]
) -> Recording | None:
    # For MPEG sound libsndfile only estimates the length, and in some codecs it cannot seek.
    if "MPEG" in file.subtype or not file.seekable() or not 0 < file.frames < _UNKNOWN_FRAMES:
        return None
    return Recording(
        name=path.name,
        modality="sound",
        rate=float(file.samplerate),
        channels=numbered(file.channels),
        n_samples=file.frames,
        fetch=partial(_fetch, path, patches),
        format="WAV" if file.format in ("WAVEX", "RF64", "W64") else file.format,
        findings=tuple(findings),
    )


def _check_complete(file: soundfile.SoundFile) -> list[Finding]:
    if file.format == "FLAC" and 0 < file.frames < _UNKNOWN_FRAMES:
        try:
            file.seek(file.frames - 1)
        except soundfile.LibsndfileError:
            raise cut_short(f"{file.frames / file.samplerate:g} s", "less") from None
    if match := _SHORTENED.search(file.extra_info):
        claimed, held = int(match[1]), int(match[2])
        # Some writers count the header in by mistake.
        if claimed > held + 64 > 64 and not any(claimed in each for each in _UNKNOWN_LENGTHS):
            held_s = file.frames / file.samplerate
            return [other_length(held_s * claimed / held, held_s)]
    return []


def _true_lengths(path: Path) -> _Patches:
    """The header's lengths as they should be, if a recorder wrote samples past those it counted."""
    size = path.stat().st_size
    with path.open("rb") as file:
        kind = file.read(12)[:4]
        if kind not in _CHUNKED:
            return {}
        order, samples_chunk = _CHUNKED[kind]
        while len(head := file.read(8)) == 8:
            name, length = struct.unpack(f"{order}4sI", head)
            if name == samples_chunk:
                break
            file.seek(length + length % 2, io.SEEK_CUR)
        else:
            return {}
        start = file.tell()
        if kind == b"RF64":
            file.seek(28)
            (length,) = struct.unpack("<Q", file.read(8))
        if size - start - length <= _MOST_PADDING_BYTES:
            return {}
        file.seek(start + length)
        following = file.read(9)
        # A chunk of odd length should be followed by one more byte, which some writers forget.
        for skip in {0, length % 2}:
            name, rest = struct.unpack_from(f"{order}4sI", following, skip)
            if _TAG.match(following) or (_CHUNK_NAME.match(name) and start + length + rest < size):
                return {}
        if not any(block.strip(b"\0") for block in iter(partial(file.read, 2**20), b"")):
            return {}
    if kind == b"RF64":
        return {20: struct.pack("<QQ", size - 8, size - start)}
    if kind == b"FORM":
        return {4: struct.pack(">I", size - 8), start - 4: struct.pack(">I", size - start)}
    # To libsndfile these two mean that the samples run to the end, even past 4 GB.
    return {4: struct.pack("<I", 8), start - 4: bytes(4)}


class _Patched(io.FileIO):
    def __init__(self, path: Path, patches: _Patches) -> None:
        super().__init__(path)
        self._bytes = {
            at + i: byte for at, patch in patches.items() for i, byte in enumerate(patch)
        }

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), super().readinto(buffer)
        for position, byte in self._bytes.items():
            if start <= position < start + count:
                memoryview(buffer)[position - start] = byte
        return count


@contextmanager
def _opened(path: Path, patches: _Patches) -> Iterator[soundfile.SoundFile]:
    # soundfile would fail to encode a name that is not UTF-8.
    name = path if os.name == "nt" else os.fsencode(path)
    source = _Patched(path, patches) if patches else nullcontext(name)
    with source as readable, soundfile.SoundFile(readable) as file:
        yield file


def _fetch(path: Path, patches: _Patches, start: int, stop: int) -> Iterator[Array]:
    with _opened(path, patches) as file:
        # Sent into the last page of an Ogg file, libsndfile lands on the wrong sample.
        safe = max(file.frames - _LONGEST_OGG_PAGE, 0) if file.format == "OGG" else start
        if position := min(start, safe):
            file.seek(position)
        file.read(start - position, dtype="float32")
        for low, high in block_ranges(start, stop, file.channels):
            yield file.read(high - low, dtype="float32", always_2d=True).T
