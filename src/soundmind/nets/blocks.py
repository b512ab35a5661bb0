"""Layers that several networks share."""

import torch
from torch import Tensor, nn

# Far below the square of any EEG in volts, and still a normal float32.
_LEAST_VARIANCE = 1e-30


def full_precision(like: Tensor) -> torch.autocast:
    """A context in which float32 stays float32, although the rest trains in bfloat16."""
    return torch.autocast(like.device.type, enabled=False)


class Standardise(nn.Module):
    """Z-scores each (channels, samples) window by itself, so that its unit does not matter.

    The channels share one deviation and keep their relative sizes, unless `each_channel`.
    """

    def __init__(self, *, each_channel: bool = False) -> None:
        super().__init__()
        self.each_channel = each_channel

    def forward(self, windows: Tensor) -> Tensor:
        centred = windows - windows.mean(dim=-1, keepdim=True)
        variance = (centred * centred).mean(dim=-1, keepdim=True)
        if not self.each_channel:
            variance = variance.mean(dim=-2, keepdim=True)
        return centred * variance.clamp(min=_LEAST_VARIANCE).rsqrt()
