"""CNN10 of the PANNs (Kong et al. 2020), without their AudioSet weights."""

from torch import Tensor, nn

from soundmind.nets.sound.blocks import Size, convolution
from soundmind.nets.sound.network import Body


class Cnn10(Body):
    def __init__(self, rows: int, size: Size) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(rows)
        self.layers, inputs = nn.Sequential(), 1
        for width, depth in zip((64, 128, 256, 512), size.blocks(2, 2, 2, 2), strict=True):
            for _ in range(depth):
                self.layers.append(convolution(inputs, inputs := size.channels(width), 3))
            self.layers.extend([nn.AvgPool2d(2), nn.Dropout(0.2)])
        self.width = inputs
        self.dense = nn.Sequential(nn.Dropout(0.5), nn.Linear(inputs, inputs), nn.ReLU())

    def forward(self, pictures: Tensor) -> Tensor:
        frames = self.layers(self.norm(pictures)[:, None]).mean(dim=2)
        return self.dense(frames.amax(dim=2) + frames.mean(dim=2))
