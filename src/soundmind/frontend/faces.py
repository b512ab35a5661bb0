"""Finding the face in a picture, cropping it, and handing it to the frozen encoder."""

from functools import cache
from typing import Any

import numpy as np

from soundmind.errors import import_extra
from soundmind.graphs import Graph
from soundmind.recording import Array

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
