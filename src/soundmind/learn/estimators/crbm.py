"""A convolutional restricted Boltzmann machine (Lee, Grosse, Ranganath and Ng 2009)."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from soundmind.errors import InputError
from soundmind.graph_builder import GraphBuilder
from soundmind.recording import Array

_MOMENTUM = 0.9
_WEIGHT_DECAY = 1e-3
# Gaussian units have no bound, so one wild batch could otherwise throw the weights off for good.
_LONGEST_GRADIENT = 1.0
_INFERENCE_BATCH = 64


class ConvolutionalRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learns shared filters from small maps, without labels, by contrastive divergence.

    A row of X is a map laid out flat, such as the features of one channel after another. The
    visible units are Gaussian with variance 1, so standardise X first.

    Parameters
    ----------
    filters : int
        How many filters to learn.
    columns : int, optional
        The number of values in one line of a map. By default a map is one line.
    kernel : int
        The width and height of a filter. A map is padded with zeros, so it may be smaller.
    pool : int
        The width and height of a block of hidden units, of which at most one is on.
    epochs : int
        The number of passes over the maps.
    learning_rate : float
        The size of a step.
    batch_size : int
        The number of maps in a step.
    random_state : int or RandomState, optional
        The seed of the weights and of the sampling.

    Attributes
    ----------
    weights_ : ndarray, shape (filters, kernel * kernel)
        The filters.
    hidden_bias_ : ndarray, shape (filters,)
        The bias of each filter's hidden units.
    visible_bias_ : ndarray, shape (1,)
        The bias that all visible units share.
    errors_ : list of float
        The mean squared reconstruction error during each epoch.
    output_shape_ : (int, int, int)
        The filters, lines and columns of a row that `transform` returns.

    Methods
    -------
    fit, transform, reconstruction_error
        Learn the filters, apply them, and see how well they describe maps.

    References
    ----------
    Lee, Grosse, Ranganath and Ng (2009). Convolutional deep belief networks for scalable
    unsupervised learning of hierarchical representations.

    Examples
    --------
    >>> from soundmind.learn import ConvolutionalRBM
    >>> maps = np.random.default_rng(0).normal(size=(200, 4 * 6))  # 4 channels of 6 features
    >>> machine = ConvolutionalRBM(8, columns=6, random_state=0).fit(maps)
    >>> machine.output_shape_, machine.transform(maps).shape
    ((8, 2, 3), (200, 48))
    >>> machine.reconstruction_error(maps) < machine.errors_[0]
    True
    """

    def __init__(
        self,
        filters: int = 8,
        *,
        columns: int | None = None,
        kernel: int = 3,
        pool: int = 2,
        epochs: int = 10,
        learning_rate: float = 0.05,
        batch_size: int = 32,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.filters = filters
        self.columns = columns
        self.kernel = kernel
        self.pool = pool
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn the filters.

        Parameters
        ----------
        X : array_like, shape (rows, lines * columns)
            Standardised maps.
        y : None
            Is not used.

        Returns
        -------
        self
            The fitted machine.
        """
        maps = validate_data(self, X, dtype=np.float32)
        self._lay_out(maps.shape[1])
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        self.weights_ = rng.normal(0, 0.05, (self.filters, self.kernel**2)).astype(np.float32)
        self.hidden_bias_ = np.full(self.filters, -1, np.float32)
        self.visible_bias_ = np.zeros(1, np.float32)
        parameters = (self.weights_, self.hidden_bias_, self.visible_bias_)
        velocities = [np.zeros_like(parameter) for parameter in parameters]
        self.errors_: list[float] = []
        for _ in range(self.epochs):
            shuffled, squares = rng.permutation(maps), 0.0
            for batch in gen_batches(len(maps), self.batch_size):
                gradients, batch_squares = self._contrast(shuffled[batch].T, rng)
                squares += batch_squares
                length = np.sqrt(sum((gradient**2).sum() for gradient in gradients))
                rate = self.learning_rate / max(1, length / _LONGEST_GRADIENT)
                for parameter, velocity, step in zip(
                    parameters, velocities, gradients, strict=True
                ):
                    velocity *= _MOMENTUM
                    velocity += rate * step
                    parameter += velocity
            self.errors_.append(squares / maps.size)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Give the probability that a unit is on, for each block of each filter.

        Parameters
        ----------
        X : array_like, shape (rows, lines * columns)
            Standardised maps.

        Returns
        -------
        ndarray, shape (rows, features)
            Each row is an array of `output_shape_`, laid out flat.
        """
        pooled = (hidden.sum(axis=1) for _, hidden in self._infer(X))
        return np.vstack([part.reshape(self._n_features_out, -1).T for part in pooled])

    def reconstruction_error(self, X: ArrayLike) -> float:
        """Compare maps with what their hidden units make of them.

        Parameters
        ----------
        X : array_like, shape (rows, lines * columns)
            Standardised maps.

        Returns
        -------
        float
            The mean squared difference.
        """
        errors = [(self._visible(hidden) - visible) ** 2 for visible, hidden in self._infer(X)]
        return float(np.hstack(errors).mean())

    def export(self, graph: GraphBuilder, maps: str) -> str:
        """Add `transform` to a graph, in double precision."""
        padded = graph.op("Pad", maps, graph.integers([0, 0, 0, 1]))
        patches = graph.op("Gather", padded, graph.integers(self._cells.T), axis=1)
        drive = graph.op("MatMul", patches, graph.doubles(self.weights_.T))
        drive = graph.op("Add", drive, graph.doubles(self.hidden_bias_))
        # (windows, blocks, units of a block, filters), and a last unit that stands for none.
        states = graph.op("Pad", drive, graph.integers([0, 0, 0, 0, 0, 0, 1, 0]))
        off = graph.op("Gather", graph.op("Softmax", states, axis=2), graph.integers(-1), axis=2)
        pooled = graph.op("Sub", graph.doubles(1), off)
        return graph.op("Flatten", graph.op("Transpose", pooled, perm=[0, 2, 1]))

    def _lay_out(self, size: int) -> None:
        """Find the cell under each weight of each hidden unit. Cell number `size` is padding."""
        columns = self.columns or size
        if size % columns:
            raise InputError(f"{size} values do not make a map with lines of {columns}.")
        if min(self.filters, self.kernel, self.pool, self.batch_size) < 1:
            raise InputError("filters, kernel, pool and batch_size must each be 1 or more.")
        lines = size // columns
        line = _places(lines, self.kernel, self.pool)[:, None, :, None, :, None]
        column = _places(columns, self.kernel, self.pool)[None, :, None, :, None, :]
        inside = (line >= 0) & (line < lines) & (column >= 0) & (column < columns)
        cells = np.where(inside, line * columns + column, size)
        self.output_shape_ = (self.filters, cells.shape[-2], cells.shape[-1])
        self._n_features_out = int(np.prod(self.output_shape_))
        self._cells = cells.reshape(self.kernel**2, -1, cells.shape[-2] * cells.shape[-1])
        ones = np.ones(cells.size, np.float32)
        self._scatter = csr_array((ones, (cells.ravel(), np.arange(cells.size))))[:size]

    def _infer(self, X: ArrayLike) -> Iterator[tuple[Array, Array]]:
        check_is_fitted(self)
        maps = validate_data(self, X, dtype=np.float64, reset=False)
        for batch in gen_batches(len(maps), _INFERENCE_BATCH):
            yield maps[batch].T, self._hidden(self._patches(maps[batch].T))

    # Below, maps lie along the last axis, which makes every step one long vector operation.

    def _patches(self, visible: Array) -> Array:
        """From (cells, maps) to (weights, hidden units x maps)."""
        return np.pad(visible, [(0, 1), (0, 0)])[self._cells].reshape(self.kernel**2, -1)

    def _hidden(self, patches: Array) -> Array:
        """Each unit's probability, as (filters, units of a block, blocks x maps)."""
        drive = self.weights_ @ patches + self.hidden_bias_[:, None]
        drive = drive.reshape(self.filters, self._cells.shape[1], -1)
        top = np.maximum(drive.max(axis=1, keepdims=True), 0)
        odds = np.exp(drive - top)
        return odds / (np.exp(-top) + odds.sum(axis=1, keepdims=True))

    def _visible(self, hidden: Array) -> Array:
        """The mean of the visible units, as (cells, maps)."""
        patches = self.weights_.T @ hidden.reshape(self.filters, -1)
        return self._scatter @ patches.reshape(self._cells.size, -1) + self.visible_bias_

    def _contrast(self, visible: Array, rng: np.random.Generator) -> tuple[list[Array], float]:
        """One step of Gibbs sampling: the gradients, and the squared reconstruction error."""
        patches = self._patches(visible)
        hidden = self._hidden(patches)
        dreamt = self._visible(_sample(hidden, rng))
        dreamt_patches = self._patches(dreamt)
        seen = hidden.reshape(self.filters, -1)
        imagined = self._hidden(dreamt_patches).reshape(self.filters, -1)
        agreement = (seen @ patches.T - imagined @ dreamt_patches.T) / patches.shape[1]
        gradients = [
            agreement - _WEIGHT_DECAY * self.weights_,
            (seen - imagined).mean(axis=1),
            (visible - dreamt).mean(),
        ]
        return gradients, float(((visible - dreamt) ** 2).sum())


def _places(length: int, kernel: int, pool: int) -> Array:
    """Along one axis of the map, as (weights, units of a block, blocks)."""
    pool = min(pool, length)
    units = np.arange(pool)[:, None] + np.arange(0, length, pool)
    return np.arange(kernel)[:, None, None] - (kernel - 1) // 2 + units


def _sample(hidden: Array, rng: np.random.Generator) -> Array:
    """Turn on at most one unit of each block."""
    left = rng.random(hidden[:, 0].shape, np.float32)
    states = np.empty_like(hidden)
    for unit in range(hidden.shape[1]):
        states[:, unit] = (left >= 0) & (left < hidden[:, unit])
        left -= hidden[:, unit]
    return states
