"""A log-mel spectrogram that exports to ONNX, so that a saved graph takes plain samples."""

import numpy as np
import torch
from torch import Tensor, nn

from soundmind.features.mel import mel_filters
from soundmind.features.spectra import hann


class LogMel(nn.Module):
    """(batch, samples) to (batch, bands, frames) in bels, floored 80 dB below the peak."""

    waves: Tensor
    filters: Tensor

    def __init__(self, rate: int, *, frame: int, hop: int, bands: int) -> None:
        super().__init__()
        self.hop = hop
        # onnxruntime runs the transform several times faster as a convolution than as an STFT.
        spectra = np.fft.rfft(np.diag(hann(frame))).T
        waves = np.concatenate([spectra.real, spectra.imag])[:, None]
        self.register_buffer("waves", torch.tensor(waves, dtype=torch.float32), persistent=False)
        filters = torch.tensor(mel_filters(rate, frame, bands))
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        margin = self.waves.shape[-1] // 2
        padded = nn.functional.pad(samples[:, None], (margin, margin), mode="reflect")
        parts = nn.functional.conv1d(padded, self.waves, stride=self.hop)
        real, imaginary = parts.chunk(2, dim=1)
        bels = (self.filters @ (real * real + imaginary * imaginary)).clamp(min=1e-10).log10()
        return torch.maximum(bels, bels.amax(dim=(1, 2), keepdim=True) - 8)
