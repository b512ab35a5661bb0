"""FECA and the bodies that carry it (Zhu 2025): ConvNeXt, or the paper's residual blocks."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, layer_norm, pad

from soundmind.nets.blocks import full_precision
from soundmind.nets.sound.blocks import basic_block, convolution, residual_stages
from soundmind.nets.sound.network import Body
from soundmind.papers.convnext_feca.convnext import ConvNeXt

Attention: TypeAlias = Callable[[int, int], nn.Module]
"""Makes a block's attention from its channels and from how much to shrink its map for it."""

# Attention looks at a 16th of the picture's height and width, or less.
_CONVNEXT_SHRINKS, _RESIDUAL_SHRINKS = (4, 2, 1, 1), (8, 4, 2, 1)
_RESIDUAL_DEPTHS = (2, 2, 2, 2)
# Keeps the phase of an empty bin, which is only rounding, from counting.
_LEAST_POWER = 1e-4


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


class Feca(nn.Module):
    """Weights the channels of a (batch, channels, height, width) map. It starts as the identity.

    The weights come from the map shrunk `shrink` times, since its transform would otherwise cost
    more than the block that it is in.
    """

    def __init__(
        self, channels: int, *, scales: Sequence[int], phase: bool, shrink: int = 1
    ) -> None:
        super().__init__()
        self.phase, self.shrink, self.reach = phase, shrink, max(scales) // 2
        self.kernels = nn.ParameterList(torch.zeros(channels, 1, size, size) for size in scales)
        # The odd number of neighbouring channels that ECA (Wang et al. 2020) takes.
        neighbours = int(math.log2(channels) + 1) // 2 | 1
        self.across_channels = nn.Conv1d(1, 1, neighbours, padding="same", bias=False)
        nn.init.zeros_(self.across_channels.weight)

    def forward(self, maps: Tensor) -> Tensor:
        small = avg_pool2d(maps, self.shrink) if self.shrink > 1 else maps
        with full_precision(maps):
            # The plain mean of the result would be its bin at zero frequency, and nothing else.
            summary = self._enhanced(small.float().permute(0, 2, 3, 1)).relu().mean(dim=(1, 2))
            logits = self.across_channels(layer_norm(summary, summary.shape[1:])[:, None])
        return maps * (2 * logits[:, 0, :, None, None].sigmoid()).to(maps.dtype)

    def _enhanced(self, maps: Tensor) -> Tensor:
        # The tensors of an export are stand-ins, which must not be kept.
        make = Fourier if torch.compiler.is_exporting() else _kept_fourier
        transform = make(maps.shape[1], maps.shape[2], maps.device)
        real, imaginary = transform.forward(maps)
        magnitude = (real * real + imaginary * imaginary + _LEAST_POWER).sqrt()
        # The sum of convolutions is one convolution, with the sum of their kernels.
        kernel = torch.stack([pad(k, [self.reach - k.shape[-1] // 2] * 4) for k in self.kernels])
        change = conv2d(
            magnitude.permute(0, 3, 1, 2), kernel.sum(0), padding=self.reach, groups=maps.shape[-1]
        )
        enhanced = magnitude + change.permute(0, 2, 3, 1)
        if not self.phase:
            return transform.inverse(enhanced, torch.zeros_like(enhanced))
        gain = enhanced / magnitude
        return transform.inverse(real * gain, imaginary * gain)


class Fourier:
    """The orthonormal real transform of (batch, height, width, channels), and its inverse.

    Rows run from negative to positive frequencies. It is written as matrix products, which on
    such small maps onnxruntime runs far faster than its FFT.
    """

    def __init__(self, height: int, width: int, device: torch.device) -> None:
        down = np.fft.fftshift(np.fft.fft(np.eye(height), norm="ortho"), axes=0)
        along = np.fft.rfft(np.eye(width), axis=0, norm="ortho")
        unit = np.eye(len(along))
        back = [np.fft.irfft(part, width, axis=0, norm="ortho") for part in (unit, 1j * unit)]
        self._down, self._along, self._back = (
            [torch.tensor(part, dtype=torch.float32, device=device) for part in pair]
            for pair in ((down.real, down.imag), (along.real, along.imag), back)
        )

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        cosines, sines = self._down
        return _down_the_rows(cosines, sines, self._along[0] @ maps, self._along[1] @ maps)

    def inverse(self, real: Tensor, imaginary: Tensor) -> Tensor:
        real, imaginary = _down_the_rows(self._down[0].T, -self._down[1].T, real, imaginary)
        return self._back[0] @ real + self._back[1] @ imaginary


_kept_fourier = lru_cache(maxsize=32)(Fourier)


def _down_the_rows(
    cosines: Tensor, sines: Tensor, real: Tensor, imaginary: Tensor
) -> tuple[Tensor, Tensor]:
    shape, real, imaginary = real.shape, real.flatten(2), imaginary.flatten(2)
    return (
        (cosines @ real - sines @ imaginary).reshape(shape),
        (sines @ real + cosines @ imaginary).reshape(shape),
    )
