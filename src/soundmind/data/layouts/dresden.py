"""The Dresden ADHD set (osf.io/6594x): trials in `d1.mat` to `d7.mat`, labels in `y_stim.mat`."""

import re
from pathlib import Path

import numpy as np

from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.io import read
from soundmind.recording import Array

_RATE_HZ = 256
_GROUPS = ("control", "subtype1", "subtype2")


def list_dresden(files: dict[str, Path], options: DataOptions, listing: Listing) -> None:
    key = next((file for file in files.values() if file.name == "y_stim.mat"), None)
    parts = {path: file for path, file in files.items() if re.fullmatch(r"d\d\.mat", file.name)}
    if key is None or not parts:
        return
    for path, file in parts.items():
        try:
            listing.opened[path] = read(file, rate=_RATE_HZ, channel_names=options.channel_names)
        except InputError as error:
            listing.reject(Row(path, file), str(error))
    listing.raise_problems()
    trials = [(path, n + 1) for path in parts for n in range(len(listing.opened[path].trials))]
    children = _read_key(key)
    if len(children) != len(trials):
        raise InputError(
            f"{key} describes {len(children):,} trials, but {', '.join(parts)} hold "
            f"{len(trials):,}. They are matched by order, so all of d1.mat to d7.mat are needed."
        )
    for (path, trial), child in zip(trials, children, strict=True):
        group = _GROUPS[child[1:].argmax()]
        # The children are numbered anew in each group.
        cells = {"label": group, "subject": f"{group}-{child[0]:02.0f}", "trial": str(trial)}
        listing.rows.append(Row(path, parts[path], cells))
    del listing.unlisted[key]
    listing.note("layout", "Recognised the Dresden ADHD set, with its children and their groups.")


def _read_key(path: Path) -> Array:
    """(trials, 4): the child's number, then the one-hot group."""
    from pymatreader import read_mat

    advice = "It should hold y_stim, with four numbers for each trial. Download it again."
    try:
        table = np.asarray(read_mat(path)["y_stim"], dtype=float)
    except Exception as error:  # SciPy and HDF5 raise many kinds for a damaged file.
        raise InputError(f"{path} cannot be read ({error}). {advice}") from error
    if table.ndim != 2 or 4 not in table.shape:
        raise InputError(f"{path} has shape {table.shape}. {advice}")
    return table if table.shape[1] == 4 else table.T
