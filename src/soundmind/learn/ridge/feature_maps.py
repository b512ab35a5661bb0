"""Fitted maps from the front end's arrays to the columns that a ridge regression sees."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from soundmind.frontend.windows import Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.learn.ridge.solver import Basis
from soundmind.recording import Array

_MOST_Z = 4.0
_JITTER = 1e-3
# Up to here the exact kernel is the quicker one to fit, and its model is not much larger.
_MOST_ROWS_PER_LANDMARK = 1.5


def table(windows: Windows, names: Sequence[str]) -> Array:
    return windows[names[0]] if len(names) == 1 else np.hstack([windows[name] for name in names])


class Standardised:
    """Z-scores, clipped against artefacts and scaled so that a typical row has length 1."""

    def __init__(self, windows: Windows, names: Sequence[str]) -> None:
        self._widths = {name: windows.arrays[name].shape[1] for name in names}
        self.width = sum(self._widths.values())
        origin = table(windows.take(slice(1)), names)
        sums = np.zeros((2, self.width))
        for batch in windows.batches():
            offsets = table(batch, names)
            offsets -= origin
            sums += offsets.sum(axis=0), np.einsum("ij,ij->j", offsets, offsets)
        shift, mean_square = sums / len(windows)
        self._mean = (origin[0] + shift).astype(np.float32)
        deviation = np.sqrt(np.maximum(mean_square - shift**2, 0))
        # A column that varies only by rounding would be blown up into noise.
        varies = deviation > 1e-5 * np.abs(self._mean) + 1e-12
        unit = 1 / np.sqrt(max(varies.sum(), 1))
        self._scale = (unit / np.where(varies, deviation, np.inf)).astype(np.float32)
        self._limit = np.float32(_MOST_Z * unit)

    def __call__(self, windows: Windows) -> Array:
        columns = table(windows, list(self._widths))
        columns -= self._mean
        columns *= self._scale
        return np.clip(columns, -self._limit, self._limit, out=columns)

    def columns(self, graph: GraphBuilder) -> str:
        inputs = [graph.input(name, width) for name, width in self._widths.items()]
        centred = graph.op("Sub", graph.op("Concat", *inputs, axis=1), self._mean)
        return graph.op("Clip", graph.op("Mul", centred, self._scale), -self._limit, self._limit)

    def export(self, graph: GraphBuilder, coefficients: Array) -> str:
        return graph.op("MatMul", self.columns(graph), coefficients)


class Landmarks:
    """A Gaussian kernel, where each column is the similarity to one landmark.

    Few rows are all landmarks. Of many, the landmarks are the items' mean rows, filled up with
    single rows. That is Nystroem's approximation, whose cost is linear in the rows.
    """

    def __init__(
        self,
        windows: Windows,
        names: Sequence[str],
        *,
        gamma: float,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self._standardised = Standardised(windows, names)
        self._gamma = np.float32(gamma)
        self.are_all_rows = len(windows) <= _MOST_ROWS_PER_LANDMARK * count
        averaged, singles = windows.take(slice(0)), windows
        if not self.are_all_rows:
            items = rng.permutation(np.unique(windows.item))[:count]
            averaged = windows.of_items(items)
            has_siblings = np.flatnonzero(np.bincount(windows.item)[windows.item] > 1)
            singles = windows.take(np.sort(rng.permutation(has_siblings)[: count - len(items)]))
        self._landmarks = np.vstack([self._item_means(averaged), self._standardised(singles)])
        self._groups = np.concatenate([averaged.one_per_item().group, singles.group])
        self._squares = _squares(self._landmarks)
        self.width = len(self._landmarks)
        self.overlap = self._similarity(self._landmarks)
        """The landmarks' similarities to each other."""
        self._landmark_of_row = dict(
            zip(singles.rows.tolist(), range(self.width - len(singles), self.width), strict=True)
        )

    def __call__(self, windows: Windows) -> Array:
        return self._similarity(self._standardised(windows))

    def of_training(self, windows: Windows) -> Array:
        """The same for rows that it was fitted on, where those that are landmarks are known."""
        own = np.array([self._landmark_of_row.get(row, -1) for row in windows.rows.tolist()])
        columns = self.overlap[own]
        columns[own < 0] = self(windows.take(own < 0))
        return columns

    def basis(self, columns: int) -> Basis:
        """For a design whose first columns are these, and whose others have a plain penalty."""
        overlap = np.eye(columns)
        overlap[: self.width, : self.width] = self.overlap
        overlap[np.diag_indices(self.width)] += _JITTER
        return Basis(overlap, self._groups)

    def _item_means(self, windows: Windows) -> Array:
        items, counts = np.unique(windows.item, return_counts=True)
        means = np.zeros((len(items), self._standardised.width), np.float32)
        for batch in windows.batches():
            own = np.searchsorted(items, batch.item)
            shares = 1 / counts[own], (own, np.arange(len(own)))
            averaging = csr_array(shares, (len(items), len(own)), np.float32)
            means += averaging @ self._standardised(batch)
        return means

    def _similarity(self, rows: Array) -> Array:
        exponents = rows @ self._landmarks.T
        exponents *= 2 * self._gamma
        exponents -= self._gamma * self._squares
        exponents -= self._gamma * _squares(rows)[:, None]
        return np.exp(exponents, out=exponents)

    def export(self, graph: GraphBuilder, coefficients: Array) -> str:
        rows = self._standardised.columns(graph)
        partial = graph.op("Gemm", rows, -2 * self._landmarks.T, self._squares)
        distances = graph.op("Add", partial, graph.op("ReduceSumSquare", rows, graph.integers([1])))
        similarity = graph.op("Exp", graph.op("Mul", distances, -self._gamma))
        return graph.op("MatMul", similarity, coefficients)


def _squares(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)
