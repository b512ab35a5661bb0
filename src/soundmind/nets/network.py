"""What the trainer asks of a network."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn


@dataclass(frozen=True)
class Shape:
    """What a network takes and gives: (windows, channels, samples) to (windows, classes).

    Parameters
    ----------
    channels : int
        The number of channels in a window.
    samples : int
        The length of a window in samples.
    classes : int
        The number of outputs.
    rate : float, optional
        The sampling rate in Hz, if it is known.

    Examples
    --------
    >>> from soundmind.nets.network import Shape
    >>> Shape(channels=19, samples=512, classes=2, rate=128).samples
    512
    """

    channels: int
    samples: int
    classes: int
    rate: float | None = None


class Network(nn.Module):
    """The base of a torch module that does its own scaling and gives an embedding.

    A subclass sets `head` and writes `embed`, whose arguments are the learner's inputs in order.
    Scaling belongs in `embed`, so that it is in the saved graph. What should happen in training
    alone, such as masking a spectrogram, goes under `if self.training`. Torch's global generator is
    seeded by the trainer.

    Attributes
    ----------
    head : torch.nn.Module
        Maps the (windows, features) embedding to (windows, classes) logits.

    Examples
    --------
    >>> import torch
    >>> from soundmind.nets.network import Network, Shape
    >>> class LogPower(Network):
    ...     def __init__(self, shape):
    ...         super().__init__()
    ...         self.head = torch.nn.Linear(shape.channels, shape.classes)
    ...
    ...     def embed(self, windows):
    ...         return windows.var(dim=-1).log()
    >>> LogPower(Shape(channels=8, samples=256, classes=2))(torch.randn(5, 8, 256)).shape
    torch.Size([5, 2])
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
