"""Photographs and video frames, the right way up, as (height, width, 3) bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.errors import InputError, import_extra
from soundmind.recording import Array

_PHOTOGRAPHS = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".pgm", ".ppm"}
# Pillow goes by content, and would hand a PostScript file with such a suffix to Ghostscript.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".flv", ".mpg", ".mpeg", ".wmv", ".ogv", ".webm"}
)
# Ample for a face of 224 pixels, and a phone's JPEG decodes several times faster at this size.
_LONGEST_SIDE = 1280


def is_photograph(path: Path) -> bool:
    return path.suffix.lower() in _PHOTOGRAPHS and not path.name.startswith(".")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def picture_files(path: Path) -> list[Path]:
    """The photograph or video itself, or the photographs in a folder."""
    if not path.exists():
        raise InputError(f"The face {path} does not exist. Check the path.")
    if is_video(path) and path.is_file():
        return [path]
    files = list(filter(is_photograph, sorted(path.rglob("*")) if path.is_dir() else [path]))
    if not files:
        raise InputError(
            f"The face {path} is no photograph, folder of photographs or video. Save it as one of "
            f"{', '.join(sorted(_PHOTOGRAPHS))}, or as a video such as .mp4."
        )
    return files


def read_photograph(path: Path) -> Array:
    images, operations = import_extra("PIL.Image", "faces"), import_extra("PIL.ImageOps", "faces")
    try:
        with images.open(path, formats=_FORMATS) as stored:
            stored.draft(None, (_LONGEST_SIDE, _LONGEST_SIDE))
            image = operations.exif_transpose(stored)
    except (OSError, ValueError, SyntaxError, images.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as a photograph ({error}). Copy it again, or leave it out."
        ) from error
    if image.mode.startswith(("I", "F")):
        # Conversion would clip everything above 255 to white.
        levels = np.asarray(image, np.float32)
        image = images.fromarray(levels * (255 / max(levels.max(), 1)))
    image = image.convert("RGB")
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return np.asarray(image)


class Video:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as container:
            self.has_frames = bool(container.streams.video)
            self.has_sound = bool(container.streams.audio)
            self.duration_s = (container.duration or _length_of_packets(container)) / 1e6

    def frame_at(self, time_s: float) -> Array:
        """The first frame from then on, or the last of all."""
        # A seek may land past the last key frame, and some files have no index to seek by.
        for seeks in (True, False):
            with self._opened() as container:
                if (frame := _frame_at(container, time_s, seeks=seeks)) is not None:
                    return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
        raise InputError(f"{self._path} has no frames. Give a video that shows the face.")

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import av

        from soundmind.io.readers.ffmpeg import open_container

        try:
            with open_container(self._path) as container:
                yield container
        except av.FFmpegError as error:
            raise InputError(
                f"{self._path} cannot be read as a video ({error.strerror}). Copy it again, or "
                "leave it out."
            ) from error


def _length_of_packets(container: Any) -> float:
    """In microseconds. Browsers write no duration into what they record."""
    return 1e6 * float(max((p.pts * p.time_base for p in container.demux() if p.pts), default=0))


def _frame_at(container: Any, time_s: float, *, seeks: bool) -> Any:
    if not container.streams.video:
        return None
    wanted_s, frame = time_s + (container.start_time or 0) / 1e6, None
    if seeks and container.duration:
        container.seek(round(wanted_s * 1e6))
    for frame in container.decode(video=0):
        if frame.time is None or frame.time >= wanted_s - 1e-6:
            break
    return frame
