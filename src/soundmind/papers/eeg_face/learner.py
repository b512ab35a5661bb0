"""The learner of `eeg-face`: the network, and beside it a template of each class in each branch."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from soundmind.frontend.companions.face import FACE
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import Windows
from soundmind.learn.matching import INVERSE_TEMPERATURE, Matcher, template_of
from soundmind.learn.networks.learner import NetworkLearner
from soundmind.learn.networks.trainer import Trainer
from soundmind.nets.network import Shape
from soundmind.papers.eeg_face.network import EegFace, Sizes
from soundmind.recording import Array


class EegFaceLearner(NetworkLearner):
    """`matched` names the arrays to match against templates, each with its views or None."""

    def __init__(
        self,
        front_end: FrontEnd,
        mesh: Array,
        sizes: Sizes,
        trainer: Trainer,
        *,
        matched: Mapping[str, Array | None],
        matching: float,
        seed: int,
    ) -> None:
        def build(train: Windows) -> EegFace:
            shape = Shape(
                front_end.width, front_end.window_samples, train.target.width, front_end.rate
            )
            network = EegFace(shape, mesh, sizes, _face_moments(train), matching)
            network.matchers = self._matchers(train)
            return network

        super().__init__(build, trainer, companion=FACE, seed=seed)
        self._matched = matched

    def fit(self, windows: Windows) -> Self:
        super().fit(windows)
        # Templates need no stopping, so they may take in the photographs that were held out.
        matchers = self._matchers(windows.labelled())
        for network in self.networks:
            network.matchers = matchers
        return self

    def _matchers(self, windows: Windows) -> nn.ModuleList:
        return nn.ModuleList(_Templates(windows, *pair) for pair in self._matched.items())


def _face_moments(windows: Windows) -> Array:
    faces = windows["face"]
    faces = faces[faces.any(axis=1)] if faces.any() else faces
    deviation = faces.std(axis=0)
    # Where training had no faces to tell apart, a face must have no effect.
    floor = 0.1 * deviation.mean() if deviation.mean() > 1e-6 else np.inf
    return np.stack([faces.mean(axis=0), deviation + floor])


class _Templates(nn.Module):
    """`matching.similarity` to each class, for the graph. A row of zeros or NaN scores zero."""

    def __init__(self, windows: Windows, name: str, masks: Array | None) -> None:
        super().__init__()
        rows = windows[name]
        present = np.nan_to_num(rows).any(axis=1)
        classes = [rows[present & (windows.y == label)] for label in range(windows.target.width)]
        known = np.array([len(own) > 0 for own in classes])
        matcher = Matcher.fit([own for own in classes if len(own)] or [rows], masks)
        templates = matcher.directions(np.stack([template_of(own) for own in classes]))
        self.centre = nn.Buffer(torch.from_numpy(matcher.centre))
        self.templates = nn.Buffer(torch.from_numpy(templates.vectors * known[:, None]).mT)
        self.template_penalties = nn.Buffer(torch.from_numpy(templates.penalties[:, None]))
        views, most = matcher.views, max(1, *(len(view.gains) for view in matcher.views))
        self.scales = _stacked([view.scale[None] for view in views], 1)
        self.penalties = _stacked([view.penalties[None] for view in views], 1)
        self.anchors = _stacked([np.full((1, 1), view.anchor) for view in views], 1)
        self.axes = _stacked([view.axes for view in views], most)
        self.gains = _stacked([view.gains[:, None] for view in views], most)

    def forward(self, vectors: Tensor) -> Tensor:
        missing = vectors.isnan()
        present = vectors.masked_fill(missing, 0).abs().amax(dim=1, keepdim=True) > 0
        scaled = (vectors - self.centre).masked_fill(missing, 0) * self.scales
        whitened = scaled + scaled @ self.axes.mT * self.gains.mT @ self.axes
        length = ((whitened * whitened).sum(dim=2, keepdim=True) + self.anchors**2).sqrt()
        products = whitened @ self.templates[:, :-1] + self.anchors * self.templates[:, -1:]
        penalties = missing.float() @ self.penalties.mT + self.template_penalties
        evidence = INVERSE_TEMPERATURE * products / length - (penalties - penalties.amin(dim=0))
        return evidence.exp().mean(dim=0).log() / INVERSE_TEMPERATURE * present


def _stacked(matrices: list[Array], rows: int) -> Tensor:
    padded = [np.pad(matrix, [(0, rows - len(matrix)), (0, 0)]) for matrix in matrices]
    return nn.Buffer(torch.tensor(np.stack(padded), dtype=torch.float32))
