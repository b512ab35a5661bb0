"""Frozen networks as sound embeddings: 16 kHz samples (1, samples) in, pooled states out."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn

from soundmind.features.mel import mel_filters
from soundmind.graphs import quantised
from soundmind.nets.export import to_onnx
from soundmind.nets.pretrained.convnext import ConvNeXt
from soundmind.nets.pretrained.weights import load_published
from soundmind.nets.pretrained.whisper import WhisperEncoder
from soundmind.nets.spectrogram import LogMel, Power, full_scale, to_bels

RATE = 16_000
_HOP = 160
_WHISPER = "model.encoder."


class SoundEmbedding(nn.Module):
    outputs: ClassVar[tuple[str, ...]]
    prefixes: ClassVar[tuple[str, ...]] = ()
    """How the names of the weights that it needs start, unless it needs most of them."""

    def export(self) -> bytes:
        example = {"samples": torch.zeros(1, 40_000)}
        return quantised(to_onnx(self, example, self.outputs, free_axis=1))


def _whisper_prefixes(depth: int) -> tuple[str, ...]:
    parts = ("conv", "embed_positions", *(f"layers.{number}." for number in range(depth)))
    return tuple(_WHISPER + part for part in parts)


class WhisperEmbedding(SoundEmbedding):
    """Each hidden unit's mean in layers 4, 5 and 6, and the moments of layers 1-3 and 4-6.

    The moments are the mean and deviation over time. Later layers turn towards words.
    """

    outputs: ClassVar[tuple[str, ...]] = (
        *(f"whisper_neurons_{number}" for number in (4, 5, 6)),
        *("whisper_early", "whisper_middle"),
    )
    depth = 6
    prefixes = _whisper_prefixes(depth)

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        weights = {name.removeprefix(_WHISPER): tensor for name, tensor in weights.items()}
        width, bands, _ = weights["conv1.weight"].shape
        self.log_mel = LogMel(RATE, frame=400, hop=_HOP, bands=bands)
        depth = sum(name.endswith(".fc1.weight") for name in weights)
        self.encoder = WhisperEncoder(bands=bands, width=width, depth=depth)
        load_published(self.encoder, weights)
        self.encoder.convolve_by_products()

    def forward(self, samples: Tensor) -> list[Tensor]:
        bels = self.log_mel(full_scale(samples))
        layers = self.encoder(bels)
        # The last layer of a shallower Whisper stands in for those that it lacks.
        layers += layers[-1:] * (self.depth - len(layers))
        shares = _shares(_audible(bels)[..., ::2])
        neurons = [(shares @ layer.neurons)[:, 0] for layer in layers[3:6]]
        moments = [_moments(layer.states, shares) for layer in layers]
        return neurons + [torch.cat(moments[n : n + 3], dim=1) for n in range(0, self.depth, 3)]


class DeepWhisperEmbedding(WhisperEmbedding):
    """Adds the moments of layers 7-9."""

    outputs = (*WhisperEmbedding.outputs, "whisper_late")
    depth = 9
    prefixes = _whisper_prefixes(depth)


class ConvNeXtEmbedding(SoundEmbedding):
    """An image network on a log-mel picture: the mean of each hidden unit of its third stage.

    The units answer to textures. They are many more than the stage's outputs, which are sums of
    them, and the fourth stage looks for objects in photographs.
    """

    outputs = ("convnext",)
    blocks = 6
    """How many are pooled, counted from the stage's end."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.power = Power(frame=1024, hop=_HOP)
        self.filters = nn.Buffer(torch.tensor(mel_filters(RATE, self.power.frame, 192)))
        self.network = ConvNeXt.sized_for(weights)
        load_published(self.network, weights)

    def forward(self, samples: Tensor) -> list[Tensor]:
        bels = to_bels(self.filters @ self.power(full_scale(samples)).mT)
        # The 8 bels of range become -2 to 2, like standardised pixels. Low notes lie lowest.
        picture = ((bels - bels.amax(dim=(1, 2), keepdim=True) + 4) / 2).flip(1)
        blocks = self.network.third_stage_neurons(picture[:, None].expand(-1, 3, -1, -1))
        shares = _shares(nn.functional.avg_pool1d(_audible(bels), 16))
        means = [(shares @ neurons).mean(dim=1) for neurons in blocks[-self.blocks :]]
        return [torch.cat(means, dim=2)[:, 0]]


class SecondConvNeXtEmbedding(ConvNeXtEmbedding):
    """For a wider network, of which fewer blocks give as many columns."""

    outputs = ("second_convnext",)
    blocks = 3


def _audible(bels: Tensor) -> Tensor:
    """(1, 1, frames): 0 for silence and for mere background, and 1 for the sound itself.

    It fades out from 40 to 50 dB below the loudest frame, and from 12 to 4 dB above the quietest
    0.15 s. A steady sound is its own background, so the loudest 8 dB always count.
    """
    peaks = bels.amax(dim=1, keepdim=True)
    above_silence = (peaks - peaks.amax(dim=2, keepdim=True) + 5).clamp(0, 1)
    level = (10**bels).sum(dim=1, keepdim=True).log10()
    floor = nn.functional.avg_pool1d(level, 15, stride=1).amin(dim=2, keepdim=True)
    level = nn.functional.max_pool1d(level, 5, stride=1, padding=2)
    least = torch.minimum(floor + 0.4, level.amax(dim=2, keepdim=True) - 0.8)
    return above_silence * ((level - least) / 0.8).clamp(0, 1)


def _shares(audible: Tensor) -> Tensor:
    """Weights over time under which padding does not dilute a short sound."""
    # Striding may have skipped every audible frame.
    weights = audible.clamp(min=1e-6)
    return weights / weights.sum(dim=2, keepdim=True)


def _moments(states: Tensor, shares: Tensor) -> Tensor:
    mean = shares @ states
    offsets = states - mean
    return torch.cat([mean, (shares @ (offsets * offsets)).sqrt()], dim=2)[:, 0]
