"""What the trainer asks of a network."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn


@dataclass(frozen=True)
class Shape:
    """What a network takes and gives: (windows, channels, samples) to (windows, classes)."""

    channels: int
    samples: int
    classes: int
    rate: float | None = None


class Network(nn.Module):
    """Inputs to an embedding, and `head` from there to logits.

    A subclass sets `head` and writes `embed`, whose arguments are the learner's inputs in order.
    Scaling belongs in `embed`, so that it is in the saved graph. What should happen in training
    alone, such as masking a spectrogram, goes under `if self.training`. Torch's global generator
    is seeded by the trainer.
    """

    head: nn.Module

    suits_bfloat16: ClassVar[bool] = False
    """Whether it trains faster under autocast, on hardware with native bfloat16. Parts that need
    the precision, such as a spectrogram, opt out with `blocks.full_precision`."""
    suits_channels_last: ClassVar[bool] = False
    """Whether its 2-D convolutions train faster in that layout."""

    def embed(self, *inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.head(self.embed(*inputs))

    def adapt(self, *inputs: Tensor) -> None:
        """Called once, before training, with a sample of the training windows."""

    def loss(self, inputs: Iterable[Tensor], labels: Tensor, smoothing: float) -> Tensor:
        """What training lowers. A network with a head on each branch adds theirs."""
        return nn.functional.cross_entropy(self(*inputs).float(), labels, label_smoothing=smoothing)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        """Those that learn at the lower rate."""
        return ()

    def anneal(self, progress: float) -> None:
        """Called before each epoch with the share of the epochs that are done.

        Keep what it changes in a buffer, so that it returns with the best epoch's weights.
        """


class PlainNetwork(Network):
    """Any module that returns logits. They serve as its embedding too."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.head = nn.Identity()

    def embed(self, *inputs: Tensor) -> Tensor:
        return self.module(*inputs)
