"""A CNN and ReLU-LSTM on the scalp mesh, joined with a face (Verma, Indora and Dhiman 2025).

A step of the sequence is one second, whose samples are the planes of the mesh.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from soundmind.nets.blocks import Standardise
from soundmind.nets.network import Network, Shape
from soundmind.recording import Array

# The label that cross_entropy leaves out.
_IGNORED = -100


@dataclass(frozen=True)
class Sizes:
    filters: Sequence[int]
    dense: int
    cell: Literal["lstm", "gru"]
    units: Sequence[int]
    head: Sequence[int]
    dropout: float


class ReluRecurrence(nn.Module):
    """An LSTM or a GRU with ReLU in place of tanh: (windows, steps, inputs) to (..., units)."""

    def __init__(self, cell: Literal["lstm", "gru"], inputs: int, units: int) -> None:
        super().__init__()
        self.cell, self.units = cell, units
        gates = 4 if cell == "lstm" else 3
        self.from_input = nn.Linear(inputs, gates * units)
        self.from_state = nn.Linear(units, gates * units, bias=False)

    def forward(self, sequence: Tensor) -> Tensor:
        driven = self.from_input(sequence)
        state = memory = torch.zeros_like(driven[:, 0, : self.units])
        states = []
        for drive in driven.unbind(dim=1):
            recurrent = self.from_state(state)
            if self.cell == "lstm":
                admit, keep, candidate, reveal = (drive + recurrent).chunk(4, dim=1)
                memory = keep.sigmoid() * memory + admit.sigmoid() * candidate.relu()
                state = reveal.sigmoid() * memory.relu()
            else:
                reset, keep, _ = (drive + recurrent).sigmoid().chunk(3, dim=1)
                candidate = (drive[:, -self.units :] + reset * recurrent[:, -self.units :]).relu()
                state = keep * state + (1 - keep) * candidate
            states.append(state)
        return torch.stack(states, dim=1)


class MeshBranch(nn.Module):
    """(windows, channels, samples) to the last recurrent state. `mesh` is (9, 9, channels)."""

    def __init__(self, shape: Shape, mesh: Array, sizes: Sizes) -> None:
        super().__init__()
        self.planes = min(round(shape.rate or shape.samples), shape.samples)
        self.steps = shape.samples // self.planes
        self.standardise = Standardise()
        self.mesh = nn.Buffer(torch.tensor(mesh, dtype=torch.float32))
        self.spatial = nn.Sequential()
        for inputs, outputs in pairwise((self.planes, *sizes.filters)):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
            self.spatial.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU()])
        flat = sizes.filters[-1] * mesh.shape[0] * mesh.shape[1]
        self.spatial.extend([nn.Flatten(), nn.Linear(flat, sizes.dense), nn.ReLU()])
        widths = pairwise((sizes.dense, *sizes.units))
        self.temporal = nn.Sequential(*(ReluRecurrence(sizes.cell, *pair) for pair in widths))

    def forward(self, samples: Tensor) -> Tensor:
        whole = self.standardise(samples)[..., : self.steps * self.planes]
        seconds = whole.unflatten(2, (self.steps, self.planes)).transpose(1, 2).flatten(0, 1)
        meshes = (self.mesh.flatten(0, 1) @ seconds).unflatten(1, self.mesh.shape[:2])
        features = self.spatial(meshes.permute(0, 3, 1, 2))
        state = self.temporal(features.unflatten(0, (-1, self.steps)))[:, -1]
        # With ReLU the state has no bound, and would grow in training until it drowned the face.
        # This keeps its RMS under the 1 of the standardised face, and hardly changes a small one.
        return state * (1 + state.square().mean(dim=1, keepdim=True)).rsqrt()


class EegFace(Network):
    """Takes `samples` and `face`, and then one array for each of its `matchers`.

    A face of zeros is absent, and so is flat EEG. The matchers' scores, times `matching`, are added
    to the logits. They are fitted in closed form, and training does not see them.
    """

    suits_bfloat16: ClassVar[bool] = True
    suits_channels_last: ClassVar[bool] = True

    def __init__(
        self, shape: Shape, mesh: Array, sizes: Sizes, face_moments: Array, matching: float
    ) -> None:
        super().__init__()
        self.eeg = MeshBranch(shape, mesh, sizes)
        self.face_moments = nn.Buffer(torch.tensor(face_moments, dtype=torch.float32))
        self.fusion = nn.Sequential()
        for inputs, outputs in pairwise((sizes.units[-1] + face_moments.shape[1], *sizes.head)):
            self.fusion.extend([nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(sizes.dropout)])
        self.matchers = nn.ModuleList()
        self.head = _Head(sizes.head[-1], shape.classes, matching)

    def embed(self, *inputs: Tensor) -> Tensor:
        samples, face, *matched = inputs
        fused = self.fusion(torch.cat(self._branches(samples, face), dim=1))
        if not self.matchers:
            return fused
        scores = [matcher(x) for matcher, x in zip(self.matchers, matched, strict=True)]
        return torch.cat([fused, torch.stack(scores).sum(dim=0)], dim=1)

    def loss(self, inputs: Iterable[Tensor], labels: Tensor, smoothing: float) -> Tensor:
        """On both branches and on each alone, or the easy face would leave the EEG untrained."""
        samples, picture, *_ = inputs
        eeg, face = self._branches(samples, picture)
        shown = torch.cat(
            [torch.cat([eeg, eeg, 0 * eeg]), torch.cat([face, 0 * face, face])], dim=1
        )
        logits = self.head(self.fusion(shown)).float()
        targets = torch.cat([labels, labels, labels.where(face.any(dim=1), _IGNORED)])
        return nn.functional.cross_entropy(logits, targets, label_smoothing=smoothing)

    def _branches(self, samples: Tensor, face: Tensor) -> list[Tensor]:
        has_eeg = (samples.amax(dim=2) - samples.amin(dim=2)).amax(dim=1, keepdim=True) > 0
        has_face = face.abs().amax(dim=1, keepdim=True) > 0
        mean, deviation = self.face_moments
        return [self.eeg(samples) * has_eeg, (face - mean) / deviation * has_face]


class _Head(nn.Module):
    def __init__(self, width: int, classes: int, matching: float) -> None:
        super().__init__()
        self.dense, self.matching = nn.Linear(width, classes), matching

    def forward(self, embedding: Tensor) -> Tensor:
        width = self.dense.in_features
        logits = self.dense(embedding[:, :width])
        return (
            logits + self.matching * embedding[:, width:] if embedding.shape[1] > width else logits
        )
