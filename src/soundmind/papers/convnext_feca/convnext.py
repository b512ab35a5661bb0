"""ConvNeXt (Liu et al. 2022), named so that it loads timm's weights for the small sizes."""

from collections.abc import Mapping, Sequence, Sized
from itertools import count
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from soundmind.recording import Array


class _ChannelNorm(nn.LayerNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-6)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)}
        )
        self.gamma = nn.Parameter(torch.full((width,), 1e-6))
        self.attention: nn.Module = nn.Identity()

    def forward(self, image: Tensor) -> Tensor:
        neurons = gelu(self.mlp["fc1"](self.norm(self.conv_dw(image).permute(0, 2, 3, 1))))
        change = self.gamma * self.mlp["fc2"](neurons)
        return image + self.attention(change.permute(0, 3, 1, 2))


class _Stage(nn.Module):
    def __init__(self, inputs: int | None, width: int, depth: int) -> None:
        super().__init__()
        self.downsample = (
            nn.Sequential(_ChannelNorm(inputs), nn.Conv2d(inputs, width, 2, stride=2))
            if inputs
            else nn.Identity()
        )
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(depth)))

    def forward(self, image: Tensor) -> Tensor:
        return self.blocks(self.downsample(image))


class ConvNeXt(nn.Module):
    """An image (batch, 3, height, width) to the map after each stage, at 1/4 to 1/32 its size."""

    def __init__(
        self, *, widths: Sequence[int] = (40, 80, 160, 320), depths: Sequence[int] = (2, 2, 6, 2)
    ) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, widths[0], 4, stride=4), _ChannelNorm(widths[0]))
        self.stages = nn.ModuleList(map(_Stage, (None, *widths), widths, depths))
        self.widths = tuple(widths)

    @classmethod
    def sized_for(cls, weights: Mapping[str, Sized]) -> Self:
        """An untrained one, as wide and deep as the network that these weights are of."""
        key = "stages.{}.blocks.{}.gamma".format
        return cls(
            widths=[len(weights[key(stage, 0)]) for stage in range(4)],
            depths=[next(n for n in count() if key(stage, n) not in weights) for stage in range(4)],
        )

    @classmethod
    def from_published(cls, weights: Mapping[str, Array]) -> Self:
        """With timm's weights, less their head. Those of a 1x1 convolution fit a linear layer."""
        network = cls.sized_for(weights)
        own = network.state_dict()
        network.load_state_dict({n: torch.tensor(weights[n]).reshape(own[n].shape) for n in own})
        return network

    def forward(self, image: Tensor) -> list[Tensor]:
        maps = [self.stem(image)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]
