"""Spectrograms that export to ONNX, so that a saved graph takes plain samples."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from soundmind.features.mel import mel_filters
from soundmind.features.spectra import hann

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


def _centred(samples: Tensor, frame: int) -> Tensor:
    return nn.functional.pad(samples[:, None], (frame // 2, frame // 2), mode="reflect")


class LogMel(nn.Module):
    """(batch, samples) to (batch, bands, frames) in bels, for any length and any frame."""

    waves: Tensor
    filters: Tensor

    def __init__(self, rate: int, *, frame: int, hop: int, bands: int) -> None:
        super().__init__()
        self.hop = hop
        # onnxruntime runs the transform several times faster as a convolution than as an STFT.
        spectra = np.fft.rfft(np.diag(hann(frame))).T
        waves = np.concatenate([spectra.real, spectra.imag])[:, None]
        self.register_buffer("waves", torch.tensor(waves, dtype=torch.float32), persistent=False)
        filters = torch.tensor(mel_filters(rate, frame, bands))
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        padded = _centred(samples, self.waves.shape[-1])
        real, imaginary = nn.functional.conv1d(padded, self.waves, stride=self.hop).chunk(2, dim=1)
        return to_bels(self.filters @ (real * real + imaginary * imaginary))


class Power(nn.Module):
    """(batch, samples) to the power of centred Hann frames, as (batch, frames, frame // 2 + 1).

    The frame is a multiple of 32. Torch runs an FFT. The saved graph has one step of Cooley and
    Tukey as two matrix products, since `LogMel`'s convolution grows with the square of the frame.
    """

    taper: Tensor
    first: Tensor
    second: Tensor

    def __init__(self, *, frame: int, hop: int) -> None:
        super().__init__()
        self.frame, self.hop = frame, hop
        first = np.fft.fft(np.eye(_RADIX))
        # Bin `low + 32 * high` comes from row `low` of the first product.
        low, place, high = np.ogrid[:_RADIX, : frame // _RADIX, : frame // _RADIX // 2 + 1]
        second = np.exp(-2j * np.pi * place * (low + _RADIX * high) / frame)
        constants = {
            "taper": hann(frame),
            "first": np.stack([first.real, first.imag], axis=1).reshape(-1, _RADIX),
            "second": np.block([[second.real, second.imag], [-second.imag, second.real]]),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        padded = _centred(samples, self.frame)[:, 0]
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
