"""Loading published weights into our modules."""

from collections.abc import Mapping

import torch
from torch import nn

from soundmind.recording import Array


def load_published(module: nn.Module, weights: Mapping[str, Array]) -> None:
    """Take what the module has a place for. A 1x1 convolution's weights fit a linear layer."""
    own = module.state_dict()
    module.load_state_dict(
        {name: torch.tensor(weights[name]).reshape(own[name].shape) for name in own}
    )
