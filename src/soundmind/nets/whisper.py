"""Whisper's audio encoder (Radford et al. 2022), named so that it loads the published weights.

It runs on a clip's own length. The original pads every clip to 30 s, which costs ten times as
much on a 3 s clip and fills the pooled states with padding.
"""

from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

_HEAD_WIDTH = 64
_MOST_POSITIONS = 1500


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

    def forward(self, states: Tensor) -> Tensor:
        states = states + self.self_attn(self.self_attn_layer_norm(states))
        return states + self.fc2(gelu(self.fc1(self.final_layer_norm(states))))


class WhisperEncoder(nn.Module):
    """Log-mel (batch, bands, frames) in bels to the states before and after every layer.

    Each state is (batch, frames / 2, width).
    """

    def __init__(self, *, bands: int, width: int, depth: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(bands, width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(_MOST_POSITIONS, width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(depth))

    def forward(self, bels: Tensor) -> list[Tensor]:
        stem = gelu(self.conv2(gelu(self.conv1((bels + 4) / 4)))).transpose(1, 2)
        outputs = [stem]
        states = stem + self.embed_positions.weight[: stem.shape[1]]
        for layer in self.layers:
            states = layer(states)
            outputs.append(states)
        return outputs
