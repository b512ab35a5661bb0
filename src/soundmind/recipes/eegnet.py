"""`eegnet`: the field's baseline network."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from soundmind.learn.networks.training import BatchSize, Dropout, Epochs, LearningRate, Members
from soundmind.recipes.network import EegNetworkRecipe

if TYPE_CHECKING:
    from torch import nn

    from soundmind.nets.network import Shape


class EegNet(EegNetworkRecipe):
    """EEGNet, the usual small convolutional network for EEG."""

    name: ClassVar[str] = "eegnet"

    epochs: Epochs = 10
    batch_size: BatchSize = 64
    learning_rate: LearningRate = 1e-2
    members: Members = 5
    filters: PositiveInt = 8
    """Temporal filters."""
    depth: PositiveInt = 2
    """Spatial filters for each temporal one."""
    dropout: Dropout = 0.25
    """The share of each block's outputs that training drops."""

    def network(self, shape: "Shape") -> "nn.Module":
        from soundmind.nets.eegnet import EEGNet

        return EEGNet(
            shape,
            filters=self.filters,
            depth=self.depth,
            dropout=self.dropout,
            timed=bool(self.timed),
        )


RECIPES = (EegNet,)
