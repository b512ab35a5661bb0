"""The windows of a data set, as learners see them."""

import mmap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np

from soundmind.recording import Array
from soundmind.rows import sampled_rows
from soundmind.tasks.target import Target

TRAINING = WHOLE, NARROWED = ("whole", "narrowed")
"""The kinds of copies to train on: with the whole band, and through a narrow channel."""

_BATCH_BYTES = 2**24
# Mapped pages count as a process's memory until it lets go of them.
_MOST_RESIDENT_BYTES = 2**28
# Touching one byte may map this much, so scattered rows take far more than their size.
_HUGE_PAGE_BYTES = 2**21
_PAGES_AT_ONCE = 16


@dataclass(frozen=True)
class Windows:
    """A selection of rows from named arrays, which may be memory-mapped.

    `item`, `group` and `y` have an entry for each selected row.
    """

    arrays: Mapping[str, Array]
    rows: Array
    item: Array
    group: Array
    y: Array
    """The truth, as the target encodes it. See `known`."""
    target: Target
    copies: Mapping[str, Array] = field(default_factory=dict)
    """For each kind of degraded copy, (copies, 2): the row of a window, and that of its copy."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Array:
        """The selected rows of one array, read into memory."""
        return read_rows(self.arrays[name], self.rows)

    def take(self, selection: Array | slice) -> Self:
        return replace(
            self,
            rows=self.rows[selection],
            item=self.item[selection],
            group=self.group[selection],
            y=self.y[selection],
        )

    def sample(self, most: int) -> Self:
        return self.take(sampled_rows(len(self), most))

    def of_items(self, items: Array) -> Self:
        return self.take(np.isin(self.item, items))

    def one_per_item(self) -> Self:
        """Each item's first row, in the order in which `mean_by(item, ...)` gives the items."""
        return self.take(np.unique(self.item, return_index=True)[1])

    @property
    def known(self) -> Array:
        """Which rows have a label that is not withheld."""
        return self.target.known(self.y)

    def labelled(self) -> Self:
        return self.take(self.known)

    def without_labels(self) -> Self:
        return replace(self, y=self.target.encode([None]).repeat(len(self), axis=0))

    def with_target(self, target: Target) -> Self:
        return replace(self, target=target)

    def has_copy(self, *kinds: str) -> Array:
        return np.isin(self.rows, self._pairs(kinds)[:, 0])

    def copied(self, *kinds: str) -> Self:
        """The copies of these windows, in their order and with their items, groups and labels."""
        pairs, order = self._pairs(kinds), np.argsort(self.rows)
        originals, copies = pairs[np.isin(pairs[:, 0], self.rows)].T
        places = order[np.searchsorted(self.rows, originals, sorter=order)]
        return replace(self.take(np.sort(places)), rows=copies[np.argsort(places, kind="stable")])

    def with_copies(self, *kinds: str) -> Self:
        """These windows, and then their copies. Those of an item count as one more."""
        copies = self.copied(*kinds)
        return replace(
            self,
            rows=np.concatenate([self.rows, copies.rows]),
            item=np.concatenate([self.item, self.item.max() + 1 + copies.item]),
            group=np.concatenate([self.group, copies.group]),
            y=np.concatenate([self.y, copies.y]),
        )

    def _pairs(self, kinds: tuple[str, ...]) -> Array:
        return np.vstack(
            [np.empty((0, 2), int), *(self.copies[k] for k in kinds if k in self.copies)]
        )

    def batches(self) -> Iterator[Self]:
        """Consecutive parts, each small enough to read into memory."""
        size = max(1, _BATCH_BYTES // sum(array[:1].nbytes for array in self.arrays.values()))
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def weights(self) -> Array:
        """Row weights that add up to the number of items. Every row must have a label."""
        return self.target.weights(self.y, self.item)


FoldWindows: TypeAlias = tuple[Windows, Windows]
"""Windows to train on, and windows to validate or test on."""


def read_rows(array: Array, rows: Array) -> Array:
    """`array[rows]`. If the array maps a large file, the pages that it took are given back."""
    mapping = _large_mapping(array)
    if mapping is None:
        return np.asarray(array[rows])
    values = np.empty((len(rows), *array.shape[1:]), array.dtype)
    pages = rows % len(array) * array.strides[0] // _HUGE_PAGE_BYTES
    starts = np.flatnonzero(np.diff(pages, prepend=-1))[::_PAGES_AT_ONCE]
    for start, stop in pairwise([*starts, len(rows)]):
        values[start:stop] = array[rows[start:stop]]
        mapping.madvise(mmap.MADV_DONTNEED)
    return values


def _large_mapping(owner: object) -> mmap.mmap | None:
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if not isinstance(owner, mmap.mmap) or not hasattr(owner, "madvise"):
        return None
    # The pages of a writable mapping may hold changes that are not in its file.
    return owner if len(owner) > _MOST_RESIDENT_BYTES and memoryview(owner).readonly else None
