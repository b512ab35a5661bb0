"""CAM++ (Wang et al. 2023): a densely connected time-delay network with context-aware masks."""

import torch
from torch import Tensor, nn

from soundmind.nets.sound import blocks
from soundmind.nets.sound.blocks import Size, basic_block, convolution
from soundmind.nets.sound.network import Body

_SEGMENT_FRAMES = 100
_HALF_THE_ROWS = (2, 1)


def _activated(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm1d(channels), nn.ReLU())


def _narrowing(inputs: int, outputs: int) -> nn.Sequential:
    return _activated(inputs).append(nn.Conv1d(inputs, outputs, 1, bias=False))


class _DenseLayer(nn.Module):
    """Adds `growth` channels, masked by the means of the whole window and of their segment."""

    def __init__(self, inputs: int, growth: int, dilation: int) -> None:
        super().__init__()
        inner = 4 * growth
        self.narrow = _narrowing(inputs, inner) + _activated(inner)
        self.local = nn.Conv1d(inner, growth, 3, dilation=dilation, padding=dilation, bias=False)
        self.mask = blocks.gate(inner, inner // 2, growth)

    def forward(self, frames: Tensor) -> Tensor:
        inner = self.narrow(frames)
        masked = []
        for segment, local in zip(
            inner.split(_SEGMENT_FRAMES, dim=2),
            self.local(inner).split(_SEGMENT_FRAMES, dim=2),
            strict=True,
        ):
            masked.append(local * self.mask(inner.mean(dim=2) + segment.mean(dim=2))[..., None])
        return torch.cat([frames, torch.cat(masked, dim=2)], dim=1)


class CamPlusPlus(Body):
    def __init__(self, rows: int, size: Size) -> None:
        super().__init__()
        stem, growth, channels, self.width = map(size.channels, (32, 32, 128, 512))
        self.front = nn.Sequential(convolution(1, stem, 3))
        for depth in size.blocks(2, 2):
            self.front.append(basic_block(stem, stem, _HALF_THE_ROWS))
            self.front.extend(basic_block(stem, stem, 1) for _ in range(depth - 1))
        self.front.append(convolution(stem, stem, 3, _HALF_THE_ROWS))
        opening = nn.Conv1d(stem * blocks.rows_left(rows), channels, 5, 2, 2, bias=False)
        self.layers = nn.Sequential(opening, _activated(channels))
        for depth, dilation in zip(size.blocks(12, 24, 16), (1, 2, 2), strict=True):
            for _ in range(depth):
                self.layers.append(_DenseLayer(channels, growth, dilation))
                channels += growth
            self.layers.append(_narrowing(channels, channels := channels // 2))
        self.layers.append(_activated(channels))
        self.dense = blocks.projection(2 * channels, self.width)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.dense(blocks.moments(self.layers(self.front(pictures[:, None]).flatten(1, 2))))
