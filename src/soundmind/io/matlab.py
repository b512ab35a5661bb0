"""MATLAB files of every version."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from soundmind.io import deap
from soundmind.io.channels import Hints
from soundmind.io.variables import from_variables
from soundmind.recording import Recording


def open_file(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as file:
        start = file.read(516)
    # HDF5 begins after MATLAB's 512 bytes of text, or at once where another program wrote it.
    is_hdf5 = b"\x89HDF" in (start[:4], start[512:])
    version = import_module(f"soundmind.io.matlab_{'hdf5' if is_hdf5 else 'classic'}")
    numbers, texts = version.list_variables(path)
    take = partial(version.take, path)
    if deap.has_its_shapes(numbers):
        return deap.from_trials(partial(take, "data"), numbers["data"], path)
    return replace(from_variables(numbers, texts, take, hints), files=(path,), format="MATLAB")
