"""The variables of a MATLAB 7.3 file, which is HDF5 and can be read in parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from soundmind.io.recent import parsed
from soundmind.io.variables import MATLAB_NUMBERS, Shapes, Texts, squeezed
from soundmind.recording import Array

_SLAB_VALUES = 2**22


def list_variables(path: Path) -> tuple[Shapes, Texts]:
    numbers: Shapes = {}
    texts: Texts = {}

    def note(location: str, node: Any) -> None:
        if location.startswith("#") or not isinstance(node, h5py.Dataset):
            return
        name = location.replace("/", ".")
        kind = np.bytes_(node.attrs.get("MATLAB_class", b"double")).decode()
        if node.dtype.kind == "O":
            texts[name] = partial(_cell_texts, path, name)
        elif (
            node.dtype.kind in "iuf" and kind in MATLAB_NUMBERS and "MATLAB_empty" not in node.attrs
        ):
            # MATLAB stores columns first, so HDF5 sees the axes in reverse.
            numbers[name] = squeezed(node.shape[::-1])

    with h5py.File(path, "r", locking=False) as file:
        file.visititems(note)
    return numbers, texts


@contextmanager
def _dataset(path: Path, name: str) -> Iterator[Any]:
    with h5py.File(path, "r", locking=False) as file:
        yield file[name.replace(".", "/")]


def _cell_texts(path: Path, name: str) -> list[str]:
    with _dataset(path, name) as stored:
        cells = [stored.file[reference] for reference in stored[()].ravel()]
        return [
            cell[()].astype("<u2").tobytes().decode("utf-16-le")
            for cell in cells
            if cell.attrs.get("MATLAB_class") == b"char"
        ]


def take(path: Path, name: str, part: tuple[slice, ...]) -> Array:
    """Reads whole slabs of time or of trials, so that each compressed chunk is unpacked once.

    A chunk holds parts of many trials: read one by one, each trial would unpack them all again.
    """
    if not part:
        return _load(path, name)
    axis = 0 if part[0].start is not None else len(part) - 1
    start, stop = part[axis].start, part[axis].stop
    size = parsed(_slab_size, path, name, axis)
    pieces = []
    for first in range(start - start % size, stop, size):
        within = slice(max(start - first, 0), stop - first)
        slab = parsed(_load, path, name, axis, first, first + size)
        pieces.append(slab[(*part[:axis], within, *part[axis + 1 :])])
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis)


def _slab_size(path: Path, name: str, axis: int) -> int:
    with _dataset(path, name) as stored:
        position = _stored_axis(stored.shape, axis)
        chunk = stored.chunks[position] if stored.chunks else 1
        size = max(1, _SLAB_VALUES * stored.shape[position] // stored.size)
        return size - size % chunk or min(chunk, 4 * size)


def _load(path: Path, name: str, axis: int = 0, start: int = 0, stop: int | None = None) -> Array:
    with _dataset(path, name) as stored:
        if not stored.shape:
            return np.asarray(stored[()])
        array = stored[(*[slice(None)] * _stored_axis(stored.shape, axis), slice(start, stop))].T
        return array.ravel() if len(squeezed(stored.shape)) == 1 else array


def _stored_axis(stored_shape: tuple[int, ...], axis: int) -> int:
    if len(squeezed(stored_shape)) == 1:
        return int(np.argmax(stored_shape))
    return len(stored_shape) - 1 - axis
