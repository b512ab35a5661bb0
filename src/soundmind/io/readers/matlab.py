"""MATLAB files. Up to version 7 a variable is read whole; 7.3 is HDF5, and is read in parts.

SciPy and h5py are each imported by the version that needs it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.io.channels import Hints
from soundmind.io.limits import check_whole
from soundmind.io.readers import deap
from soundmind.io.readers.variables import ONSETS, Shapes, Texts, Variables, from_variables
from soundmind.io.recent import parsed
from soundmind.recording import Array, Recording

_NUMBERS = {"double", "single", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))}
_SLAB_VALUES = 2**22
# More cells than this are a list of events, not runs or trials, and each takes time to open.
_MOST_CELLS = 1000


def open_file(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as file:
        start = file.read(516)
    # HDF5 begins after MATLAB's 512 bytes of text, or at once where another program wrote it.
    is_hdf5 = b"\x89HDF" in (start[:4], start[512:])
    numbers, texts = _hdf5_variables(path) if is_hdf5 else _classic_variables(path)
    take = partial(_take_hdf5 if is_hdf5 else _take_classic, path)
    if deap.has_its_shapes(numbers):
        return deap.from_trials(partial(take, "data"), numbers["data"], hints)
    recording = from_variables(Variables(numbers, texts, take, first_index=1), hints)
    return replace(recording, format="MATLAB")


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """MATLAB has no vectors, only matrices of one row or column."""
    return (math.prod(shape),) if len(shape) == 2 and 1 in shape else shape


def _classic_variables(path: Path) -> tuple[Shapes, Texts]:
    from scipy.io import whosmat

    numbers: Shapes = {}
    texts: Texts = {}
    for variable, shape, kind in whosmat(path):
        if kind in _NUMBERS:
            check_whole(8 * math.prod(shape))
            numbers[variable] = _squeezed(shape)
        elif kind in ("struct", "cell", "char"):
            check_whole(path.stat().st_size)
            for name, array in parsed(_load_classic, path, variable).items():
                if array.dtype.kind == "U":
                    texts[name] = array.ravel().tolist
                else:
                    numbers[name] = _squeezed(array.shape)
    return numbers, texts


def _take_classic(path: Path, name: str, part: tuple[slice, ...]) -> Array:
    array = parsed(_load_classic, path, name.partition(".")[0])[name]
    return array.reshape(_squeezed(array.shape))[part]


def _load_classic(path: Path, variable: str) -> dict[str, Array]:
    from scipy.io import loadmat

    with path.open("rb") as file:
        return dict(_leaves(variable, loadmat(file, variable_names=[variable])[variable]))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """The arrays of real numbers or of strings inside nested structures and cells."""
    if not isinstance(value, np.ndarray):
        return
    if value.size > 1 and any(
        ONSETS.fullmatch(field) and max(map(np.size, value[field].flat)) > 1
        for field in value.dtype.names or ()
    ):
        # Each structure has onsets of its own, so it is a run and not a trial.
        for number in range(value.size):
            yield from _leaves(f"{name}.{number + 1}", value.ravel()[number : number + 1])
    elif value.dtype.names:
        for field in value.dtype.names:
            yield from _leaves(f"{name}.{field}", value[field])
    elif value.dtype.kind in "iufU":
        yield name, value
    elif value.dtype.kind == "O":
        cells = value.ravel()
        if len(cells) == 1:
            yield from _leaves(name, cells[0])
        elif all(np.size(cell) == 1 and cell.dtype.kind == "U" for cell in cells):
            yield name, np.array([cell.item() for cell in cells], dtype=str)
        elif len({np.shape(cell) for cell in cells}) == 1 and min(cells[0].shape) > 1:
            # FieldTrip keeps a cell of (channels, samples) for each trial.
            yield from _leaves(name, np.stack(list(cells)))
        else:
            for number, cell in enumerate(cells, 1):
                yield from _leaves(f"{name}.{number}", cell)


def _hdf5_variables(path: Path) -> tuple[Shapes, Texts]:
    import h5py

    numbers: Shapes = {}
    texts: Texts = {}
    seen = set()

    def note(name: str, node: Any) -> None:
        if node is None or node in seen:
            return
        seen.add(node)
        if isinstance(node, h5py.Group):
            for field, child in node.items():
                if not field.startswith("#"):
                    note(f"{name}.{field}" if name else field, child)
        elif node.dtype.kind == "O":
            cells = node[()].ravel()
            if not isinstance(next(iter(cells), None), h5py.Reference):
                return
            if _matlab_class(node.file[cells[0]]) == "char":
                texts[name] = partial(_cell_texts, path, name)
            elif len(cells) <= _MOST_CELLS:
                for number, cell in enumerate(cells, 1):
                    note(f"{name}.{number}", node.file[cell])
        elif node.dtype.kind in "iuf" and _matlab_class(node) in _NUMBERS:
            # MATLAB stores columns first, so HDF5 sees the axes in reverse.
            numbers[name] = _squeezed(node.shape[::-1])

    with h5py.File(path, "r", locking=False) as file:
        note("", file)
    return numbers, texts


def _matlab_class(node: Any) -> str:
    is_empty = "MATLAB_empty" in node.attrs
    return "" if is_empty else np.bytes_(node.attrs.get("MATLAB_class", b"double")).decode()


@contextmanager
def _dataset(path: Path, name: str) -> Iterator[Any]:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        node = file
        for part in name.split("."):
            is_cell = isinstance(node, h5py.Dataset)
            node = file[node[()].ravel()[int(part) - 1]] if is_cell else node[part]
        yield node


def _cell_texts(path: Path, name: str) -> list[str]:
    with _dataset(path, name) as stored:
        cells = [stored.file[reference] for reference in stored[()].ravel()]
        return [
            cell[()].astype("<u2").tobytes().decode("utf-16-le")
            for cell in cells
            if cell.attrs.get("MATLAB_class") == b"char"
        ]


def _take_hdf5(path: Path, name: str, part: tuple[slice, ...]) -> Array:
    """Reads whole slabs of time or of trials, so that each compressed chunk is unpacked once.

    A chunk holds parts of many trials: read one by one, each trial would unpack them all again.
    """
    if not part:
        return _load_hdf5(path, name)
    axis = 0 if part[0].start is not None else len(part) - 1
    start, stop = part[axis].start, part[axis].stop
    size = parsed(_slab_size, path, name, axis)
    pieces = []
    for first in range(start - start % size, stop, size):
        within = slice(max(start - first, 0), stop - first)
        slab = parsed(_load_hdf5, path, name, axis, first, first + size)
        pieces.append(slab[(*part[:axis], within, *part[axis + 1 :])])
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis)


def _slab_size(path: Path, name: str, axis: int) -> int:
    with _dataset(path, name) as stored:
        position = _stored_axis(stored.shape, axis)
        chunk = stored.chunks[position] if stored.chunks else 1
        size = max(1, _SLAB_VALUES * stored.shape[position] // stored.size)
        return size - size % chunk or min(chunk, 4 * size)


def _load_hdf5(
    path: Path, name: str, axis: int = 0, start: int = 0, stop: int | None = None
) -> Array:
    with _dataset(path, name) as stored:
        if not stored.shape:
            return np.asarray(stored[()])
        array = stored[(*[slice(None)] * _stored_axis(stored.shape, axis), slice(start, stop))].T
        return array.ravel() if len(_squeezed(stored.shape)) == 1 else array


def _stored_axis(stored_shape: tuple[int, ...], axis: int) -> int:
    if len(_squeezed(stored_shape)) == 1:
        return int(np.argmax(stored_shape))
    return len(stored_shape) - 1 - axis
