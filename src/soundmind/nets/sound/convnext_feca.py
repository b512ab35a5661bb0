"""The bodies of `convnext-feca` (Zhu 2025): ConvNeXt, or the residual blocks that it describes."""

from collections.abc import Callable
from typing import Any, TypeAlias

from torch import Tensor, nn

from soundmind.nets.pretrained.convnext import ConvNeXt
from soundmind.nets.sound.blocks import basic_block, convolution, residual_stages
from soundmind.nets.sound.network import Body

Attention: TypeAlias = Callable[[int, int], nn.Module]
"""Makes a block's attention from its channels and from how much to shrink its map for it."""

# Attention looks at a 16th of the picture's height and width, or less.
_CONVNEXT_SHRINKS, _RESIDUAL_SHRINKS = (4, 2, 1, 1), (8, 4, 2, 1)
_RESIDUAL_DEPTHS = (2, 2, 2, 2)


def _pooled(maps: Tensor) -> Tensor:
    means = maps.float().mean(dim=(2, 3))
    return nn.functional.layer_norm(means, means.shape[1:])


class ConvNeXtBody(Body):
    """A frozen stage gets no attention, which would stay the identity."""

    def __init__(
        self, network: ConvNeXt, attention: Attention, *, pretrained: bool, frozen_stages: int
    ) -> None:
        super().__init__()
        self.network = network
        self.pretrained = list(network.parameters()) if pretrained else []
        frozen_stages *= pretrained
        network.stem.requires_grad_(not frozen_stages)
        stages: list[Any] = list(network.stages)
        for number, stage in enumerate(stages):
            stage.requires_grad_(number >= frozen_stages)
            for block in stage.blocks if number >= frozen_stages else ():
                block.attention = attention(network.widths[number], _CONVNEXT_SHRINKS[number])
        self.width = network.widths[-1]

    def forward(self, pictures: Tensor) -> Tensor:
        return _pooled(self.network(pictures[:, None].expand(-1, 3, -1, -1))[-1])


class ResidualBody(Body):
    def __init__(self, width: int, attention: Attention) -> None:
        super().__init__()

        def block(inputs: int, outputs: int, stride: int, stage: int) -> nn.Module:
            return basic_block(
                inputs, outputs, stride, attention(outputs, _RESIDUAL_SHRINKS[stage])
            )

        widths = [width << stage for stage in range(4)]
        stages = residual_stages(block, width, widths, _RESIDUAL_DEPTHS)
        self.layers = nn.Sequential(convolution(1, width, 3, stride=2), *stages)
        self.width = widths[-1]

    def forward(self, pictures: Tensor) -> Tensor:
        return _pooled(self.layers(pictures[:, None]))
