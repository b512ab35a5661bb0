"""Spectrograms that export to ONNX, so that a saved graph takes plain samples."""

import math

import torch
from torch import Tensor, nn

from soundmind.features.spectra import fourier_factors, hann

_RANGE_BELS = 8
_RADIX = 32


def full_scale(samples: Tensor) -> Tensor:
    """(batch, samples) about 0 with a peak of 1: a microphone's gain says nothing of the sound."""
    centred = samples - samples.mean(dim=1, keepdim=True)
    # Adding the 1e-9 would not do: the exporter drops a term so near zero.
    return centred / centred.abs().amax(dim=1, keepdim=True).clamp(min=1e-9)


def to_bels(power: Tensor) -> Tensor:
    """The logarithm of (batch, rows, frames), floored 80 dB below each one's peak."""
    bels = power.clamp(min=1e-10).log10()
    return torch.maximum(bels, bels.amax(dim=(1, 2), keepdim=True) - _RANGE_BELS)


class Power(nn.Module):
    """(batch, samples) to the power of centred Hann frames, as (batch, frames, frame // 2 + 1).

    The frame is a multiple of 32. Torch runs an FFT. The saved graph has one step of Cooley and
    Tukey as two matrix products, since onnxruntime's own transform is several times slower.
    """

    taper: Tensor
    first: Tensor
    second: Tensor

    def __init__(self, *, frame: int, hop: int) -> None:
        super().__init__()
        self.frame, self.hop = frame, hop
        first, second = fourier_factors(frame, _RADIX)
        constants = {"taper": hann(frame), "first": first, "second": second}
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        padded = nn.functional.pad(samples[:, None], (self.frame // 2,) * 2, mode="reflect")[:, 0]
        if torch.compiler.is_exporting():
            return self.by_products(self.frames_by_blocks(padded) * self.taper)
        spectra = torch.fft.rfft(padded.unfold(1, self.frame, self.hop) * self.taper)
        return spectra.real.square() + spectra.imag.square()

    def frames_by_blocks(self, samples: Tensor) -> Tensor:
        """What `unfold` gives. Its graph would gather each sample by itself."""
        block = math.gcd(self.frame, self.hop)
        blocks = samples[:, : samples.shape[1] // block * block].unflatten(1, (-1, block))
        starts = torch.arange((samples.shape[1] - self.frame) // self.hop + 1) * (self.hop // block)
        return blocks[:, starts[:, None] + torch.arange(self.frame // block)].flatten(2)

    def by_products(self, frames: Tensor) -> Tensor:
        """From tapered (batch, frames, frame)."""
        count, rest = frames.shape[1], self.frame // _RADIX
        rows = (self.first @ frames.reshape(-1, _RADIX, rest)).reshape(-1, count, _RADIX, 2 * rest)
        parts = rows.transpose(1, 2) @ self.second
        real, imaginary = (parts * parts).chunk(2, dim=3)
        return (real + imaginary).permute(0, 2, 3, 1).flatten(2)[..., : self.frame // 2 + 1]
