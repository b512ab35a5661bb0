"""The ADHD-Conformer (Bai, Hou, Wu 2025): a convolutional and a transformer branch, joined."""

from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from soundmind.nets.blocks import Standardise, Whiten
from soundmind.nets.network import Network, Shape

PATCH, PATCH_STRIDE = 25, 10
HEADS, HEAD_WIDTH = 8, 32
# Patches further apart than this share one bias, so windows may have any length.
_FARTHEST = 16


class Conformer(Network):
    """Each branch is averaged over time and projected to `width`.

    Without `whiten` each channel is only z-scored, as in the paper. Windows that are `timed` to an
    event keep their slow waves.
    """

    suits_bfloat16: ClassVar[bool] = True

    def __init__(
        self,
        shape: Shape,
        *,
        width: int = 96,
        layers: int = 1,
        dropout: float = 0.0,
        branches: Literal["both", "local", "global"] = "both",
        whiten: bool = True,
        timed: bool = False,
    ) -> None:
        super().__init__()
        self.scale = (
            Whiten(shape.channels, over_frequencies=not timed)
            if whiten
            else Standardise(each_channel=True)
        )
        self.branches = nn.ModuleList()
        if branches != "global":
            self.branches.append(LocalBranch(shape.channels, width))
        if branches != "local":
            self.branches.append(GlobalBranch(shape.channels, width, layers, dropout))
        self.projections = nn.ModuleList(
            nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, width), nn.GELU())
            for _ in self.branches
        )
        self.head = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(len(self.branches) * width, shape.classes)
        )

    def adapt(self, *inputs: Tensor) -> None:
        if isinstance(self.scale, Whiten):
            self.scale.adapt(*inputs)

    def embed(self, *inputs: Tensor) -> Tensor:
        windows = self.scale(*inputs)
        pairs = zip(self.branches, self.projections, strict=True)
        return torch.cat([project(branch(windows).mean(dim=1)) for branch, project in pairs], dim=1)


class LocalBranch(nn.Module):
    """(windows, channels, samples) to (windows, samples / 3, width)."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        # As 2-D convolutions one row high, for which a CPU has fast channels-last kernels.
        self.layers = nn.Sequential(
            nn.Conv2d(channels, width, (1, 7), stride=(1, 3), padding=(0, 3), bias=False),
            nn.Conv2d(width, width, (1, 3), padding=(0, 1), groups=width, bias=False),
        )
        self.activate = nn.Sequential(nn.BatchNorm1d(width), nn.GELU())

    def forward(self, windows: Tensor) -> Tensor:
        states = _as_sequence(self.layers(_as_row(windows)))
        return self.activate(states.flatten(0, 1)).view_as(states)


class GlobalBranch(nn.Module):
    """(windows, channels, samples) to (windows, patches, width). 385 samples give 39 patches."""

    def __init__(self, channels: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.patches = nn.Conv2d(
            channels, width, (1, PATCH), stride=(1, PATCH_STRIDE), padding=(0, PATCH // 2)
        )
        self.layers = nn.Sequential(*(_Layer(width, dropout) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)

    def forward(self, windows: Tensor) -> Tensor:
        return self.norm(self.layers(_as_sequence(self.patches(_as_row(windows)))))


class RelativeAttention(nn.Module):
    """Self-attention in which each head learns a bias for every distance between two patches."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * HEADS * HEAD_WIDTH, bias=False)
        self.bias = nn.Parameter(torch.zeros(HEADS, 2 * _FARTHEST + 1))
        self.merge = nn.Linear(HEADS * HEAD_WIDTH, width)

    def forward(self, states: Tensor) -> Tensor:
        heads = self.project(states).unflatten(-1, (3, HEADS, HEAD_WIDTH))
        query, key, value = heads.permute(2, 0, 3, 1, 4).unbind()
        bias = self._biases(states.shape[1]).to(query.dtype)
        scores = query @ key.transpose(2, 3) * HEAD_WIDTH**-0.5 + bias
        return self.merge((scores.softmax(dim=-1) @ value).transpose(1, 2).flatten(2))

    def _biases(self, count: int) -> Tensor:
        """(heads, queries, keys). Not by indexing, whose repeatable gradient is slow on a GPU."""
        distances = torch.arange(1 - count, count, device=self.bias.device)
        learnt = torch.arange(-_FARTHEST, _FARTHEST + 1, device=self.bias.device)
        by_distance = (
            self.bias @ (learnt[:, None] == distances.clamp(-_FARTHEST, _FARTHEST)).float()
        )
        return by_distance.unfold(1, count, 1).flip(1)


class _Layer(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.attend = nn.Sequential(
            nn.LayerNorm(width), RelativeAttention(width), nn.Dropout(dropout)
        )
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, states: Tensor) -> Tensor:
        states = states + self.attend(states)
        return states + self.feed_forward(states)


def _as_row(windows: Tensor) -> Tensor:
    return windows.transpose(1, 2).contiguous()[:, None].permute(0, 3, 1, 2)


def _as_sequence(row: Tensor) -> Tensor:
    return row.permute(0, 2, 3, 1).flatten(1, 2).contiguous()
