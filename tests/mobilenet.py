"""MobileNetV3-Small (Howard et al. 2019), in torch with timm's names: the graph's reference."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

# Each block's kernel, stride, expanded width, squeezed width (0 for none) and output width.
_STAGES = (
    ((3, 2, 16, 8, 16),),
    ((3, 2, 72, 0, 24), (3, 1, 88, 0, 24)),
    ((5, 2, 96, 24, 40), (5, 1, 240, 64, 40), (5, 1, 240, 64, 40)),
    ((5, 1, 120, 32, 48), (5, 1, 144, 40, 48)),
    ((5, 2, 288, 72, 96), (5, 1, 576, 144, 96), (5, 1, 576, 144, 96)),
)
_STEM_WIDTH, _LAST_WIDTH = 16, 576
_RELU_STAGES = 2


def _convolution(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


def _depthwise(width: int, kernel: int, stride: int) -> nn.Conv2d:
    return nn.Conv2d(width, width, kernel, stride, kernel // 2, groups=width, bias=False)


class _SqueezeExcite(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce = nn.Conv2d(width, squeezed, 1)
        self.conv_expand = nn.Conv2d(squeezed, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        summary = self.conv_reduce(maps.mean(dim=(2, 3), keepdim=True)).relu()
        return maps * functional.hardsigmoid(self.conv_expand(summary))


class _Separable(nn.Module):
    """The first block, which does not expand."""

    def __init__(self, kernel: int, stride: int, width: int, squeezed: int, outputs: int) -> None:
        super().__init__()
        self.conv_dw, self.bn1 = _depthwise(width, kernel, stride), nn.BatchNorm2d(width)
        self.se = _SqueezeExcite(width, squeezed)
        self.conv_pw, self.bn2 = _convolution(width, outputs), nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return self.bn2(self.conv_pw(self.se(self.bn1(self.conv_dw(maps)).relu())))


class _InvertedResidual(nn.Module):
    def __init__(
        self, inputs: int, sizes: tuple[int, ...], activation: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        kernel, stride, width, squeezed, outputs = sizes
        self.activation, self.adds_input = activation, stride == 1 and inputs == outputs
        self.conv_pw, self.bn1 = _convolution(inputs, width), nn.BatchNorm2d(width)
        self.conv_dw, self.bn2 = _depthwise(width, kernel, stride), nn.BatchNorm2d(width)
        self.se = _SqueezeExcite(width, squeezed) if squeezed else nn.Identity()
        self.conv_pwl, self.bn3 = _convolution(width, outputs), nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        expanded = self.activation(self.bn1(self.conv_pw(maps)))
        filtered = self.activation(self.bn2(self.conv_dw(expanded)))
        projected = self.bn3(self.conv_pwl(self.se(filtered)))
        return maps + projected if self.adds_input else projected


class _Widening(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.conv, self.bn1 = _convolution(inputs, _LAST_WIDTH), nn.BatchNorm2d(_LAST_WIDTH)

    def forward(self, maps: Tensor) -> Tensor:
        return functional.hardswish(self.bn1(self.conv(maps)))


class MobileNetV3Small(nn.Module):
    """Standardised (pictures, 3, height, width) to the maps of its six stages. It has no head."""

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = _convolution(3, _STEM_WIDTH, 3, 2), nn.BatchNorm2d(_STEM_WIDTH)
        self.blocks = nn.ModuleList([nn.Sequential(_Separable(*_STAGES[0][0]))])
        width = _STEM_WIDTH
        for number, stage in enumerate(_STAGES[1:], start=1):
            activation = functional.relu if number < _RELU_STAGES else functional.hardswish
            blocks = nn.Sequential()
            for sizes in stage:
                blocks.append(_InvertedResidual(width, sizes, activation))
                width = sizes[-1]
            self.blocks.append(blocks)
        self.blocks.append(nn.Sequential(_Widening(width)))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        stages = [functional.hardswish(self.bn1(self.conv_stem(pictures)))]
        for blocks in self.blocks:
            stages.append(blocks(stages[-1]))
        return stages[1:]
