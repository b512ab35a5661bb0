"""Frequency-enhanced channel attention (Zhu 2025). docs/urban-sound.md has our reading of it."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, layer_norm, pad

from soundmind.nets.blocks import full_precision

# Keeps the phase of an empty bin, which is only rounding, from counting.
_LEAST_POWER = 1e-4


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
