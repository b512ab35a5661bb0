"""A ResNet of bottlenecks with squeeze-and-excitation, as speaker recognition uses it."""

from torch import Tensor, nn

from soundmind.nets.sound import blocks
from soundmind.nets.sound.blocks import Size, convolution
from soundmind.nets.sound.network import Body


def _bottleneck(inputs: int, outputs: int, stride: int, stage: int) -> nn.Module:
    inner = outputs // 2
    branch = (
        convolution(inputs, inner, 1),
        convolution(inner, inner, 3, stride),
        convolution(inner, outputs, 1, relu=False),
        blocks.SqueezeExcite(outputs, outputs // 8),
    )
    return blocks.Residual(branch, inputs, outputs, stride)


class ResNetSe(Body):
    def __init__(self, rows: int, size: Size) -> None:
        super().__init__()
        stem, self.width = size.channels(32), size.channels(192)
        widths = [2 * stem << stage for stage in range(4)]
        stages = blocks.residual_stages(_bottleneck, stem, widths, size.blocks(3, 4, 6, 3))
        self.layers = nn.Sequential(convolution(1, stem, 3), *stages)
        features = widths[-1] * blocks.rows_left(rows)
        self.pooling = blocks.AttentiveStatistics(features, size.channels(128), context=False)
        self.dense = blocks.projection(2 * features, self.width)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.dense(self.pooling(self.layers(pictures[:, None]).flatten(1, 2)))
