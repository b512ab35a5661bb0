"""What a sound network sees: a spectrogram, mel bands or MFCCs, one above the other.

It exports to ONNX, so that a saved graph takes plain samples.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from soundmind.features.mel import cosine_basis, mel_filters
from soundmind.features.spectra import fourier_factors, hann
from soundmind.nets.blocks import Standardise, full_precision

# Networks halve both axes up to five times, and need something left.
_SHORTEST_SIDE = 32
# A long frame's bins are averaged down to about so many, to keep the network quick.
_SPECTROGRAM_ROWS = 256
_RANGE_BELS = 8
_RADIX = 32


class SoundPicture(nn.Module):
    """(windows, 1, samples) to (windows, rows, frames), whatever the gain.

    Each feature is standardised by itself, over the window.
    """

    filters: Tensor
    basis: Tensor

    def __init__(
        self,
        features: Sequence[str],
        rate: float,
        *,
        frame: int,
        hop: int,
        bands: int,
        coefficients: int,
    ) -> None:
        super().__init__()
        self.features = tuple(features)
        self.power = Power(frame=frame, hop=hop)
        self.scale = Standardise()
        self.bins_per_row = max(frame // 2 // _SPECTROGRAM_ROWS, 1)
        matrices = {
            "filters": mel_filters(rate, frame, bands).T,
            "basis": cosine_basis(bands, coefficients),
        }
        for name, values in matrices.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        heights = {
            "spectrogram": frame // 2 // self.bins_per_row,
            "mel": bands,
            "mfcc": coefficients,
        }
        self.rows = max(sum(heights[name] for name in features), _SHORTEST_SIDE)

    def forward(self, windows: Tensor) -> Tensor:
        with full_precision(windows):
            power = self.power(_full_scale(windows[:, 0]))
            parts = [self._feature(name, power) for name in self.features]
            # Flipped, so that low frequencies are at the bottom of the picture.
            picture = torch.cat(
                [self.scale(part.flatten(1)[:, None]).reshape(part.shape) for part in parts], dim=1
            ).flip(1)
        rows, frames = (max(_SHORTEST_SIDE - side, 0) for side in picture.shape[1:])
        return nn.functional.pad(picture, (0, frames, 0, rows)) if rows or frames else picture

    def _feature(self, name: str, power: Tensor) -> Tensor:
        if name == "spectrogram":
            # Without the bin at 0 Hz, the rows halve evenly.
            bels = _to_bels(nn.functional.avg_pool1d(power[..., 1:], self.bins_per_row).mT)
        else:
            bels = _to_bels((power @ self.filters).mT)
        # Centred, so that the first coefficient's offset does not dwarf the others.
        bels = bels - bels.mean(dim=(1, 2), keepdim=True)
        return self.basis @ bels if name == "mfcc" else bels


def _full_scale(samples: Tensor) -> Tensor:
    """(batch, samples) about 0 with a peak of 1: a microphone's gain says nothing of the sound."""
    centred = samples - samples.mean(dim=1, keepdim=True)
    # Adding the 1e-9 would not do: the exporter drops a term so near zero.
    return centred / centred.abs().amax(dim=1, keepdim=True).clamp(min=1e-9)


def _to_bels(power: Tensor) -> Tensor:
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
