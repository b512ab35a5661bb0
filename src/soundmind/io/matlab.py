"""MATLAB files: up to version 7 a variable at a time, and 7.3, which is HDF5, a slab at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.io import deap
from soundmind.io.channels import Hints
from soundmind.io.limits import check_whole
from soundmind.io.recent import parsed
from soundmind.io.variables import from_variables
from soundmind.recording import Array, Recording

_NUMERIC = {"double", "single"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
_SLAB_VALUES = 2**22

Shapes = dict[str, tuple[int, ...]]
Texts = dict[str, Callable[[], list[str]]]


def open_file(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as file:
        start = file.read(516)
    # HDF5 begins after MATLAB's 512 bytes of text, or at once where another program wrote it.
    is_hdf5 = b"\x89HDF" in (start[:4], start[512:])
    numbers, texts = _list_hdf5(path) if is_hdf5 else _list_classic(path)
    take = partial(_take_hdf5, path, numbers) if is_hdf5 else partial(_take_classic, path)
    if deap.has_its_shapes(numbers):
        return deap.from_trials(partial(take, "data"), numbers["data"], path)
    return replace(from_variables(numbers, texts, take, hints), files=(path,), format="MATLAB")


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """MATLAB has no vectors, only matrices of one row or column."""
    return (math.prod(shape),) if len(shape) == 2 and 1 in shape else shape


def _list_classic(path: Path) -> tuple[Shapes, Texts]:
    from scipy.io import whosmat

    numbers: Shapes = {}
    texts: Texts = {}
    for variable, shape, kind in whosmat(path):
        if kind in _NUMERIC:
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
    if value.dtype.names:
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


def _list_hdf5(path: Path) -> tuple[Shapes, Texts]:
    import h5py

    numbers: Shapes = {}
    texts: Texts = {}

    def note(location: str, node: Any) -> None:
        if location.startswith("#") or not isinstance(node, h5py.Dataset):
            return
        name = location.replace("/", ".")
        kind = np.bytes_(node.attrs.get("MATLAB_class", b"double")).decode()
        if node.dtype.kind == "O":
            texts[name] = partial(_hdf5_cell_texts, path, location)
        elif node.dtype.kind in "iuf" and kind in _NUMERIC and "MATLAB_empty" not in node.attrs:
            # MATLAB stores columns first, so HDF5 sees the axes in reverse.
            numbers[name] = _squeezed(node.shape[::-1])

    with h5py.File(path, "r", locking=False) as file:
        file.visititems(note)
    return numbers, texts


def _hdf5_cell_texts(path: Path, location: str) -> list[str]:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        cells = [file[reference] for reference in file[location][()].ravel()]
        return [
            cell[()].astype("<u2").tobytes().decode("utf-16-le")
            for cell in cells
            if cell.attrs.get("MATLAB_class") == b"char"
        ]


def _take_hdf5(path: Path, shapes: Shapes, name: str, part: tuple[slice, ...]) -> Array:
    shape = shapes[name]
    if len(shape) < 3 or not part:
        return _load_hdf5(path, name, *((axis.start, axis.stop) for axis in part))
    # One trial is spread over compressed chunks that it shares with its neighbours. Reading
    # trials by the slab unpacks each chunk once or twice, not once for each trial.
    axis = 0 if part[0].stop == (part[0].start or 0) + 1 else 2
    per_slab = max(1, _SLAB_VALUES * shape[axis] // math.prod(shape))
    within = part[axis].start % per_slab
    first = part[axis].start - within
    bounds = [(first, first + per_slab) if each == axis else (None, None) for each in range(3)]
    slab = parsed(_load_hdf5, path, name, *bounds)
    return slab[tuple(slice(within, within + 1) if i == axis else part[i] for i in range(3))]


def _load_hdf5(path: Path, name: str, *bounds: tuple[int | None, int | None]) -> Array:
    import h5py

    part = [slice(*pair) for pair in reversed(bounds)]
    with h5py.File(path, "r", locking=False) as file:
        stored = file[name.replace(".", "/")]
        if len(part) == 1 and stored.ndim == 2:
            return stored[0, part[0]] if stored.shape[0] == 1 else stored[part[0], 0]
        return np.asarray(stored[tuple(part)]).T
