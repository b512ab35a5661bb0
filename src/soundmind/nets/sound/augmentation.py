"""Varying training sounds. Waves are (windows, 1, samples), and draws come from torch."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.fft import irfft, rfft

_LOUDNESS_STEP = 160
# An interruption spares this share of a window on either side of its moment.
_SPARED = 0.2


@dataclass(frozen=True)
class VarySound:
    """A crop and an interruption, with the speed, gain and noise of Zhu 2025."""

    length: int | None
    """The samples that a crop keeps. With None, every sound stays whole and in its place."""
    interrupted_share: float
    speeds: tuple[float, ...]
    gain_db: float
    snr_db: tuple[float, float]
    noisy_share: float
    backgrounds: Tensor | None = None
    """(noises, 1, samples) of unit power, which stand in for half of the plain noise."""

    def __call__(self, waves: Tensor) -> Tensor:
        length, cut = (self.length, crop) if self.length else (waves.shape[-1], _opening)
        varied = waves.new_empty(len(waves), 1, length)
        # Dealt out in turn, since picking rows by a draw would make a GPU wait for the host.
        for first, index in enumerate(torch.randperm(len(self.speeds)).tolist()[: len(waves)]):
            rows = slice(first, None, len(self.speeds))
            varied[rows] = resample(cut(waves[rows], round(length * self.speeds[index])), length)
        varied = interrupt(varied, self.interrupted_share)
        gains = _amplitude(_uniform(varied, -self.gain_db, self.gain_db))
        noise_levels = _rms(varied) / _amplitude(_uniform(varied, *self.snr_db))
        noise_levels *= _uniform(varied, 0, 1) < self.noisy_share
        return varied.addcmul(self._noise(varied), noise_levels).mul_(gains)

    def _noise(self, like: Tensor) -> Tensor:
        noise = coloured_noise(like)
        if self.backgrounds is None:
            return noise
        drawn = self.backgrounds[torch.randint(len(self.backgrounds), (len(like),))]
        shifted = drawn.roll(int(torch.randint(drawn.shape[-1], ())), dims=-1)[
            ..., : like.shape[-1]
        ]
        return torch.where(_uniform(like, 0, 1) < 0.5, shifted.to(like.device), noise)


def crop(waves: Tensor, length: int) -> Tensor:
    """`length` samples around a loud moment, so that no crop misses a brief sound.

    The wave is read as a loop.
    """
    moments, samples = _loud_moments(waves), waves.shape[-1]
    starts = (moments - torch.randint_like(moments, length - _LOUDNESS_STEP)) % samples
    places = starts + torch.arange(length, device=waves.device)
    return waves.repeat(1, 1, 2 + length // samples).gather(2, places)


def _opening(waves: Tensor, length: int) -> Tensor:
    return waves.repeat(1, 1, 1 + length // waves.shape[-1])[..., :length]


def interrupt(waves: Tensor, share: float) -> Tensor:
    """Let a share of the sounds start late or stop early, as they do in a long recording."""
    samples = waves.shape[-1]
    spared = torch.where(_uniform(waves, 0, 1) < share, _uniform(waves, _SPARED, 0.5), 1) * samples
    moments, places = _loud_moments(waves), torch.arange(samples, device=waves.device)
    return waves * ((places > moments - spared) & (places < moments + spared))


def resample(waves: Tensor, length: int) -> Tensor:
    """The same sound in `length` samples. Fewer play it faster and higher, with no aliasing."""
    if length == waves.shape[-1]:
        return waves
    return irfft(rfft(waves, norm="forward"), length, norm="forward")


def coloured_noise(like: Tensor) -> Tensor:
    """Steady noise of unit power, each window of a colour from white through pink to brown."""
    spectra = torch.view_as_complex(like.new_empty(len(like), 1, like.shape[-1] // 2, 2).normal_())
    # Level in the lowest 400th of the band, where inaudible rumble would take all the power.
    frequencies = torch.linspace(0, 400, spectra.shape[-1], device=like.device).clamp(min=1)
    noise = irfft(spectra * (frequencies.log() * _uniform(like, -1, 0)).exp(), like.shape[-1])
    return noise / _rms(noise)


def _loud_moments(waves: Tensor) -> Tensor:
    """One place in each wave, drawn by its loudness."""
    steps = waves[:, 0].unfold(1, _LOUDNESS_STEP, _LOUDNESS_STEP)
    loudness = (steps - steps.mean(dim=2, keepdim=True)).norm(dim=2)
    return torch.multinomial(loudness + 1e-12, 1)[:, None] * _LOUDNESS_STEP


def _rms(waves: Tensor) -> Tensor:
    return waves.norm(dim=2, keepdim=True) / waves.shape[-1] ** 0.5


def _amplitude(decibels: Tensor) -> Tensor:
    return 10 ** (decibels / 20)


def _uniform(like: Tensor, low: float, high: float) -> Tensor:
    """One draw for each window."""
    return like.new_empty(len(like), 1, 1).uniform_(low, high)
