"""The small CNN that Dong and Gao 2025 self-train on maps of EEG features."""

import math

from torch import Tensor, nn

from soundmind.nets.network import Network

_FILTERS, _KERNEL, POOL = 32, 5, 2


class MapCnn(Network):
    """32 filters of 5x5, ReLU, 2x2 max pooling and a dense layer.

    It takes rows that are maps of (planes, lines, columns) laid out flat. The convolution is
    padded and the pooling keeps a last odd line, so one line is enough.
    """

    def __init__(self, shape: tuple[int, int, int], classes: int, centre: Tensor) -> None:
        super().__init__()
        planes, lines, columns = self.shape = shape
        self.centre = nn.Buffer(centre)
        self.convolution = nn.Conv2d(planes, _FILTERS, _KERNEL, padding=_KERNEL // 2)
        self.pool = nn.MaxPool2d(POOL, ceil_mode=True)
        width = _FILTERS * math.ceil(lines / POOL) * math.ceil(columns / POOL)
        self.head = nn.Linear(width, classes)

    def embed(self, *inputs: Tensor) -> Tensor:
        maps = (inputs[0] - self.centre).unflatten(1, self.shape)
        return self.pool(self.convolution(maps).relu()).flatten(1)
