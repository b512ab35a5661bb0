"""A fitted learner, with what it takes to pool its windows and to know when it is unsure."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from soundmind.frontend.faults import Fault
from soundmind.frontend.windows import Windows
from soundmind.graphs import Graph
from soundmind.learn.learner import Learner
from soundmind.recording import Array
from soundmind.rows import mean_by
from soundmind.runtime.decisions import Calibration
from soundmind.runtime.novelty import Novelty
from soundmind.tasks.target import Decider, InnerFolds

_CHECKED_BATCH_SIZES = (1, 2, 7)
_EXPORT_TOLERANCE = 1e-3
# Of large data, a sample shows what is usual as well as all rows would.
_MOST_ROWS = 1000
_NOVELTY_FOLDS, _NOVELTY_COVERAGE = 5, 0.95
_USUAL_NOISE = 0.01


@dataclass(frozen=True)
class CalibratedLearner:
    learner: Learner
    novelty: Novelty
    calibration: Calibration

    @classmethod
    def fit(cls, learner: Learner, windows: Windows) -> Self:
        decider, labelled = fit_with_decider(learner, windows), windows.labelled()
        sample = labelled.sample(_MOST_ROWS)
        # Copies make noise familiar. The limit comes from the originals, or other corpora pass it.
        sample = sample.with_copies(*learner.trained_on_copies)
        embedding = np.vstack([Novelty.thinned(learner.embed(b)) for b in sample.batches()])
        unseen = np.isin(sample.rows, learner.held_out.windows.rows)
        novelties = _novelty_to_other_groups(embedding, sample.group)[unseen]
        of_items = mean_by(sample.item[unseen], novelties)
        limit = _novelty_limit(of_items)
        calibration = Calibration(
            decider=decider,
            item_novelty=limit,
            novelty_margin=limit - np.median(of_items),
            window_novelty=_novelty_limit(novelties),
            expects_noise=bool(np.mean(labelled["fault"] == Fault.NOISE) > _USUAL_NOISE),
        )
        return cls(learner, Novelty.fit(embedding), calibration)

    def predict(self, windows: Windows) -> tuple[Array, Array]:
        """Each window's outputs and novelty. The learner is not shown the labels."""
        unlabelled = windows.without_labels()
        novelties = [self.novelty(self.learner.embed(batch)) for batch in unlabelled.batches()]
        return self.learner.predict(unlabelled), np.concatenate(novelties)

    def export(self, windows: Windows) -> bytes:
        """The learner's graph, once it has been seen to agree with the learner on these windows."""
        serialised = self.learner.export()
        graph = Graph(serialised)
        scale = max(np.abs(self.learner.held_out.outputs).max(), 1)
        for size in _CHECKED_BATCH_SIZES:
            batch = windows.take(np.linspace(0, len(windows) - 1, size).astype(int))
            exported = graph({name: batch[name] for name in graph.inputs})[windows.target.output]
            error = np.abs(exported - self.learner.predict(batch)).max()
            if not error <= _EXPORT_TOLERANCE * scale:
                raise RuntimeError(f"The exported graph is off by {error:.2g} on {size} windows.")
        return serialised


def fit_with_decider(learner: Learner, windows: Windows) -> Decider:
    """Fit the learner, and then the rule from its outputs to answers, on its inner folds."""
    training_y = windows.labelled().one_per_item().y
    target = windows.target.fitted_to(training_y)
    held_out = learner.fit(windows.with_target(target)).held_out
    held = held_out.windows
    return target.fit_decider(
        InnerFolds(held_out.outputs, held.y, held.item, held.group, training_y)
    )


def _novelty_to_other_groups(embedding: Array, groups: Array) -> Array:
    folds = np.unique(groups, return_inverse=True)[1] % _NOVELTY_FOLDS
    novelties = np.empty(len(embedding))
    for fold in np.unique(folds):
        own = folds == fold
        novelties[own] = Novelty.fit(embedding if own.all() else embedding[~own])(embedding[own])
    return novelties


def _novelty_limit(novelties: Array) -> float:
    # A few items do not reach their population's percentile, so the limit is set past them.
    highest = np.quantile(novelties, _NOVELTY_COVERAGE, method="higher")
    margin = max(np.log(1 / (1 - _NOVELTY_COVERAGE) / len(novelties)), 0) * np.std(novelties)
    return float(highest + margin)
