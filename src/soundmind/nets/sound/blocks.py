"""Layers that the sound networks share. Maps are (batch, channels, [rows,] frames)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

# A root has no gradient at zero, which is the variance of silence.
_LEAST_VARIANCE = 1e-5


@dataclass(frozen=True)
class Size:
    """Shares of a network's published width and depth."""

    width: float = 1
    depth: float = 1

    def channels(self, published: int) -> int:
        return 8 * max(round(published * self.width / 8), 1)

    def blocks(self, *published: int) -> list[int]:
        return [max(round(count * self.depth), 1) for count in published]


class _Pointwise(nn.Conv2d):
    """A 1x1 convolution that takes its stride by slicing.

    Torch's own corrupts memory in the backward pass, on a CPU with few channels laid out last.
    """

    def __init__(self, inputs: int, outputs: int, stride: int | tuple[int, int]) -> None:
        super().__init__(inputs, outputs, 1, bias=False)
        self._steps = (stride, stride) if isinstance(stride, int) else stride

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[:, :, :: self._steps[0], :: self._steps[1]])


def convolution(
    inputs: int, outputs: int, size: int, stride: int | tuple[int, int] = 1, *, relu: bool = True
) -> nn.Sequential:
    """Over rows and frames, with batch norm."""
    layer = (
        _Pointwise(inputs, outputs, stride)
        if size == 1 and stride != 1
        else nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    )
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), *[nn.ReLU()] * relu)


def time_delay(inputs: int, outputs: int, size: int = 1, dilation: int = 1) -> nn.Sequential:
    """Over frames alone, with batch norm."""
    layer = nn.Conv1d(inputs, outputs, size, dilation=dilation, padding=dilation * (size // 2))
    return nn.Sequential(layer, nn.ReLU(), nn.BatchNorm1d(outputs))


class Residual(nn.Module):
    """Adds the branch's result to its input, which is projected if their shapes differ."""

    def __init__(
        self, branch: Sequence[nn.Module], inputs: int, outputs: int, stride: int | tuple[int, int]
    ) -> None:
        super().__init__()
        self.branch = nn.Sequential(*branch)
        fits = inputs == outputs and stride == 1
        self.skip = nn.Identity() if fits else convolution(inputs, outputs, 1, stride, relu=False)

    def forward(self, maps: Tensor) -> Tensor:
        return (self.branch(maps) + self.skip(maps)).relu()


def basic_block(
    inputs: int, outputs: int, stride: int | tuple[int, int], *attention: nn.Module
) -> Residual:
    """ResNet's two convolutions (He et al. 2016)."""
    branch = convolution(inputs, outputs, 3, stride), convolution(outputs, outputs, 3, relu=False)
    return Residual([*branch, *attention], inputs, outputs, stride)


def residual_stages(
    block: Callable[[int, int, int, int], nn.Module],
    inputs: int,
    widths: Sequence[int],
    depths: Sequence[int],
) -> nn.ModuleList:
    """Stages of `block(inputs, outputs, stride, stage)`. All but the first halve the map."""
    stages = nn.ModuleList()
    for stage, (width, depth) in enumerate(zip(widths, depths, strict=True)):
        first = block(inputs, width, 2 if stage else 1, stage)
        stages.append(
            nn.Sequential(first, *(block(width, width, 1, stage) for _ in range(depth - 1)))
        )
        inputs = width
    return stages


def rows_left(rows: int) -> int:
    """After three strides of two."""
    return -(-rows // 8)


def gate(channels: int, hidden: int, outputs: int) -> nn.Sequential:
    """From summaries on the last axis to weights between 0 and 1."""
    layers = nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    return nn.Sequential(*layers, nn.Sigmoid())


class SqueezeExcite(nn.Module):
    """Weights the channels by their means (Hu et al. 2018)."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.gate = gate(channels, hidden, channels)

    def forward(self, maps: Tensor) -> Tensor:
        weights = self.gate(maps.flatten(2).mean(dim=2))
        return maps * weights.reshape(*weights.shape, *[1] * (maps.ndim - 2))


def moments(frames: Tensor, weights: Tensor | None = None) -> Tensor:
    """The mean and the deviation over the last axis, joined along the channels."""

    def average(values: Tensor) -> Tensor:
        return values.mean(dim=-1) if weights is None else (weights * values).sum(dim=-1)

    mean = average(frames.float())
    offsets = frames - mean[..., None]
    return torch.cat([mean, (average(offsets * offsets) + _LEAST_VARIANCE).sqrt()], dim=1)


class AttentiveStatistics(nn.Module):
    """`moments` under an attention for each channel and frame (Desplanques et al. 2020).

    With `context`, the attention also sees the moments of the whole window.
    """

    def __init__(self, channels: int, hidden: int, *, context: bool) -> None:
        super().__init__()
        self.context = context
        self.attention = nn.Sequential(
            time_delay(3 * channels if context else channels, hidden),
            nn.Tanh(),
            nn.Conv1d(hidden, channels, 1),
        )

    def forward(self, frames: Tensor) -> Tensor:
        seen = [frames]
        if self.context:
            seen.append(moments(frames)[..., None].expand(-1, -1, frames.shape[-1]))
        return moments(frames, self.attention(torch.cat(seen, dim=1)).softmax(dim=2))


def projection(inputs: int, outputs: int) -> nn.Sequential:
    """From pooled statistics to the embedding."""
    return nn.Sequential(
        nn.BatchNorm1d(inputs), nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs)
    )
