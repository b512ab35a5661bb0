"""The learner of Dong and Gao 2025: selection, C-RBM, self-trained CNN and a final classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import gen_batches

from soundmind.frontend.windows import Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.learn.fatigue.map_classifier import MapClassifier
from soundmind.learn.fatigue.maps import ARRAY, FatigueMaps
from soundmind.learn.fatigue.rationing import hide_labels, thin
from soundmind.learn.fatigue.settings import FatigueSettings
from soundmind.learn.fatigue.shallow import Forest, Neighbours, Shallow, Svm
from soundmind.learn.inner_folds import inner_folds
from soundmind.learn.learner import HeldOut, Learner, Scaling
from soundmind.learn.networks.training import Training
from soundmind.learn.self_training import SelfTraining
from soundmind.recording import Array

_INNER_FOLDS = 4
_BATCH = 512
_PAPER_FEATURES = 11
# Of labelled and of unlabelled windows. The SVM's kernel matrix grows with the square of them.
_MOST_WINDOWS = 3000


def new_shallow(name: str, settings: FatigueSettings, seed: int) -> Shallow:
    kinds: dict[str, Shallow] = {
        "svm": Svm(settings.svm_c, settings.svm_gamma * _PAPER_FEATURES),
        "forest": Forest(settings.trees, settings.depth, seed),
        "knn": Neighbours(settings.neighbours),
    }
    return kinds[name]


class FatigueLearner(Learner):
    """Unlabelled rows teach the C-RBM, and are the pool from which labels are adopted."""

    def __init__(self, settings: FatigueSettings, *, seed: int = 0) -> None:
        self._settings, self._seed = settings, seed

    def fit(self, windows: Windows) -> Self:
        settings = self._settings
        truth = thin(windows, _MOST_WINDOWS, seed=self._seed)
        windows = hide_labels(truth, settings.hide_labels, seed=self._seed)
        self.maps = FatigueMaps(windows, settings, self._seed)
        maps, labels, given = self.maps(windows), windows.y, windows.known
        # The CNN is trained only if it has something to adopt or to classify.
        if settings.classifier == "cnn" or (settings.rounds and not given.all()):
            teacher = self._self_train(windows, maps)
            labels = teacher.labels_
        self._adoption = _adoption(truth.y, given, labels)

        self._final: Shallow | MapClassifier
        if settings.classifier == "cnn":
            self._final, held = teacher.estimator_, np.flatnonzero(given)
            held = held[np.isin(windows.group[held], teacher.estimator_.validation_groups_)]
            scores = self._final.scores(maps[held])
        else:
            mapped = replace(windows, arrays={ARRAY: maps}, rows=np.arange(len(maps)))
            self._final = self._fit_shallow(replace(mapped, y=labels).take(labels >= 0))
            # Inner folds use no adopted label, since the CNN that chose it saw their groups.
            folds = inner_folds(mapped.take(given), _INNER_FOLDS, seed=self._seed)
            scores = np.vstack([self._fit_shallow(fit).scores(out[ARRAY]) for fit, out in folds])
            held = np.concatenate([out.rows for _, out in folds])
        self._scaling = Scaling.fit(scores, windows.take(held))
        self.held_out = HeldOut(windows.take(held), self._scaling(scores))
        return self

    def predict(self, windows: Windows) -> Array:
        parts = (windows.take(part) for part in gen_batches(len(windows), _BATCH))
        scores = np.vstack([self._final.scores(self.maps(part)) for part in parts])
        return self._scaling(scores)

    def embed(self, windows: Windows) -> Array:
        return windows[ARRAY]

    def export(self) -> bytes:
        graph = GraphBuilder()
        scores = self._final.export(graph, self.maps.export(graph))
        return graph.finish(self._scaling.export(graph, scores) | {"embedding": ARRAY})

    def details(self) -> dict[str, Any]:
        return self.maps.details() | {"self_training": self._adoption}

    def _self_train(self, windows: Windows, maps: Array) -> SelfTraining:
        settings = self._settings
        # So small a network gains nothing from a GPU.
        training = Training(
            epochs=settings.epochs, learning_rate=settings.learning_rate, device="cpu"
        )
        network = MapClassifier(self.maps.shape, training, self._seed)
        return SelfTraining(network, threshold=settings.confidence, rounds=settings.rounds).fit(
            maps,
            windows.y,
            items=windows.item if settings.adopt == "items" else None,
            item=windows.item,
            group=windows.group,
            given=windows.known,
        )

    def _fit_shallow(self, train: Windows) -> Shallow:
        shallow = new_shallow(self._settings.classifier, self._settings, self._seed)
        return shallow.fit(train[ARRAY], train.y, train.weights())


def _adoption(truth: Array, given: Array, labels: Array) -> dict[str, Any]:
    """Counts of windows. Hidden labels are looked at here alone, after the adopting is over."""
    adopted = ~given & (labels >= 0)
    checkable = adopted & (truth >= 0)
    return {
        "labelled": int(given.sum()),
        "unlabelled": int((~given).sum()),
        "adopted": int(adopted.sum()),
        "adopted_right": float((labels == truth)[checkable].mean()) if checkable.any() else None,
    }
