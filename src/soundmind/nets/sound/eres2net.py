"""ERes2Net (Chen et al. 2023) and ERes2NetV2 (Chen et al. 2024): Res2Net with attentive fusion."""

from functools import partial

import torch
from torch import Tensor, nn

from soundmind.nets.sound import blocks
from soundmind.nets.sound.blocks import Size, convolution
from soundmind.nets.sound.network import Body


class _Fusion(nn.Module):
    """A sum of two maps, tilted towards one or the other at each place."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // 4, 1)
        self.tilt = nn.Sequential(
            convolution(2 * channels, hidden, 1, relu=False),
            nn.SiLU(),
            convolution(hidden, channels, 1, relu=False),
            nn.Tanh(),
        )

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first + second + self.tilt(torch.cat([first, second], dim=1)) * (first - second)


class _TwoScales(nn.Module):
    def __init__(self, half: int, *, fused: bool) -> None:
        super().__init__()
        self.fine, self.coarse = convolution(half, half, 3), convolution(half, half, 3)
        self.fusion = _Fusion(half) if fused else None

    def forward(self, maps: Tensor) -> Tensor:
        first, second = maps.chunk(2, dim=1)
        fine = self.fine(first)
        joined = self.fusion(fine, second) if self.fusion else fine + second
        return torch.cat([fine, self.coarse(joined)], dim=1)


def _block(share: float, inputs: int, outputs: int, stride: int, stage: int) -> nn.Module:
    half = int(outputs * share / 2)
    branch = (
        convolution(inputs, 2 * half, 1, stride),
        _TwoScales(half, fused=stage >= 2),
        convolution(2 * half, outputs, 1, relu=False),
    )
    return blocks.Residual(branch, inputs, outputs, stride)


class ERes2Net(Body):
    """The second version has narrower blocks, and fuses only the last two of the four stages."""

    def __init__(self, rows: int, size: Size, *, second_version: bool = False) -> None:
        super().__init__()
        stem, self.width = size.channels(32), size.channels(192)
        widths = [2 * stem << stage for stage in range(4)]
        share, fused = (26 / 64, widths[3:]) if second_version else (32 / 64, widths[1:])
        self.stem = convolution(1, stem, 3)
        depths = size.blocks(3, 4, 6, 3)
        self.stages = blocks.residual_stages(partial(_block, share), stem, widths, depths)
        self.halvings = nn.ModuleList(nn.Conv2d(w // 2, w, 3, 2, 1, bias=False) for w in fused)
        self.fusions = nn.ModuleList(map(_Fusion, fused))
        self.dense = blocks.projection(2 * widths[-1] * blocks.rows_left(rows), self.width)

    def forward(self, pictures: Tensor) -> Tensor:
        maps = [self.stem(pictures[:, None])]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        fused, *later = maps[-len(self.fusions) - 1 :]
        for halve, fuse, stage in zip(self.halvings, self.fusions, later, strict=True):
            fused = fuse(stage, halve(fused))
        return self.dense(blocks.moments(fused.flatten(1, 2)))
