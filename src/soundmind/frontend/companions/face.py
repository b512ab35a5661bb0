"""One photograph or video frame for each window, through the frozen encoder.

Beside the encoder's arrays, which are zero where there is no face, it gives:

- `face_id`: a hash of the photograph or video that the face is from, or 0 if there is no face;
- `face_set`: a hash of all that the item's `face` holds, or 0 if it has none.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from soundmind.data.dataset import Item
from soundmind.errors import import_extra
from soundmind.findings import Finding
from soundmind.frontend.companions import Companion, Reader, Source
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.graphs import Graph
from soundmind.io.pictures import Video, is_video, picture_files, read_photograph
from soundmind.phrases import counted, examples
from soundmind.progress import announce
from soundmind.recording import Array
from soundmind.storage import file_digest

# Where in a window a video is searched, until a frame shows a face.
_MOMENTS = (0.5, 0.25, 0.75)
_SLACK_S = 1.0
SIDE = 224
# Tried in turn: the picture's shorter side in pixels, its tilt in degrees, and how many
# overlapping detections make a face. Each further search is a further chance to see one where
# there is none, so it asks for more.
_SEARCHES = ((96, 0, 4), (96, 18, 5), (96, -18, 5), (288, 0, 10))
_SMALLEST_FACE, _SCALE_STEP = 24, 1.15
# The cascade needs room around a face, which a portrait that is cropped already does not give.
_BORDER = 0.25
# The cascade's box runs from the brows to the chin. The crop takes in the outline of the head.
_CROP_SIZE, _CROP_RISE = 1.7, 0.08


class Face(Companion):
    version: ClassVar[int] = 1
    arrays: ClassVar[tuple[str, ...]] = ("face", "face_bands", "face_id")
    identifies_people: ClassVar[bool] = True

    def reader(self, source: Source, front_end: FrontEnd, graphs: Mapping[str, Graph]) -> Reader:
        return _Faces(source, front_end, graphs["mobilenet"])

    def identity(self, source: Source) -> bytes:
        return repr([_file_id(file) for file in _files(source)]).encode()

    def present(self, windows: Windows) -> Array:
        return windows["face_id"] != 0

    def separate(self, train: Windows, test: Windows) -> FoldWindows:
        """The same windows, with the pictures that both sides had dealt out between them.

        Pictures are known by their content. Of those that a folder has on both sides, half are
        tested and half trained on; a single photograph or video is trained on. A window whose
        picture went to the other side takes another from its own folder, or else has no face.
        """
        ids, sets = test["face_id"], test["face_set"]
        shared = np.intersect1d(train["face_id"], ids[ids != 0])
        if not len(shared):
            return train, test
        folders = (np.intersect1d(ids[sets == folder], shared) for folder in np.unique(sets))
        tested = np.concatenate([pictures[1::2] for pictures in folders])
        return _without(train, tested), _without(test, np.setdiff1d(shared, tested))

    def findings(
        self, items: Sequence[Item], windows: Windows, folds: Sequence[FoldWindows]
    ) -> Iterator[Finding]:
        if len(faceless := windows.take(~self.present(windows) & (windows["face_set"] != 0))):
            names = _names(items, faceless)
            yield Finding(
                "face",
                f"No face was found for {counted(len(faceless), 'window')}, which count by their "
                f"EEG alone: {examples(names)}.",
                names,
                "Give frontal pictures. If they are cropped already, --set find_faces=false.",
            )
        is_shared, lost = np.zeros(len(windows), bool), 0
        for train, test in folds:
            shared = np.intersect1d(train["face_id"], test["face_id"])
            is_shared |= np.isin(windows["face_id"], shared[shared != 0])
            lost += (self.present(test) & ~self.present(self.separate(train, test)[1])).sum()
        if names := _names(items, windows.take(is_shared)):
            loss = f", which left {counted(lost, 'tested window')} without a face" if lost else ""
            yield Finding(
                "face",
                f"The same pictures were given for both sides of a split: {examples(names)}. Each "
                f"photograph and video was kept to one side{loss}.",
                names,
                "Give each session or trial its own photographs or video.",
            )

    def contradiction(self, front_end: FrontEnd) -> str | None:
        if "mobilenet" in front_end.encoders and "find_faces" in front_end.step_settings:
            return None
        return "reads faces, and lacks their encoder or the setting find_faces"


COMPANION = FACE = Face()


def _names(items: Sequence[Item], windows: Windows) -> tuple[str, ...]:
    """The last two parts of each face's path, since a report holds none of this machine's."""
    faces = (items[item].face for item in np.unique(windows.item))
    return tuple(dict.fromkeys("/".join(face.parts[-2:]) for face in faces if face))


class _Faces:
    def __init__(self, source: Source, front_end: FrontEnd, encoder: Graph) -> None:
        self._source, self._encoder, self._hop_s = source, encoder, front_end.hop_s
        self._find = bool(front_end.step_settings["find_faces"])
        self._files = _files(source)
        self._video = Video(self._files[0]) if any(map(is_video, self._files)) else None
        self._origin_s = source.recording.offset / source.recording.rate
        self._set = _as_id(hashlib.sha256(FACE.identity(source)).digest()) if self._files else 0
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


def embed_face(picture: Array, encoder: Graph, *, find: bool = True) -> dict[str, Array] | None:
    """The encoder's vectors for the largest face, or None if the picture shows none."""
    images = import_extra("PIL.Image", "faces")
    box = find_face(picture) if find else (0, 0, picture.shape[1], picture.shape[0])
    if box is None:
        return None
    face = images.fromarray(picture).crop(box).resize((SIDE, SIDE), images.Resampling.BICUBIC)
    outputs = encoder({"pictures": np.asarray(face, np.float32)[None]})
    return {name: rows[0] for name, rows in outputs.items()}


def find_face(picture: Array) -> tuple[int, int, int, int] | None:
    """The left, top, right and bottom of the largest head that faces the camera."""
    grey = import_extra("PIL.Image", "faces").fromarray(picture).convert("L")
    if max(grey.size) > 10 * min(grey.size):
        return None
    for search in _SEARCHES:
        if found := _search(grey, *search):
            centre, size = found
            x, y, reach = centre.real, centre.imag - _CROP_RISE * size, _CROP_SIZE * size / 2
            edges = np.clip([x - reach, y - reach, x + reach, y + reach], 0, grey.size * 2)
            left, top, right, bottom = edges.round().astype(int).tolist()
            return left, top, right, bottom
    return None


def _search(grey: Any, side: int, tilt: float, votes: int) -> tuple[complex, float] | None:
    """The largest face's centre, as x + iy, and its size, in the picture's own pixels."""
    images = import_extra("PIL.Image", "faces")
    scale = side / min(grey.size)
    small = grey.resize([round(scale * length) for length in grey.size], images.Resampling.BILINEAR)
    framed = images.fromarray(np.pad(np.asarray(small), round(_BORDER * side), "edge"))
    turned = np.asarray(framed.rotate(tilt, images.Resampling.BILINEAR, fillcolor=128))
    boxes = _cascade().detect_multi_scale(
        turned, _SCALE_STEP, 1, (_SMALLEST_FACE,) * 2, turned.shape, min_neighbor_number=votes
    )
    if not boxes:
        return None
    box = max(boxes, key=lambda box: box["width"])
    off_centre = complex(box["c"], box["r"]) + (box["width"] * (1 + 1j) - complex(*framed.size)) / 2
    centre = off_centre * np.exp(1j * np.radians(tilt)) / scale + complex(*grey.size) / 2
    inside = 0 < centre.real < grey.width and 0 < centre.imag < grey.height
    return (centre, box["width"] / scale) if inside else None


@cache
def _cascade() -> Any:
    bundled = import_extra("skimage.data", "faces").lbp_frontal_face_cascade_filename()
    return import_extra("skimage.feature", "faces").Cascade(bundled)


def _without(side: Windows, barred: Array) -> Windows:
    ids, sets = side["face_id"], side["face_set"]
    wrong = np.isin(ids, barred)
    taken_from = np.arange(len(side))
    for folder in np.unique(sets[wrong]):
        own = sets == folder
        spare = np.flatnonzero(own & ~wrong & (ids != 0))
        spare = spare[np.unique(ids[spare], return_index=True)[1]] if len(spare) else np.array([-1])
        taken_from[own & wrong] = np.resize(spare, (own & wrong).sum())
    arrays = dict(side.arrays)
    for name in Face.arrays:
        arrays[name] = np.array(side.arrays[name])
        arrays[name][side.rows] = side[name][taken_from]
        arrays[name][side.rows[taken_from < 0]] = 0
    return replace(side, arrays=arrays)
