"""A ridge regression on the TF-IDF of hashed characters, words and their pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge

from soundmind.frontend.companions.text import BUCKETS, TEXT
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.learn.inner_folds import inner_folds
from soundmind.learn.learner import HeldOut, Learner, Scaling
from soundmind.recording import Array

_PENALTY = 10.0
_SHORTEST_ROW = 1e-6


def text_folds(windows: Windows, folds: int, *, seed: int) -> Iterator[FoldWindows]:
    """`inner_folds`, of the rows with text, less training rows with a held-out sentence.

    A fold that is left with one class or none is skipped, so scripted speech may have none.
    """
    for train, validation in inner_folds(windows, folds, seed=seed):
        unseen = train.take(TEXT.present(TEXT.separate(train, validation)[0]))
        judged = validation.take(TEXT.present(validation))
        if len(judged) and len(np.unique(unseen.y)) > 1:
            yield unseen.one_per_item(), judged


@dataclass(frozen=True)
class _Regression:
    rarity: Array
    """Each bucket's inverse document frequency, or 0 if training did not have it."""
    coefficients: Array
    intercept: Array

    @classmethod
    def fit(cls, train: Windows) -> Self:
        uses = np.bincount(train["ngrams"].astype(int).ravel(), minlength=BUCKETS)
        uses[0] = 0
        rarity = (1 + np.log((1 + len(train)) / (1 + uses))) * (uses > 0)
        used, targets = np.flatnonzero(uses), train.target.regressands(train.y).astype(float)
        ridge = Ridge(_PENALTY, solver="sparse_cg")
        ridge.fit(_tf_idf(train, rarity)[:, used], targets, train.weights())
        coefficients = np.zeros((BUCKETS, train.target.width))
        coefficients[used] = np.atleast_2d(ridge.coef_).T
        return cls(rarity, coefficients, ridge.intercept_)

    def scores(self, windows: Windows) -> Array:
        return _tf_idf(windows, self.rarity) @ self.coefficients + self.intercept


def _tf_idf(windows: Windows, rarity: Array) -> csr_array:
    buckets = windows["ngrams"].astype(int)
    values = rarity[buckets]
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), _SHORTEST_ROW)
    rows, places = np.nonzero(values)
    return csr_array((values[rows, places], (rows, buckets[rows, places])), (len(buckets), BUCKETS))


class NgramRidge(Learner):
    """It is calibrated on `text_folds`, of which there must be one, and then fitted to all text."""

    def __init__(self, *, folds: int, seed: int) -> None:
        self._folds, self._seed = folds, seed

    def fit(self, windows: Windows) -> Self:
        every = np.full((len(windows), windows.target.width), np.nan)
        for train, validation in text_folds(windows, self._folds, seed=self._seed):
            rows = np.isin(windows.rows, validation.rows)
            every[rows] = _Regression.fit(train).scores(validation)
        scored = ~np.isnan(every[:, 0])
        judged, scores = windows.take(scored), every[scored]
        self._scaling = Scaling.fit(scores, judged)
        self.held_out = HeldOut(judged, self._scaling(scores))
        self._regression = _Regression.fit(windows.take(TEXT.present(windows)).one_per_item())
        return self

    def predict(self, windows: Windows) -> Array:
        return self._scaling(self.embed(windows))

    def embed(self, windows: Windows) -> Array:
        return self._regression.scores(windows)

    def export(self) -> bytes:
        graph, fitted = GraphBuilder(), self._regression
        width, across = self.held_out.windows.arrays["ngrams"].shape[1], graph.integers([1])
        buckets = graph.cast(graph.input("ngrams", width), np.int64)
        lengths = graph.op("ReduceL2", graph.op("Gather", fitted.rarity, buckets), across)
        terms = graph.op("Gather", fitted.coefficients * fitted.rarity[:, None], buckets)
        sums = graph.op("ReduceSum", terms, across, keepdims=0)
        scaled = graph.op("Div", sums, graph.op("Max", lengths, _SHORTEST_ROW))
        scores = graph.op("Add", scaled, fitted.intercept)
        return graph.finish(self._scaling.export(graph, scores) | {"embedding": scores})
