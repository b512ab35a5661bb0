"""MP3, M4A, Opus, WebM and the sound tracks of videos, through FFmpeg.

Their headers give the length roughly or not at all, so opening decodes the file once. That pass
keeps a short clip's samples for the fetch that usually follows, and notes places in a long one
from which decoding can start again.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from soundmind.io.channels import Hints, numbered
from soundmind.io.limits import BLOCK_VALUES, block_ranges, check_size
from soundmind.io.recent import parsed
from soundmind.io.refusals import Refusal, cut_short
from soundmind.recording import Array, Recording

# FFmpeg goes by content, and would follow a playlist to other files whatever its name.
_CONTAINERS = "aac,aiff,amr,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav"
_KEEP_VALUES = 2**23
_LANDMARK_EVERY_S = 10


class _Track(NamedTuple):
    rate: int
    layout: str
    n_channels: int
    n_samples: int
    landmarks: list[tuple[int, int]]
    """The first sample and the time stamp of some of the frames."""


def open_file(path: Path, hints: Hints) -> Recording:
    track, samples = parsed(_scan, path)
    return Recording(
        name=path.name,
        modality="sound",
        rate=float(track.rate),
        channels=numbered(track.n_channels),
        n_samples=track.n_samples,
        fetch=partial(_fetch_long, path, track) if samples is None else partial(_fetch_short, path),
        format=path.suffix[1:].upper(),
    )


def open_container(path: Path) -> Any:
    return av.open(str(path), options={"format_whitelist": _CONTAINERS})


def _frames(container: Any, stream: Any) -> Iterator[Any]:
    """Tags and half frames are common before and after the sound; inside it they are damage."""
    last_s, is_damaged = None, False
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            is_damaged = last_s is not None
            continue
        for frame in frames:
            if is_damaged and packet.size:
                raise Refusal(f"is damaged at {last_s:.1f} s. Copy or export it again.")
            last_s = frame.time or 0.0
            yield frame


def _scan(path: Path) -> tuple[_Track, Array | None]:
    with open_container(path) as container:
        if not container.streams.audio:
            raise Refusal("has no sound track. Export it with its sound, or leave it out.")
        stream = container.streams.audio[0]
        frames = _frames(container, stream)
        first = next(frames, None)
        if first is None:
            return _Track(0, "", 0, 0, []), None
        rate, layout = first.sample_rate, first.layout
        landmarks: list[tuple[int, int]] = []
        kept, n_samples = [], 0

        def noting_landmarks() -> Iterator[Any]:
            position = 0
            for frame in chain([first], frames):
                if (frame.sample_rate, frame.layout.nb_channels) != (rate, layout.nb_channels):
                    raise Refusal(
                        f"changes its rate or channels at {position / rate:g} s. Convert it to WAV."
                    )
                if frame.pts is not None and position >= len(landmarks) * _LANDMARK_EVERY_S * rate:
                    landmarks.append((position, frame.pts))
                position += frame.samples
                yield frame

        for block in _blocks(noting_landmarks(), layout.nb_channels):
            n_samples += block.shape[1]
            check_size(layout.nb_channels, n_samples, rate)
            kept.append(block)
            if n_samples * layout.nb_channels > _KEEP_VALUES:
                kept.clear()
        # Only these containers count their samples; the others' lengths are estimates.
        if stream.duration and container.format.name.startswith(("mov", "flac")):
            claimed_s = float(stream.duration * stream.time_base)
            if n_samples / rate < 0.99 * claimed_s - 0.5:
                raise cut_short(f"{claimed_s:g} s", f"{n_samples / rate:g} s")
        track = _Track(rate, layout.name, layout.nb_channels, n_samples, landmarks)
    return track, np.concatenate(kept, axis=1) if kept else None


def _blocks(frames: Iterator[Any], n_channels: int) -> Iterator[Array]:
    """Frames of any sample format, joined into float32 (channels, samples) blocks."""
    # Packed, because PyAV cannot hand over more than eight planes.
    converter = av.AudioResampler("flt", frame_size=BLOCK_VALUES // 4 // n_channels)
    for frame in chain(frames, [None]):
        if frame is not None:
            frame.pts = None
        for joined in converter.resample(frame):
            yield joined.to_ndarray().reshape(-1, n_channels).T


def _fetch_short(path: Path, start: int, stop: int) -> Iterator[Array]:
    _, samples = parsed(_scan, path)
    if samples is not None:
        for low, high in block_ranges(start, stop, len(samples)):
            yield samples[:, low:high].copy()


def _fetch_long(path: Path, track: _Track, start: int, stop: int) -> Iterator[Array]:
    with open_container(path) as container:
        stream = container.streams.audio[0]
        landmark = bisect_right(track.landmarks, start, key=lambda mark: mark[0]) - 1
        position, frames = 0, _frames(container, stream)
        if landmark >= 2:
            # A decoder needs a run-up, so it starts one landmark early.
            container.seek(track.landmarks[landmark - 1][1], stream=stream)
            position, stamp = track.landmarks[landmark]
            frames = (frame for frame in frames if frame.pts >= stamp)
        for block in _blocks(frames, track.n_channels):
            if position + block.shape[1] > start:
                yield block[:, max(start - position, 0) : stop - position]
            position += block.shape[1]
            if position >= stop:
                return
