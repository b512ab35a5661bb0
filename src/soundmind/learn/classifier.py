"""A fitted learner, with what it takes to pool its windows and to know when it is unsure."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from soundmind.frontend.windows import Windows
from soundmind.graphs import Graph
from soundmind.learn.calibration import calibrate
from soundmind.learn.learner import Learner
from soundmind.recording import Array
from soundmind.runtime.decisions import Calibration
from soundmind.runtime.novelty import Novelty

_CHECKED_BATCH_SIZES = (1, 2, 7)
_EXPORT_TOLERANCE = 1e-3
# Of large data, evenly spaced rows show what is usual as well as all would.
_MOST_ROWS = 1000
_NOVELTY_FOLDS = 5


@dataclass(frozen=True)
class Classifier:
    learner: Learner
    novelty: Novelty
    calibration: Calibration

    @classmethod
    def fit(cls, learner: Learner, windows: Windows) -> Self:
        learner.fit(windows)
        labelled = windows.take(windows.label >= 0)
        sample = labelled.take(slice(None, None, math.ceil(len(labelled) / _MOST_ROWS)))
        embedding = np.vstack([Novelty.thinned(learner.embed(b)) for b in sample.batches()])
        unseen = np.isin(sample.rows, learner.held_out.windows.rows)
        novelties = _novelty_to_other_groups(embedding, sample.group)[unseen]
        calibration = calibrate(learner.held_out, labelled, novelties, sample.item[unseen])
        return cls(learner, Novelty.fit(embedding), calibration)

    def predict(self, windows: Windows) -> tuple[Array, Array]:
        """Each window's probabilities and novelty. The learner is not shown the labels."""
        unlabelled = windows.without_labels()
        novelties = [self.novelty(self.learner.embed(batch)) for batch in unlabelled.batches()]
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


def _novelty_to_other_groups(embedding: Array, groups: Array) -> Array:
    folds = np.unique(groups, return_inverse=True)[1] % _NOVELTY_FOLDS
    novelties = np.empty(len(embedding))
    for fold in np.unique(folds):
        own = folds == fold
        novelties[own] = Novelty.fit(embedding if own.all() else embedding[~own])(embedding[own])
    return novelties
