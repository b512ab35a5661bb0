"""ECAPA-TDNN (Desplanques, Thienpondt, Demuynck 2020), at its 512 channels."""

import torch
from torch import Tensor, nn

from soundmind.nets.sound import blocks
from soundmind.nets.sound.blocks import Size, time_delay
from soundmind.nets.sound.network import Body

_SPLITS = 8


class _Block(nn.Module):
    """Res2Net: each split of the channels also takes the result of the one before it."""

    def __init__(self, channels: int, hidden: int, dilation: int) -> None:
        super().__init__()
        split = channels // _SPLITS
        self.before = time_delay(channels, channels)
        self.chain = nn.ModuleList(
            time_delay(split, split, 3, dilation) for _ in range(_SPLITS - 1)
        )
        self.after = nn.Sequential(
            time_delay(channels, channels), blocks.SqueezeExcite(channels, hidden)
        )

    def forward(self, frames: Tensor) -> Tensor:
        first, second, *others = self.before(frames).chunk(_SPLITS, dim=1)
        results = [first, self.chain[0](second)]
        for layer, split in zip(self.chain[1:], others, strict=True):
            results.append(layer(split + results[-1]))
        return frames + self.after(torch.cat(results, dim=1))


class EcapaTdnn(Body):
    def __init__(self, rows: int, size: Size) -> None:
        super().__init__()
        channels, hidden, self.width = map(size.channels, (512, 128, 192))
        (depth,) = size.blocks(3)
        self.stem = time_delay(rows, channels, 5)
        self.blocks = nn.ModuleList(_Block(channels, hidden, 2 + index) for index in range(depth))
        self.joined = nn.Sequential(
            time_delay(depth * channels, 3 * channels),
            blocks.AttentiveStatistics(3 * channels, hidden, context=True),
            blocks.projection(6 * channels, self.width),
        )

    def forward(self, pictures: Tensor) -> Tensor:
        results = [self.stem(pictures)]
        for block in self.blocks:
            results.append(block(torch.stack(results).sum(dim=0)))
        return self.joined(torch.cat(results[1:], dim=1))
