"""Frozen networks as sound embeddings: 16 kHz samples (1, samples) in, pooled states out."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from soundmind.nets.convnext import ConvNeXt
from soundmind.nets.spectrogram import LogMel
from soundmind.nets.weights import load_published
from soundmind.nets.whisper import WhisperEncoder

RATE = 16_000


def _full_scale(samples: Tensor) -> Tensor:
    """The gain of a microphone says nothing about what it heard."""
    centred = samples - samples.mean(dim=1, keepdim=True)
    # Adding the 1e-9 would not do: the exporter drops a term so near zero.
    return centred / centred.abs().amax(dim=1, keepdim=True).clamp(min=1e-9)


class WhisperEmbedding(nn.Module):
    """The mean and deviation over time of every layer, apart for the early and the late half."""

    outputs = ("whisper_early", "whisper_late")
    prefix = "model.encoder."

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        width, bands, _ = weights["conv1.weight"].shape
        self.log_mel = LogMel(RATE, frame=400, hop=160, bands=bands)
        depth = sum(name.endswith(".fc1.weight") for name in weights)
        self.encoder = WhisperEncoder(bands=bands, width=width, depth=depth)
        load_published(self.encoder, weights)

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        bels = self.log_mel(_full_scale(samples))
        # Frames fade out from 40 to 50 dB below the loudest, so that padding does not dilute.
        level = bels.amax(dim=1, keepdim=True)[..., ::2]
        weights = (level - level.amax(dim=2, keepdim=True) + 5).clamp(0, 1)
        weights = weights / weights.sum(dim=2, keepdim=True)
        pooled = []
        for states in self.encoder(bels):
            mean = weights @ states
            offsets = states - mean
            pooled.append(torch.cat([mean, (weights @ (offsets * offsets)).sqrt()], dim=2)[:, 0])
        half = len(pooled) // 2
        return torch.cat(pooled[:half], dim=1), torch.cat(pooled[half:], dim=1)


class ConvNeXtEmbedding(nn.Module):
    """An image network's stages on a log-mel picture: mean, deviation and peak over time."""

    outputs = ("convnext",)
    prefix = ""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.log_mel = LogMel(RATE, frame=1024, hop=160, bands=192)
        self.network = ConvNeXt.sized_for(weights)
        load_published(self.network, weights)

    def forward(self, samples: Tensor) -> Tensor:
        bels = self.log_mel(_full_scale(samples))
        # The 8 bels of range become -2 to 2, like standardised pixels. Low notes lie lowest.
        picture = ((bels - bels.amax(dim=(1, 2), keepdim=True) + 4) / 2).flip(1)
        pooled = []
        for stage in self.network(picture[:, None].expand(-1, 3, -1, -1)):
            mean = stage.mean(dim=3, keepdim=True)
            offsets = stage - mean
            deviation = (offsets * offsets).mean(dim=3).sqrt()
            pooled += [mean[..., 0], deviation, stage.amax(dim=3)]
        return torch.cat([statistic.mean(dim=2) for statistic in pooled], dim=1)
