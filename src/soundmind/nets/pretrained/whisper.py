"""Whisper's audio encoder (Radford et al. 2022), named so that it loads the published weights.

It runs on a clip's own length. The original pads every clip to 30 s, which costs ten times as
much on a 3 s clip and fills the pooled states with padding.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad, scaled_dot_product_attention

_HEAD_WIDTH = 64
_MOST_POSITIONS = 1500


class LayerOutput(NamedTuple):
    states: Tensor
    """(batch, frames / 2, width)."""
    neurons: Tensor
    """The hidden units of the layer's perceptron, which are four times as many."""


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.q_proj = nn.Linear(width, width)
        self.k_proj = nn.Linear(width, width, bias=False)
        self.v_proj = nn.Linear(width, width)
        self.out_proj = nn.Linear(width, width)

    def forward(self, states: Tensor) -> Tensor:
        query, key, value = (
            project(states).unflatten(-1, (-1, _HEAD_WIDTH)).transpose(1, 2)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        attended = scaled_dot_product_attention(query, key, value)
        return self.out_proj(attended.transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.self_attn_layer_norm = nn.LayerNorm(width)
        self.self_attn = _Attention(width)
        self.final_layer_norm = nn.LayerNorm(width)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, states: Tensor) -> LayerOutput:
        states = states + self.self_attn(self.self_attn_layer_norm(states))
        neurons = gelu(self.fc1(self.final_layer_norm(states)))
        return LayerOutput(states + self.fc2(neurons), neurons)


class _Product(nn.Module):
    """A convolution over three frames, as a linear layer on the three side by side."""

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        (self.stride,) = convolution.stride
        self.linear = nn.Linear(3 * convolution.in_channels, convolution.out_channels)
        self.linear.weight = nn.Parameter(convolution.weight.mT.flatten(1))
        assert convolution.bias is not None
        self.linear.bias = nn.Parameter(convolution.bias)

    def forward(self, frames: Tensor) -> Tensor:
        padded = pad(frames.mT, (0, 0, 1, 1))
        taps = [padded[:, tap : tap - 2 or None : self.stride] for tap in range(3)]
        return self.linear(torch.cat(taps, dim=2)).mT


class WhisperEncoder(nn.Module):
    """Log-mel (batch, bands, frames) in bels to what each layer makes of it."""

    def __init__(self, *, bands: int, width: int, depth: int) -> None:
        super().__init__()
        self.conv1: nn.Module = nn.Conv1d(bands, width, 3, padding=1)
        self.conv2: nn.Module = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(_MOST_POSITIONS, width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(depth))

    def convolve_by_products(self) -> None:
        """Call this once the weights are loaded. Only matrix products run faster in 8 bits."""
        for name, child in self.named_children():
            if isinstance(child, nn.Conv1d):
                setattr(self, name, _Product(child))

    def forward(self, bels: Tensor) -> list[LayerOutput]:
        states = gelu(self.conv2(gelu(self.conv1((bels + 4) / 4)))).mT
        states = states + self.embed_positions.weight[: states.shape[1]]
        outputs = []
        for layer in self.layers:
            outputs.append(layer(states))
            states = outputs[-1].states
        return outputs
