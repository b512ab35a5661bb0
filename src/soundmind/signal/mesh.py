"""EEG channels laid on a 9x9 picture of the scalp, with the nose at the top."""

from collections.abc import Sequence

import numpy as np

from soundmind.recording import Array
from soundmind.signal.electrodes import canonical, position

SIDE = 9
_ROWS = (
    ".  .   .  Fp1 .  Fp2 .  .   .",
    ".  .   .  AF3 .  AF4 .  .   .",
    "F7 .   F3 .   Fz .   F4 .   F8",
    ".  FC5 .  FC1 .  FC2 .  FC6 .",
    "T7 .   C3 .   Cz .   C4 .   T8",
    ".  CP5 .  CP1 .  CP2 .  CP6 .",
    "P7 .   P3 .   Pz .   P4 .   P8",
    ".  .   .  PO3 .  PO4 .  .   .",
    ".  .   .  O1  Oz O2  .  .   .",
)
_CELLS = {name: cell for cell, name in enumerate(" ".join(_ROWS).split()) if name != "."}
_PLACES = np.stack(np.divmod(np.arange(SIDE**2), SIDE), axis=1)
# The ring of Fpz, T7 and Oz has radius 0.8 on the head and 4 cells on the mesh.
_CELLS_PER_RADIUS = 5


def mesh_cells(channels: Sequence[str]) -> list[tuple[int, int]]:
    """Each channel's row and column.

    An electrode that the mesh lacks takes the nearest free cell, and a channel of unknown place
    the one nearest the middle. Past 81 channels, cells are shared.
    """
    cells = {name: _CELLS[canonical(name)] for name in channels if canonical(name) in _CELLS}
    for name in sorted(set(channels) - cells.keys(), key=lambda name: (not position(name), name)):
        x, y = position(name) or (0, 0)
        place = SIDE // 2 + _CELLS_PER_RADIUS * np.array([-y, x])
        distances = np.linalg.norm(_PLACES - place, axis=1).round(6)
        taken = np.bincount(list(cells.values()), minlength=SIDE**2)
        cells[name] = int(np.lexsort((distances, taken > 0))[0])
    return [divmod(cells[name], SIDE) for name in channels]


def mesh_weights(channels: Sequence[str], *, interpolate: bool = False) -> Array:
    """The (9, 9, channels) weights that turn the channels into the mesh.

    Empty cells are zero, or with `interpolate` a mean in which near electrodes count most.
    """
    distances = np.linalg.norm(_PLACES[:, None] - np.array(mesh_cells(channels)), axis=-1)
    weights = (distances == 0).astype(float)
    if interpolate:
        empty = ~weights.any(axis=1)
        weights[empty] = distances[empty] ** -4
    totals = weights.sum(axis=1, keepdims=True)
    return (weights / np.where(totals > 0, totals, 1)).reshape(SIDE, SIDE, -1)
