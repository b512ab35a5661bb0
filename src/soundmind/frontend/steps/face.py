"""A side step: one photograph or video frame for each window, through the frozen encoder.

Beside the encoder's arrays, which are zero where there is no face, it gives:

- `face_id`: a hash of the photograph or video that the face is from, or 0 if there is no face;
- `face_set`: a hash of all that the item's `face` holds, or 0 if it has none.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from soundmind.frontend.description import FrontEnd
from soundmind.frontend.faces import SIDE, embed_face
from soundmind.frontend.source import Source
from soundmind.graphs import Graph
from soundmind.io.pictures import Video, is_video, picture_files, read_photograph
from soundmind.progress import announce
from soundmind.recording import Array
from soundmind.storage import file_digest

VERSION = 1

# Where in a window a video is searched, until a frame shows a face.
_MOMENTS = (0.5, 0.25, 0.75)
_SLACK_S = 1.0


def start(
    source: Source, front_end: FrontEnd, graphs: Mapping[str, Graph]
) -> Callable[[Array, Array], dict[str, Array]]:
    return _Faces(source, front_end, graphs["mobilenet"])


def identity(source: Source) -> bytes:
    return repr([_file_id(file) for file in _files(source)]).encode()


class _Faces:
    def __init__(self, source: Source, front_end: FrontEnd, encoder: Graph) -> None:
        self._source, self._encoder, self._hop_s = source, encoder, front_end.hop_s
        self._find = bool(front_end.step_settings["find_faces"])
        self._files = _files(source)
        self._video = Video(self._files[0]) if any(map(is_video, self._files)) else None
        self._origin_s = source.recording.offset / source.recording.rate
        self._set = _as_id(hashlib.sha256(identity(source)).digest()) if self._files else 0
        self._photographs: dict[Path, dict[str, Array] | None] = {}
        self._told = False

    def __call__(self, starts_s: Array, stops_s: Array) -> dict[str, Array]:
        rows = []
        for start_s, stop_s in zip(starts_s, stops_s, strict=True):
            found = (row for row in self._candidates(start_s, stop_s) if row)
            rows.append(next(found, {}) or self._no_face())
        arrays = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        return arrays | {"face_set": np.full(len(rows), self._set)}

    def _candidates(self, start_s: float, stop_s: float) -> Iterator[dict[str, Array] | None]:
        if self._video:
            for share in _MOMENTS:
                time_s = self._in_video(start_s + share * (stop_s - start_s), self._video)
                yield self._row(self._video.frame_at(time_s), self._files[0])
            return
        # Counted through the whole file, so that its trials and blocks take different photographs.
        first = round((self._origin_s + start_s) / self._hop_s)
        for number in range(first, first + len(self._files)):
            file = self._files[number % len(self._files)]
            if file not in self._photographs:
                self._photographs[file] = self._row(read_photograph(file), file)
            yield self._photographs[file]

    def _in_video(self, time_s: float, video: Video) -> float:
        """A video that is long enough runs beside the whole file; another is laid over the item."""
        duration_s = self._source.recording.duration_s
        if self._origin_s + duration_s <= video.duration_s + _SLACK_S:
            return self._origin_s + time_s
        return time_s * min(video.duration_s / duration_s, 1)

    def _row(self, picture: Array, file: Path) -> dict[str, Array] | None:
        vectors = embed_face(picture, self._encoder, find=self._find)
        return vectors and vectors | {"face_id": np.array(_file_id(file))}

    def _no_face(self) -> dict[str, Array]:
        if self._files and not self._told:
            self._told = True
            where = "some or all of " if self._video else ""
            announce(f"No face was found in {where}{self._source.face}. The EEG is used alone.")
        return _blank(self._encoder)


@lru_cache(1)
def _blank(encoder: Graph) -> dict[str, Array]:
    outputs = encoder({"pictures": np.zeros((1, SIDE, SIDE, 3), np.float32)})
    return {name: np.zeros_like(rows[0]) for name, rows in outputs.items()} | {
        "face_id": np.array(0)
    }


def _files(source: Source) -> list[Path]:
    return picture_files(source.face) if source.face else []


def _file_id(path: Path) -> int:
    status = path.stat()
    return _content_id(path.resolve(), (status.st_size, status.st_ctime_ns, status.st_mtime_ns))


@lru_cache(4096)
def _content_id(path: Path, _stamp: object) -> int:
    return _as_id(file_digest(path))


def _as_id(digest: bytes) -> int:
    return int.from_bytes(digest[:7]) + 1
