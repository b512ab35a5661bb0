"""Varies a log-mel spectrogram as another speaker would."""

import math

import torch
from torch import Tensor

from soundmind.features.mel import cosine_basis

_CROP, _TEMPO = 0.8, 0.1
_WARP, _SHIFT = 0.08, 0.02


def vary_voice(mels: Tensor) -> Tensor:
    """A part of each (bands, frames), a little faster or slower, and higher or lower.

    Nothing is interpolated linearly. That blurs, and the network then fails on sharp input.
    """
    count, bands, frames = mels.shape
    start, *signed = torch.rand(4, count, 1, device=mels.device)
    tempo, warp, shift = (2 * each - 1 for each in signed)

    span = _CROP * (1 + _TEMPO * tempo)
    steps = torch.linspace(0, 1, math.ceil(_CROP * frames), device=mels.device)
    times = ((start * (1 - span) + span * steps) * (frames - 1)).round().long()
    part = mels.gather(2, times[:, None].expand(-1, bands, -1))

    # The spectrum is a series of cosines, which has a value between the bands too.
    numbers = torch.arange(bands, device=mels.device)
    places = (numbers * (1 + _WARP * warp) + _SHIFT * bands * shift).clamp(0, bands - 1)
    waves = torch.cos(math.pi / bands * (places[..., None] + 0.5) * numbers)
    basis = mels.new_tensor(cosine_basis(bands, bands))
    return waves * (torch.where(numbers > 0, 2, 1) / bands).sqrt() @ basis @ part
