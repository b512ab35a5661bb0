"""EEGNet (Lawhern et al. 2018).

docs/reference/recipes.md lists where it departs from the original.
"""

import math

from torch import Tensor, nn

from soundmind.nets.blocks import TemporalFilter, Whiten
from soundmind.nets.network import Network, Shape

_FIRST_POOL, _SECOND_POOL = 4, 8


class EEGNet(Network):
    """A small convolutional network for EEG, from (windows, channels, samples) to logits.

    It has temporal filters, each with its own spatial ones, and then a separable convolution.

    Parameters
    ----------
    shape : Shape
        The windows and the number of classes. Without a rate, 128 Hz is assumed.
    filters : int
        The number of temporal filters, each half a second long.
    depth : int
        The number of spatial filters for each temporal one.
    dropout : float
        The share of values that is dropped after each of the two blocks, in training.
    timed : bool
        Whether the windows are locked to an event. If so they keep their slow waves, and the head
        sees every stretch of 32 samples, as in the original. Otherwise it sees their mean.

    References
    ----------
    Lawhern et al. (2018). EEGNet: a compact convolutional neural network for EEG-based
    brain-computer interfaces.

    Examples
    --------
    >>> import torch
    >>> from soundmind.nets.eegnet import EEGNet
    >>> from soundmind.nets.network import Shape
    >>> network = EEGNet(Shape(channels=8, samples=256, classes=3, rate=128))
    >>> network(torch.randn(5, 8, 256)).shape
    torch.Size([5, 3])
    """

    def __init__(
        self,
        shape: Shape,
        *,
        filters: int = 8,
        depth: int = 2,
        dropout: float = 0.25,
        timed: bool = False,
    ) -> None:
        super().__init__()
        width = filters * depth
        # Half a second each, at the original's 128 Hz as at any other rate.
        taps = max(round((shape.rate or 128) / 2), _FIRST_POOL)
        self.timed = timed
        self.whiten = Whiten(shape.channels, over_frequencies=not timed)
        self.spatial = nn.Linear(shape.channels, width, bias=False)
        self.temporal = nn.Sequential(
            TemporalFilter(filters, taps, repeats=depth),
            nn.BatchNorm1d(width),
            nn.ELU(),
            _Pool(_FIRST_POOL),
            nn.Dropout(dropout),
        )
        self.separable = nn.Sequential(
            TemporalFilter(width, taps // _FIRST_POOL),
            nn.Conv1d(width, width, 1, bias=False),
            nn.BatchNorm1d(width),
            nn.ELU(),
            _Pool(_SECOND_POOL),
            nn.Dropout(dropout),
        )
        stretches = math.ceil(shape.samples / (_FIRST_POOL * _SECOND_POOL))
        self.head = nn.Linear(width * (stretches if timed else 1), shape.classes)

    def adapt(self, *inputs: Tensor) -> None:
        self.whiten.adapt(*inputs)

    def embed(self, *inputs: Tensor) -> Tensor:
        (windows,) = inputs
        # Mixing and filtering commute, and after the mix there are far fewer signals to filter.
        mixed = self.spatial.weight.expand(windows.shape[0], -1, -1) @ self.whiten(windows)
        maps = self.separable(self.temporal(mixed))
        return maps.flatten(1) if self.timed else maps.mean(dim=-1)


class _Pool(nn.Module):
    """Average pooling over time, as a product: several times faster than torch's on a CPU."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, maps: Tensor) -> Tensor:
        if lacking := -maps.shape[-1] % self.size:
            maps = nn.functional.pad(maps, (0, lacking))
        return maps.unflatten(-1, (-1, self.size)) @ maps.new_full((self.size,), 1 / self.size)
