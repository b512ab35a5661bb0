"""What a sound network sees: a spectrogram, mel bands or MFCCs, one above the other."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from soundmind.features.mel import cosine_basis, mel_filters
from soundmind.nets.blocks import Standardise, full_precision
from soundmind.nets.spectrogram import Power, full_scale, to_bels

# Networks halve both axes up to five times, and need something left.
_SHORTEST_SIDE = 32
# A long frame's bins are averaged down to about so many, to keep the network quick.
_SPECTROGRAM_ROWS = 256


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
            power = self.power(full_scale(windows[:, 0]))
            parts = [self._feature(name, power) for name in self.features]
            # Low notes lie lowest, as the ground does in a photograph.
            picture = torch.cat(
                [self.scale(part.flatten(1)[:, None]).reshape(part.shape) for part in parts], dim=1
            ).flip(1)
        rows, frames = (max(_SHORTEST_SIDE - side, 0) for side in picture.shape[1:])
        return nn.functional.pad(picture, (0, frames, 0, rows)) if rows or frames else picture

    def _feature(self, name: str, power: Tensor) -> Tensor:
        if name == "spectrogram":
            # Without the bin at 0 Hz, the rows halve evenly.
            bels = to_bels(nn.functional.avg_pool1d(power[..., 1:], self.bins_per_row).mT)
        else:
            bels = to_bels((power @ self.filters).mT)
        # Centred, so that the first coefficient's offset does not dwarf the others.
        bels = bels - bels.mean(dim=(1, 2), keepdim=True)
        return self.basis @ bels if name == "mfcc" else bels
