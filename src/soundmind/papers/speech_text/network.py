"""The network of Wei and Sun (2025): MFCCs through ODConv and CBAM, text through Text-CNN."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from soundmind.features.mel import cosine_basis
from soundmind.nets.blocks import full_precision
from soundmind.nets.network import Network
from soundmind.papers.speech_text.attention import CBAM, ODConv
from soundmind.recording import Array

_WIDTHS = (16, 32, 64, 64)
_MOST_MASKED = 0.15
_LEAST_VARIANCE = 1e-4
# A joint network must have seen clips that come with no text.
_TEXT_WITHHELD = 0.1
_TOKEN_DROPOUT, _VECTOR_DROPOUT = 0.1, 0.1
_CROP, _TEMPO = 0.8, 0.1
_WARP, _SHIFT = 0.08, 0.02


class TokenVectors(nn.Module):
    """(batch, tokens) hashes to (batch, tokens, width). Padding and unknown tokens give zeros.

    `numbers` is the vocabulary, in rising order, and `vectors` has a row for each. With
    `augment`, training drops some tokens and some of their vectors' entries.
    """

    numbers: Tensor
    vectors: Tensor

    def __init__(self, numbers: Array, vectors: Array, *, frozen: bool, augment: bool) -> None:
        super().__init__()
        self.augment = augment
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
        varies = self.training and self.augment
        if varies:
            known &= torch.rand(tokens.shape, device=tokens.device) > _TOKEN_DROPOUT
        vectors = nn.functional.embedding(rows, self.vectors) * known[..., None]
        return nn.functional.dropout(vectors, _VECTOR_DROPOUT, varies)


class TextCNN(nn.Module):
    """(batch, tokens) hashes to the highest response of each filter, as (batch, `width`)."""

    def __init__(self, vectors: TokenVectors, *, spans: Sequence[int], filters: int) -> None:
        super().__init__()
        self.vectors = vectors
        depth = vectors.vectors.shape[1]
        self.convolutions = nn.ModuleList(
            nn.Conv1d(depth, filters, span, padding=span // 2) for span in spans
        )
        self.width = len(spans) * filters

    def forward(self, tokens: Tensor) -> Tensor:
        sequence = self.vectors(tokens).mT
        peaks = [convolve(sequence).max(dim=2).values for convolve in self.convolutions]
        return torch.cat(peaks, dim=1).relu()


def _normed(convolution: nn.Module, width: int) -> list[nn.Module]:
    return [convolution, nn.BatchNorm2d(width), nn.ReLU()]


class SoundBranch(nn.Module):
    """Log-mel (batch, bands, frames) to (batch, `width`), by way of its MFCCs.

    The convolutions see them as they are, or as the smooth spectrum that they describe. `cbam`
    says how its spatial gate joins its two maps, or is None to leave it out.
    """

    basis: Tensor

    def __init__(
        self,
        bands: int,
        *,
        coefficients: int,
        view: Literal["cepstrum", "spectrum"],
        odconv: bool,
        cbam: Literal["stacked", "added"] | None,
        masks: bool,
    ) -> None:
        super().__init__()
        basis = torch.tensor(cosine_basis(bands, coefficients))
        self.register_buffer("basis", basis if view == "cepstrum" else basis.T @ basis)
        self.masks, rows, last = masks, len(self.basis), _WIDTHS[-1]
        self.scale = nn.BatchNorm1d(rows, affine=False)
        layers = []
        for inputs, outputs in pairwise((1, *_WIDTHS)):
            size = 5 if inputs == 1 else 3
            layers += _normed(nn.Conv2d(inputs, outputs, size, 2, size // 2, bias=False), outputs)
            rows = (rows + 1) // 2
        top = ODConv(last, last) if odconv else nn.Conv2d(last, last, 3, padding=1, bias=False)
        layers += _normed(top, last)
        if cbam:
            layers.append(CBAM(last, add_maps=cbam == "added"))
        self.layers = nn.Sequential(*layers)
        self.width = 2 * last * rows
        self.norm = nn.BatchNorm1d(self.width)

    def forward(self, mels: Tensor) -> Tensor:
        with full_precision(mels):
            picture = self.scale(self.basis @ (mels - mels.mean(dim=(1, 2), keepdim=True)))
        if self.training and self.masks:
            picture = picture * _all_but_a_stripe(picture, 1) * _all_but_a_stripe(picture, 2)
        tracks = self.layers(picture[:, None]).float().flatten(1, 2)
        deviation = (tracks.var(dim=2, correction=0) + _LEAST_VARIANCE).sqrt()
        return self.norm(torch.cat([tracks.mean(dim=2), deviation], dim=1))


def _all_but_a_stripe(picture: Tensor, axis: int) -> Tensor:
    places = torch.linspace(0, 1, picture.shape[axis], device=picture.device)
    middle, breadth = torch.rand(2, len(picture), 1, device=picture.device)
    return ((places - middle).abs() > breadth * _MOST_MASKED / 2).unsqueeze(3 - axis)


class SpeechTextNetwork(Network):
    """Its branches joined, and one dense layer. It takes an input for each, the sound's first."""

    suits_bfloat16: ClassVar[bool] = True
    suits_channels_last: ClassVar[bool] = True

    def __init__(
        self,
        sound: SoundBranch | None,
        texts: Sequence[TextCNN],
        classes: int,
        *,
        dropout: float,
        augment: bool,
    ) -> None:
        super().__init__()
        self.sound, self.texts = sound, nn.ModuleList(texts)
        width = (sound.width if sound else 0) + sum(text.width for text in texts)
        self.augment = augment
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, classes))

    def embed(self, *inputs: Tensor) -> Tensor:
        parts, tokens = ([self.sound(inputs[0])], inputs[1:]) if self.sound else ([], inputs)
        if self.training and self.augment and self.sound and tokens:
            shown = torch.rand(len(inputs[0]), 1, device=inputs[0].device) > _TEXT_WITHHELD
            tokens = tuple(each * shown for each in tokens)
        parts += [text(each) for text, each in zip(self.texts, tokens, strict=True)]
        return torch.cat(parts, dim=1)

    def anneal(self, progress: float) -> None:
        for module in self.modules():
            if isinstance(module, ODConv):
                module.anneal(progress)


def vary_voice(mels: Tensor) -> Tensor:
    """A part of each (bands, frames), a little faster or slower, and higher or lower.

    Nothing is interpolated linearly. That blurs, and the network then fails on sharp input.
    """
    count, bands, frames = mels.shape
    start, *signed = torch.rand(4, count, 1, device=mels.device)
    tempo, warp, shift = (2 * each - 1 for each in signed)

    span = _CROP * (1 + _TEMPO * tempo)
    steps = torch.linspace(0, 1, math.ceil(_CROP * frames), device=mels.device)
    times = ((start * (1 - span) + span * steps) * (frames - 1)).round().long()
    part = mels.gather(2, times[:, None].expand(-1, bands, -1))

    # The spectrum is a series of cosines, which has a value between the bands too.
    numbers = torch.arange(bands, device=mels.device)
    places = (numbers * (1 + _WARP * warp) + _SHIFT * bands * shift).clamp(0, bands - 1)
    waves = torch.cos(math.pi / bands * (places[..., None] + 0.5) * numbers)
    basis = mels.new_tensor(cosine_basis(bands, bands))
    return waves * (torch.where(numbers > 0, 2, 1) / bands).sqrt() @ basis @ part
