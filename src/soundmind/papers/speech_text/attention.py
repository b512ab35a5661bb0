"""The sound branch's attention: ODConv (Li, Zhou and Yao 2022) and CBAM (Woo et al. 2018)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

_FIRST_TEMPERATURE = 30.0
_COOLING_SHARE = 0.2
_REDUCTION, _NARROWEST_ODCONV, _NARROWEST_CBAM = 16, 16, 8
_SPATIAL_SIZE = 7


class Attentions(NamedTuple):
    """Each is (batch, the size of its dimension)."""

    position: Tensor
    input: Tensor
    output: Tensor
    kernel: Tensor


class ODConv(nn.Module):
    """A convolution whose kernel each sample mixes for itself, from several. It keeps the size.

    The kernel is the sum over k of kernel[k] * output[o] * position[p] * input[i] *
    weight[k, o, p * inputs + i]. `kernel` is a softmax and the other three are sigmoids.
    """

    temperature: Tensor

    def __init__(
        self, inputs: int, outputs: int, size: tuple[int, int] = (3, 3), *, kernels: int = 4
    ) -> None:
        super().__init__()
        self.size = size
        self._sizes = [size[0] * size[1], inputs, outputs, kernels]
        hidden = max(inputs // _REDUCTION, _NARROWEST_ODCONV)
        self.attend = nn.Sequential(
            nn.Linear(inputs, hidden, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            nn.Linear(hidden, sum(self._sizes)),
        )
        spread = (2 / (inputs * size[0] * size[1])) ** 0.5
        self.weight = nn.Parameter(
            spread * torch.randn(kernels, outputs, size[0] * size[1] * inputs)
        )
        self.register_buffer("temperature", torch.tensor(_FIRST_TEMPERATURE))

    def anneal(self, progress: float) -> None:
        """Nearly even attention at first lets every kernel learn. It ends at a temperature of 1."""
        left = max(1 - progress / _COOLING_SHARE, 0)
        self.temperature.fill_(1 + (_FIRST_TEMPERATURE - 1) * left)

    def attentions(self, maps: Tensor) -> Attentions:
        logits = self.attend(maps.mean(dim=(2, 3))) / self.temperature
        *gates, kernel = logits.split(self._sizes, dim=1)
        position, inputs, outputs = (gate.sigmoid() for gate in gates)
        return Attentions(position, inputs, outputs, kernel.softmax(dim=1))

    def forward(self, maps: Tensor) -> Tensor:
        """(batch, inputs, height, width) to (batch, outputs, height, width)."""
        attention = self.attentions(maps)
        mixed = (attention.kernel @ self.weight.flatten(1)).unflatten(1, (self._sizes[2], -1))
        scale = (attention.position[:, :, None] * attention.input[:, None]).flatten(1)
        # The usual convolution with a group for each sample does not export to ONNX.
        result = self._patches(maps) @ (mixed * scale[:, None]).mT * attention.output[:, None]
        return result.unflatten(1, maps.shape[2:]).permute(0, 3, 1, 2)

    def _patches(self, maps: Tensor) -> Tensor:
        """(batch, places, positions * inputs). With channels last it is quicker than `unfold`."""
        (rows, columns), (height, width) = self.size, maps.shape[2:]
        margins = (0, 0, columns // 2, columns // 2, rows // 2, rows // 2)
        padded = nn.functional.pad(maps.permute(0, 2, 3, 1), margins)
        across = torch.cat([padded[:, :, left : left + width] for left in range(columns)], dim=3)
        return torch.cat([across[:, top : top + height] for top in range(rows)], dim=3).flatten(
            1, 2
        )


class CBAM(nn.Module):
    """Gates (batch, channels, height, width) by channel, and then by place.

    The spatial gate sees the mean and the maximum over the channels as two maps, or with
    `add_maps` as their sum, which is what Wei and Sun (2025) describe.
    """

    def __init__(self, channels: int, *, add_maps: bool = False) -> None:
        super().__init__()
        self.add_maps = add_maps
        hidden = max(channels // _REDUCTION, _NARROWEST_CBAM)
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
