"""Text-CNN (Kim 2014), on the hashes of tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from soundmind.recording import Array

_TOKEN_DROPOUT, _VECTOR_DROPOUT = 0.1, 0.1


class TokenVectors(nn.Module):
    """(batch, tokens) hashes to (batch, tokens, width). Padding and unknown tokens give zeros.

    `numbers` is the vocabulary, in rising order, and `vectors` has a row for each.
    """

    numbers: Tensor
    vectors: Tensor

    def __init__(self, numbers: Array, vectors: Array, *, frozen: bool) -> None:
        super().__init__()
        self.register_buffer("numbers", torch.from_numpy(numbers), persistent=False)
        if frozen:
            self.register_buffer("vectors", torch.from_numpy(vectors), persistent=False)
        else:
            self.vectors = nn.Parameter(torch.tensor(vectors))

    def forward(self, tokens: Tensor) -> Tensor:
        # A binary search, written out because ONNX has none.
        rows, size = torch.zeros_like(tokens), len(self.numbers)
        while size > 1:
            ahead = rows + size // 2
            rows, size = torch.where(self.numbers[ahead] <= tokens, ahead, rows), size - size // 2
        known = (self.numbers[rows] == tokens) & (tokens != 0)
        if self.training:
            known &= torch.rand(tokens.shape, device=tokens.device) > _TOKEN_DROPOUT
        return nn.functional.embedding(rows, self.vectors) * known[..., None]


class TextCNN(nn.Module):
    """(batch, tokens) hashes to the highest response of each filter, as (batch, `width`)."""

    def __init__(self, vectors: TokenVectors, *, spans: Sequence[int], filters: int) -> None:
        super().__init__()
        self.vectors = vectors
        self.dropout = nn.Dropout(_VECTOR_DROPOUT)
        depth = vectors.vectors.shape[1]
        self.convolutions = nn.ModuleList(
            nn.Conv1d(depth, filters, span, padding=span // 2) for span in spans
        )
        self.width = len(spans) * filters

    def forward(self, tokens: Tensor) -> Tensor:
        sequence = self.dropout(self.vectors(tokens)).mT
        peaks = [convolve(sequence).max(dim=2).values for convolve in self.convolutions]
        return torch.cat(peaks, dim=1).relu()
