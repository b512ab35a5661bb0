"""The CNN on the feature map, and its scikit-learn classifier, which can be self-trained."""

import math
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import Tensor, nn

from soundmind.frontend.windows import Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.learn.inner_folds import inner_folds
from soundmind.learn.networks.learner import NetworkLearner
from soundmind.learn.networks.trainer import Trainer
from soundmind.learn.networks.training import Training
from soundmind.nets.network import Network
from soundmind.recording import Array
from soundmind.tasks.classes.target import Classes

_FILTERS, _KERNEL, POOL = 32, 5, 2
_INPUT = "maps"


class MapCnn(Network):
    """32 filters of 5x5, ReLU, 2x2 max pooling and a dense layer.

    It takes rows that are maps of (planes, lines, columns) laid out flat. The convolution is
    padded and the pooling keeps a last odd line, so one line is enough.
    """

    def __init__(self, shape: tuple[int, int, int], classes: int, centre: Tensor) -> None:
        super().__init__()
        planes, lines, columns = self.shape = shape
        self.centre = nn.Buffer(centre)
        self.convolution = nn.Conv2d(planes, _FILTERS, _KERNEL, padding=_KERNEL // 2)
        self.pool = nn.MaxPool2d(POOL, ceil_mode=True)
        width = _FILTERS * math.ceil(lines / POOL) * math.ceil(columns / POOL)
        self.head = nn.Linear(width, classes)

    def embed(self, *inputs: Tensor) -> Tensor:
        maps = (inputs[0] - self.centre).unflatten(1, self.shape)
        return self.pool(self.convolution(maps).relu()).flatten(1)


class MapClassifier(ClassifierMixin, BaseEstimator):
    """Takes flat maps of `shape` (planes, lines, columns), and classes numbered from 0."""

    def __init__(self, shape: tuple[int, int, int], training: Training, seed: int) -> None:
        self.shape = shape
        self.training = training
        self.seed = seed

    def fit(self, X: Array, y: Array, *, item: Array, group: Array, given: Array) -> Self:
        """It stops and calibrates on the `given` labels of groups that it does not train on.

        Adopted labels would only tell it that it agrees with itself.
        """
        self.classes_ = np.arange(y.max() + 1)
        windows = Windows(
            {_INPUT: X}, np.arange(len(X)), item, group, y, Classes.numbered(len(self.classes_))
        )
        folds = inner_folds(windows.take(given), self.training.inner_folds, seed=self.seed)
        _, validation = folds[0]
        self.validation_groups_ = np.unique(validation.group)
        train = windows.take(~np.isin(group, self.validation_groups_))

        def build(train: Windows) -> MapCnn:
            return MapCnn(
                self.shape, train.target.width, torch.from_numpy(train[_INPUT].mean(axis=0))
            )

        self._trainer = Trainer(self.training, inputs=(_INPUT,))
        self._learner = NetworkLearner(build, self._trainer, seed=self.seed)
        self._learner.fit_on([(train, validation)])
        return self

    def predict_proba(self, X: Array) -> Array:
        return self._learner.predict(self._as_windows(X))

    def scores(self, rows: Array) -> Array:
        """The logits, before calibration."""
        return self._trainer.outputs(self._learner.networks[0], self._as_windows(rows))[0]

    def curves(self) -> dict[str, Any]:
        details = self._learner.details()
        return {key: details[key] for key in ("loss", "accuracy", "best_epoch")}

    def export(self, graph: GraphBuilder, rows: str) -> str:
        """Add `scores` to a graph. The stages before the network are not torch's to export."""
        weights = {name: x.numpy() for name, x in self._learner.networks[0].state_dict().items()}
        centred = graph.op("Sub", rows, weights["centre"])
        maps = graph.op("Reshape", centred, graph.integers([-1, *self.shape]))
        filters = weights["convolution.weight"], weights["convolution.bias"]
        active = graph.op("Relu", graph.op("Conv", maps, *filters, auto_pad="SAME_UPPER"))
        block = [POOL, POOL]
        pooled = graph.op("MaxPool", active, kernel_shape=block, strides=block, ceil_mode=1)
        head = weights["head.weight"].T, weights["head.bias"]
        return graph.op("Gemm", graph.op("Flatten", pooled), *head)

    def _as_windows(self, X: Array) -> Windows:
        rows = np.arange(len(X))
        return Windows(
            {_INPUT: X}, rows, rows, rows, np.full(len(X), -1), Classes.numbered(len(self.classes_))
        )
