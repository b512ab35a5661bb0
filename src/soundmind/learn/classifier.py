"""A fitted learner, with what it takes to pool its windows and to know when it is unsure."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from soundmind.frontend.windows import Windows, rows_by
from soundmind.graphs import Graph
from soundmind.learn.calibration import calibrate
from soundmind.learn.learner import Learner
from soundmind.recording import Array
from soundmind.runtime.decisions import Calibration, novelty

_CHECKED_BATCH_SIZES = (1, 2, 7)
_EXPORT_TOLERANCE = 1e-3
# Of large data, evenly spaced rows show what is usual as well as all would.
_MOST_VALUES = 2**23


@dataclass(frozen=True)
class Classifier:
    learner: Learner
    embedding_moments: Array
    calibration: Calibration

    @classmethod
    def fit(cls, learner: Learner, windows: Windows) -> Self:
        learner.fit(windows)
        labelled = windows.take(windows.label >= 0)
        width = learner.embed(labelled.take(slice(1))).shape[1]
        sample = labelled.take(slice(None, None, math.ceil(len(labelled) * width / _MOST_VALUES)))
        embedding = np.vstack([learner.embed(batch) for batch in sample.batches()])
        moments, novelties = _novelty_of_each_group(embedding, sample.group)
        unseen = np.isin(sample.rows, learner.held_out.windows.rows)
        calibration = calibrate(learner.held_out, novelties[unseen], sample.item[unseen])
        return cls(learner, moments, calibration)

    def predict(self, windows: Windows) -> tuple[Array, Array]:
        """Each window's probabilities and novelty. The learner is not shown the labels."""
        unlabelled = windows.without_labels()
        novelties = [
            novelty(self.learner.embed(batch), *self.embedding_moments)
            for batch in unlabelled.batches()
        ]
        return self.learner.predict_proba(unlabelled), np.concatenate(novelties)

    def export(self, windows: Windows) -> bytes:
        """The learner's graph, once it has been seen to agree with the learner on these windows."""
        serialised = self.learner.export()
        graph = Graph(serialised)
        for size in _CHECKED_BATCH_SIZES:
            batch = windows.take(np.linspace(0, len(windows) - 1, size).astype(int))
            exported = graph({name: batch[name] for name in graph.inputs})["probabilities"]
            error = np.abs(exported - self.learner.predict_proba(batch)).max()
            if not error <= _EXPORT_TOLERANCE:
                raise RuntimeError(f"The exported graph is off by {error:.2g} on {size} windows.")
        return serialised


def _novelty_of_each_group(embedding: Array, groups: Array) -> tuple[Array, Array]:
    """The mean and variance of all rows, and each row's novelty to the other groups."""
    mean = embedding.mean(axis=0, dtype=np.float64).astype(np.float32)
    embedding = embedding - mean
    squares = np.einsum("ij,ij->j", embedding, embedding).astype(np.float64)
    floor = (1e-4 * mean) ** 2 + 1e-12
    novelties = np.empty(len(embedding))
    for rows in rows_by(groups):
        own, others = embedding[rows], max(len(embedding) - len(rows), 1)
        shift = -own.sum(axis=0) / others
        variance = (squares - np.einsum("ij,ij->j", own, own)) / others - shift**2
        novelties[rows] = novelty(own, shift, (np.maximum(variance, 0) + floor).astype(np.float32))
    return np.stack([mean, squares / len(embedding) + floor]).astype(np.float32), novelties
