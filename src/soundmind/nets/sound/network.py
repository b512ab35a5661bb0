"""What all sound networks share: samples to a picture, a body of their own, and a linear head."""

import math
from collections.abc import Iterable, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from soundmind.nets.network import Network
from soundmind.nets.sound.augmentation import coloured_noise, interrupt
from soundmind.nets.sound.picture import SoundPicture


class Body(nn.Module):
    """(windows, rows, frames) to (windows, width)."""

    width: int
    pretrained: Sequence[nn.Parameter] = ()


class SoundNetwork(Network):
    suits_bfloat16: ClassVar[bool] = True
    suits_channels_last: ClassVar[bool] = True

    def __init__(
        self, picture: SoundPicture, body: Body, classes: int, *, dropout: float, decoys: float
    ) -> None:
        super().__init__()
        self.picture, self.body, self.classes = picture, body, classes
        self.decoys = decoys
        linear = nn.Linear(body.width, classes)
        # A random head's first gradients would spoil pretrained weights.
        nn.init.zeros_(linear.weight)
        self.head = nn.Sequential(nn.Dropout(dropout), linear)

    def embed(self, *inputs: Tensor) -> Tensor:
        return self.body(self.picture(*inputs))

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.body.pretrained

    def loss(self, inputs: Iterable[Tensor], labels: Tensor, smoothing: float) -> Tensor:
        (waves,) = inputs
        targets = nn.functional.one_hot(labels, self.classes).float()
        if decoys := math.ceil(self.decoys * len(waves)):
            # Outlier exposure (Hendrycks et al. 2019): mere noise is every class alike.
            waves = torch.cat([waves, interrupt(coloured_noise(waves[:decoys]), 0.5)])
            targets = nn.functional.pad(targets, (0, 0, 0, decoys), value=1 / self.classes)
        logits = self(waves).float()
        return nn.functional.cross_entropy(logits, targets, label_smoothing=smoothing)
