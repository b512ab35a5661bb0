"""Loading published weights into our modules."""

from collections.abc import Mapping

from torch import Tensor, nn


def load_published(module: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Take what the module has a place for. A 1x1 convolution's weights fit a linear layer."""
    own = module.state_dict()
    module.load_state_dict({name: weights[name].reshape(own[name].shape) for name in own})
