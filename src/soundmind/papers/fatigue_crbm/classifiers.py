"""SVM, random forest and k nearest neighbours: fitted by scikit-learn, and written as graphs.

Each scores float32 rows as (rows, classes), higher for the likelier class. None is calibrated.
The graphs compare in double precision, since rounding would flip a threshold or a neighbour.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from soundmind.graph_builder import GraphBuilder
from soundmind.recording import Array


class Shallow(Protocol):
    def fit(self, rows: Array, labels: Array, weights: Array) -> Self:
        """Labels count from 0, and every class is present."""

    def scores(self, rows: Array) -> Array: ...

    def export(self, graph: GraphBuilder, rows: str) -> str:
        """Add `scores` to a graph, from float32 to float32."""


@dataclass
class Svm:
    """With a Gaussian kernel, and each class against the rest."""

    c: float
    gamma: float
    """For rows that are scaled to a total variance of 1."""

    def fit(self, rows: Array, labels: Array, weights: Array) -> Self:
        self._gamma = self.gamma / (float(rows.var(axis=0).sum()) + 1e-12)
        # BLAS makes the kernel matrix many times faster than libsvm does.
        kernel = np.exp(-self._gamma * _squared_distances(rows, rows))
        classes = labels.max() + 1
        coefficients = np.zeros((len(rows), classes))
        self._intercepts = np.zeros(classes)
        # Of two classes, the first one's machine would only mirror the second's.
        for label in range(1 if classes == 2 else 0, classes):
            machine = SVC(C=self.c, kernel="precomputed")
            machine.fit(kernel, labels == label, weights / weights.mean())
            coefficients[machine.support_, label] = machine.dual_coef_[0]
            self._intercepts[label] = machine.intercept_[0]
        supports = coefficients.any(axis=1)
        self._supports, self._coefficients = rows[supports], coefficients[supports]
        return self

    def scores(self, rows: Array) -> Array:
        kernel = np.exp(-self._gamma * _squared_distances(rows, self._supports))
        return kernel @ self._coefficients + self._intercepts

    def export(self, graph: GraphBuilder, rows: str) -> str:
        distances = _export_distances(graph, rows, self._supports)
        kernel = graph.op("Exp", graph.op("Mul", distances, graph.doubles(-self._gamma)))
        margins = graph.op("MatMul", kernel, graph.doubles(self._coefficients))
        return graph.op("Add", graph.cast(margins, np.float32), self._intercepts)


@dataclass
class Forest:
    trees: int
    depth: int
    seed: int

    def fit(self, rows: Array, labels: Array, weights: Array) -> Self:
        self._forest = RandomForestClassifier(
            self.trees, max_depth=self.depth, min_samples_split=5, random_state=self.seed
        ).fit(rows, labels, weights)
        return self

    def scores(self, rows: Array) -> Array:
        return self._forest.predict_proba(rows)

    def export(self, graph: GraphBuilder, rows: str) -> str:
        """All trees descend one level at a time. A leaf is its own child."""
        trees = [estimator.tree_ for estimator in self._forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.hstack([(tree.children_left, tree.children_right) for tree in trees])
        children = np.where(children < 0, np.arange(sum(sizes)), children + np.repeat(roots, sizes))
        left, right = map(graph.integers, children)
        features = graph.integers(np.hstack([tree.feature for tree in trees]).clip(0))
        thresholds = graph.doubles(np.hstack([tree.threshold for tree in trees]))

        rows = graph.cast(rows, np.float64)
        shape = graph.op("Concat", graph.op("Shape", rows, end=1), graph.integers([1]), axis=0)
        nodes = graph.op("Expand", graph.integers(roots), shape)
        for _ in range(max(tree.max_depth for tree in trees)):
            values = graph.op("GatherElements", rows, graph.op("Gather", features, nodes), axis=1)
            goes_left = graph.op("LessOrEqual", values, graph.op("Gather", thresholds, nodes))
            sides = (graph.op("Gather", side, nodes) for side in (left, right))
            nodes = graph.op("Where", goes_left, *sides)
        return _export_mean_vote(graph, np.vstack([tree.value[:, 0] for tree in trees]), nodes)


@dataclass
class Neighbours:
    """A neighbour's vote has its weight, so that a rare class is not outvoted."""

    count: int

    def fit(self, rows: Array, labels: Array, weights: Array) -> Self:
        self._rows, self._count = rows, min(self.count, len(rows))
        self._votes = np.eye(labels.max() + 1)[labels] * (weights / weights.mean())[:, None]
        return self

    def scores(self, rows: Array) -> Array:
        ranks = np.argsort(_squared_distances(rows, self._rows), axis=1, kind="stable")
        return self._votes[ranks[:, : self._count]].mean(axis=1)

    def export(self, graph: GraphBuilder, rows: str) -> str:
        distances, nearest = _export_distances(graph, rows, self._rows), []
        for _ in range(self._count):
            nearest.append(graph.op("ArgMin", distances, axis=1))
            never = graph.op("Expand", graph.doubles(np.inf), graph.op("Shape", nearest[-1]))
            distances = graph.op("ScatterElements", distances, nearest[-1], never, axis=1)
        return _export_mean_vote(graph, self._votes, graph.op("Concat", *nearest, axis=1))


def _squared_distances(rows: Array, others: Array) -> Array:
    rows, others = rows.astype(np.float64), others.astype(np.float64)
    return (rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * rows @ others.T


def _export_distances(graph: GraphBuilder, rows: str, others: Array) -> str:
    rows, columns = graph.cast(rows, np.float64), graph.cast(others.T, np.float64)
    squares = graph.op(
        "Add",
        graph.op("ReduceSumSquare", rows, graph.integers([1])),
        graph.op("ReduceSumSquare", columns, graph.integers([0])),
    )
    return graph.op("Gemm", rows, columns, squares, alpha=-2.0)


def _export_mean_vote(graph: GraphBuilder, votes: Array, voters: str) -> str:
    chosen = graph.op("Gather", votes, voters)
    return graph.op("ReduceMean", chosen, graph.integers([1]), keepdims=0)
