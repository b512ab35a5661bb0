"""A ridge regression on the TF-IDF of hashed characters, words and their pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge

from soundmind.frontend.sentences import has_text
from soundmind.frontend.steps.text import BUCKETS
from soundmind.frontend.windows import Windows
from soundmind.learn.calibration import fit_sharpness
from soundmind.learn.graph_builder import GraphBuilder
from soundmind.learn.learner import HeldOut, Learner
from soundmind.learn.sides import text_sides
from soundmind.recording import Array
from soundmind.runtime.decisions import softmax

_PENALTY = 10.0
_SHORTEST_ROW = 1e-6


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
        used, targets = np.flatnonzero(uses), np.eye(train.n_classes)[train.label]
        ridge = Ridge(_PENALTY, solver="sparse_cg")
        ridge.fit(_tf_idf(train, rarity)[:, used], targets, train.weights())
        coefficients = np.zeros((BUCKETS, train.n_classes))
        coefficients[used] = ridge.coef_.T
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
    """It is calibrated on `text_sides`, of which there must be one, and then fitted to all text."""

    def __init__(self, *, folds: int, seed: int) -> None:
        self._folds, self._seed = folds, seed

    def fit(self, windows: Windows) -> Self:
        every = np.full((len(windows), windows.n_classes), np.nan)
        for train, validation in text_sides(windows, self._folds, seed=self._seed):
            rows = np.isin(windows.rows, validation.rows)
            every[rows] = _Regression.fit(train).scores(validation)
        scored = ~np.isnan(every[:, 0])
        judged, scores = windows.take(scored), every[scored]
        self._sharpness = fit_sharpness(scores, judged)
        self.held_out = HeldOut(judged, softmax(scores * self._sharpness))
        self._regression = _Regression.fit(windows.take(has_text(windows)).one_per_item())
        return self

    def predict_proba(self, windows: Windows) -> Array:
        return softmax(self.embed(windows) * self._sharpness)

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
        probabilities = graph.op("Softmax", graph.op("Mul", scores, self._sharpness))
        return graph.finish({"probabilities": probabilities, "embedding": scores})
