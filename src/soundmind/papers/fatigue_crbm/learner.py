"""The learner of Dong and Gao 2025: selection, C-RBM, self-trained CNN and a final classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import gen_batches

from soundmind.features.fatigue import FATIGUE_FEATURES
from soundmind.frontend.windows import Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.learn.estimators.crbm import ConvolutionalRBM
from soundmind.learn.estimators.selection import PearsonPcaSelector
from soundmind.learn.estimators.self_training import SelfTraining
from soundmind.learn.inner_folds import inner_folds
from soundmind.learn.learner import HeldOut, Learner, Scaling
from soundmind.learn.networks.training import Training
from soundmind.learn.ridge.feature_maps import Standardised
from soundmind.papers.fatigue_crbm.classifiers import Forest, Neighbours, Shallow, Svm
from soundmind.papers.fatigue_crbm.network import MapClassifier
from soundmind.papers.fatigue_crbm.recipe import FatigueSettings
from soundmind.recording import Array

_INNER_FOLDS = 4
_BATCH = 512
_PAPER_FEATURES = 11
# Of labelled and of unlabelled windows. The SVM's kernel matrix grows with the square of them.
_MOST_WINDOWS = 3000
ARRAY = "fatigue"
# One to train on and one to validate on.
_FEWEST_GROUPS = 2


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
        curves = self._final.curves() if isinstance(self._final, MapClassifier) else {}
        return self.maps.details() | curves | {"self_training": self._adoption}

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


class FatigueMaps:
    """From the front end's features to flat float32 maps of `shape` (planes, lines, columns)."""

    def __init__(self, windows: Windows, settings: FatigueSettings, seed: int) -> None:
        self._standardised = Standardised(windows, (ARRAY,))
        width = windows.arrays[ARRAY].shape[1]
        # The C-RBM wants each feature, not each row, to have a variance of 1.
        self._gain = np.sqrt(width)
        count = len(FATIGUE_FEATURES)
        if isinstance(settings.features, int):
            selector = PearsonPcaSelector(settings.features, per_channel=count)
            self._kept = selector.fit(self._standardised(windows)).kept_.tolist()
        else:
            self._kept = [FATIGUE_FEATURES.index(name) for name in settings.features]
        self._columns = np.flatnonzero(np.isin(np.arange(width) % count, self._kept))
        self.shape = (1, width // count, len(self._kept))
        self.crbm = None
        if settings.crbm_filters:
            self.crbm = ConvolutionalRBM(
                settings.crbm_filters,
                columns=len(self._kept),
                kernel=settings.crbm_kernel,
                epochs=settings.crbm_epochs,
                # Few windows would otherwise give too few steps to learn anything.
                batch_size=int(np.clip(len(windows) // 16, 2, 32)),
                random_state=seed,
            ).fit(self.selected(windows))
            self.shape = self.crbm.output_shape_

    def selected(self, windows: Windows) -> Array:
        """What the C-RBM takes."""
        return self._standardised(windows)[:, self._columns].astype(np.float64) * self._gain

    def __call__(self, windows: Windows) -> Array:
        selected = self.selected(windows)
        return (self.crbm.transform(selected) if self.crbm else selected).astype(np.float32)

    def export(self, graph: GraphBuilder) -> str:
        columns = graph.integers(self._columns)
        selected = graph.op("Gather", self._standardised.columns(graph), columns, axis=1)
        maps = graph.op("Mul", graph.cast(selected, np.float64), graph.doubles(self._gain))
        return graph.cast(self.crbm.export(graph, maps) if self.crbm else maps, np.float32)

    def details(self) -> dict[str, Any]:
        kept = [FATIGUE_FEATURES[number] for number in self._kept]
        return {"kept_features": kept, "crbm_errors": self.crbm.errors_ if self.crbm else None}


def hide_labels(windows: Windows, share: float, *, seed: int) -> Windows:
    """Withhold the labels of this share of each class's items, but leave it two groups."""
    rng, items = np.random.default_rng(seed), windows.one_per_item()
    shown: list[int] = []
    for label in range(windows.target.width):
        members = items.take(rng.permutation(np.flatnonzero(items.y == label)))
        needed = np.sort(np.unique(members.group, return_index=True)[1])[:_FEWEST_GROUPS]
        order = np.r_[needed, np.delete(np.arange(len(members)), needed)]
        shown.extend(members.item[order[: max(round(len(order) * (1 - share)), len(needed))]])
    return replace(windows, y=np.where(np.isin(windows.item, shown), windows.y, -1))


def thin(windows: Windows, most: int, *, seed: int) -> Windows:
    """At most so many labelled windows, and as many unlabelled, evenly from classes and items."""
    shuffled = np.random.default_rng(seed).permutation(len(windows))
    by_item = shuffled[np.argsort(_turns(windows.item[shuffled]), kind="stable")]
    order = by_item[np.argsort(_turns(windows.y[by_item]), kind="stable")]
    return windows.take(np.sort(order[_turns(windows.y[order] >= 0) < most]))


def _turns(keys: Array) -> Array:
    """How many earlier elements have the same key."""
    order = np.argsort(keys, kind="stable")
    turns = np.empty(len(keys), dtype=int)
    turns[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turns
