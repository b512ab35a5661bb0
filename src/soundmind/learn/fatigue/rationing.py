"""Training on less than there is: fewer labels, or fewer windows."""

from dataclasses import replace

import numpy as np

from soundmind.frontend.windows import Windows
from soundmind.recording import Array

# One to train on and one to validate on.
_FEWEST_GROUPS = 2


def hide_labels(windows: Windows, share: float, *, seed: int) -> Windows:
    """Withhold the labels of this share of each class's items, but leave it two groups."""
    rng, items = np.random.default_rng(seed), windows.one_per_item()
    shown: list[int] = []
    for label in range(windows.target.width):
        members = items.take(rng.permutation(np.flatnonzero(items.y == label)))
        needed = np.sort(np.unique(members.group, return_index=True)[1])[:_FEWEST_GROUPS]
        order = np.r_[needed, np.delete(np.arange(len(members)), needed)]
        shown.extend(members.item[order[: max(round(len(order) * (1 - share)), len(needed))]])
    return replace(windows, y=np.where(np.isin(windows.item, shown), windows.y, -1))


def thin(windows: Windows, most: int, *, seed: int) -> Windows:
    """At most so many labelled windows, and as many unlabelled, evenly from classes and items."""
    shuffled = np.random.default_rng(seed).permutation(len(windows))
    by_item = shuffled[np.argsort(_turns(windows.item[shuffled]), kind="stable")]
    order = by_item[np.argsort(_turns(windows.y[by_item]), kind="stable")]
    return windows.take(np.sort(order[_turns(windows.y[order] >= 0) < most]))


def _turns(keys: Array) -> Array:
    """How many earlier elements have the same key."""
    order = np.argsort(keys, kind="stable")
    turns = np.empty(len(keys), dtype=int)
    turns[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turns
