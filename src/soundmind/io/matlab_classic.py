"""The variables of a MATLAB file up to version 7, each of which must be read whole."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from soundmind.io.limits import check_whole
from soundmind.io.recent import parsed
from soundmind.io.variables import MATLAB_NUMBERS, Shapes, Texts, squeezed
from soundmind.recording import Array


def list_variables(path: Path) -> tuple[Shapes, Texts]:
    numbers: Shapes = {}
    texts: Texts = {}
    for variable, shape, kind in whosmat(path):
        if kind in MATLAB_NUMBERS:
            check_whole(8 * math.prod(shape))
            numbers[variable] = squeezed(shape)
        elif kind in ("struct", "cell", "char"):
            check_whole(path.stat().st_size)
            for name, array in parsed(_load, path, variable).items():
                if array.dtype.kind == "U":
                    texts[name] = array.ravel().tolist
                else:
                    numbers[name] = squeezed(array.shape)
    return numbers, texts


def take(path: Path, name: str, part: tuple[slice, ...]) -> Array:
    array = parsed(_load, path, name.partition(".")[0])[name]
    return array.reshape(squeezed(array.shape))[part]


def _load(path: Path, variable: str) -> dict[str, Array]:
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
