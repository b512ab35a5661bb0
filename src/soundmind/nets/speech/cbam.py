"""The convolutional block attention module (Woo, Park, Lee, Kweon 2018)."""

import torch
from torch import Tensor, nn

_REDUCTION, _NARROWEST = 16, 8
_SPATIAL_SIZE = 7


class CBAM(nn.Module):
    """Gates (batch, channels, height, width) by channel, and then by place.

    The spatial gate sees the mean and the maximum over the channels as two maps, or with
    `add_maps` as their sum, which is what Wei and Sun (2025) describe.
    """

    def __init__(self, channels: int, *, add_maps: bool = False) -> None:
        super().__init__()
        self.add_maps = add_maps
        hidden = max(channels // _REDUCTION, _NARROWEST)
        self.by_channel = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels)
        )
        self.by_place = nn.Conv2d(1 if add_maps else 2, 1, _SPATIAL_SIZE, padding="same")

    def forward(self, maps: Tensor) -> Tensor:
        logits = self.by_channel(maps.mean(dim=(2, 3))) + self.by_channel(maps.amax(dim=(2, 3)))
        maps = maps * logits.sigmoid()[:, :, None, None]
        mean, peak = maps.mean(dim=1, keepdim=True), maps.amax(dim=1, keepdim=True)
        summary = mean + peak if self.add_maps else torch.cat([mean, peak], dim=1)
        return maps * self.by_place(summary).sigmoid()
