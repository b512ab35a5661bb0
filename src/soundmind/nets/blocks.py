"""Layers that several networks share."""

from typing import Any

import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn
from torch.fft import irfft, rfft

# Far below the square of any EEG in volts, and still a normal float32.
_LEAST_VARIANCE = 1e-30
# A dead channel's rounding errors must not be blown up to the size of the others.
_FLAT_SHARE = 1e-6
_PRE_EMPHASIS = 0.95
# Keeps the inverse finite where channels add up to zero, as under an average reference.
_SHRINKAGE = 0.003


def full_precision(like: Tensor) -> torch.autocast:
    """A context in which float32 stays float32, although the rest trains in bfloat16."""
    return torch.autocast(like.device.type, enabled=False)


class Standardise(nn.Module):
    """Z-scores each (channels, samples) window by itself, so that its unit does not matter.

    The channels share one deviation and keep their relative sizes, unless `each_channel`.
    """

    def __init__(self, *, each_channel: bool = False) -> None:
        super().__init__()
        self.each_channel = each_channel

    def forward(self, windows: Tensor) -> Tensor:
        centred = windows - windows.mean(dim=-1, keepdim=True)
        own = torch.linalg.vector_norm(centred, dim=-1, keepdim=True) ** 2 / windows.shape[-1]
        shared = own.mean(dim=-2, keepdim=True)
        variance = torch.maximum(own, shared * _FLAT_SHARE) if self.each_channel else shared
        return centred * variance.clamp(min=_LEAST_VARIANCE).rsqrt()


class Whiten(nn.Module):
    """Standardises EEG, and evens out its power over frequencies and over the scalp.

    Slow waves that all channels share hold most of the power and little of what tells classes
    apart. A first layer could undo that, but gradient descent takes very long to.
    """

    unmixing: Tensor

    def __init__(self, channels: int, *, over_frequencies: bool = True) -> None:
        super().__init__()
        self.over_frequencies = over_frequencies
        self.before, self.after = Standardise(each_channel=True), Standardise()
        self.register_buffer("unmixing", torch.eye(channels))

    def adapt(self, windows: Tensor) -> None:
        """Set the spatial part to the inverse root of these windows' covariance (ZCA)."""
        signals = self._scaled(windows).nan_to_num()
        covariance = (signals @ signals.transpose(1, 2)).mean(dim=0) / signals.shape[-1]
        variances, axes = torch.linalg.eigh(covariance.cpu().double())
        self.unmixing.copy_(axes * (variances + _SHRINKAGE).rsqrt() @ axes.T)

    def forward(self, windows: Tensor) -> Tensor:
        with full_precision(windows):
            unmixing = self.unmixing.expand(windows.shape[0], -1, -1)
            return self.after(unmixing @ self._scaled(windows))

    def _scaled(self, windows: Tensor) -> Tensor:
        if self.over_frequencies:
            previous = torch.cat([windows[..., :1], windows[..., :-1]], dim=-1)
            windows = windows.sub(previous, alpha=_PRE_EMPHASIS)
        return self.before(windows)


class TemporalFilter(nn.Module):
    """Filters each of `filters * repeats` signals by itself, and keeps their length.

    It equals a depthwise convolution in which `repeats` neighbours share a filter. Torch's own is
    slow on a CPU, so it runs by FFT; the saved graph has the convolution.
    """

    def __init__(self, filters: int, taps: int, *, repeats: int = 1) -> None:
        super().__init__()
        self.repeats = repeats
        self.weight = nn.Parameter(torch.empty(filters, 1, taps).uniform_(-1, 1) / taps**0.5)

    def forward(self, signals: Tensor) -> Tensor:
        taps = self.weight.shape[-1]
        weight = self.weight.expand(-1, self.repeats, -1).flatten(0, 1)
        if signals.device.type == "cpu" and not torch.compiler.is_exporting():
            return _FilterByFft.apply(signals.float(), weight.flip(-1))
        padded = nn.functional.pad(signals, ((taps - 1) // 2, taps // 2))
        return nn.functional.conv1d(padded, weight[:, None], groups=len(weight))


class _FilterByFft(torch.autograd.Function):
    """The gradients are written out, since autograd's take complex transforms at twice the cost."""

    @staticmethod
    def forward(ctx: Any, signals: Tensor, kernels: Tensor) -> Tensor:
        length, taps = signals.shape[-1], kernels.shape[-1]
        # What wraps around falls in the margin that is cut off.
        ctx.size, ctx.taps = next_fast_len(max(length + taps // 2, taps), real=True), taps
        centred = nn.functional.pad(kernels, (0, ctx.size - taps)).roll(-(taps // 2), -1)
        spectra, responses = rfft(signals, ctx.size), rfft(centred)
        ctx.save_for_backward(spectra, responses)
        return irfft(spectra * responses, ctx.size)[..., :length].contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        spectra, responses = ctx.saved_tensors
        change = rfft(gradient, ctx.size)
        of_signals = irfft(change * responses.conj(), ctx.size)[..., : gradient.shape[-1]]
        of_kernels = irfft((change * spectra.conj()).sum(dim=0), ctx.size)
        return of_signals, of_kernels.roll(ctx.taps // 2, -1)[..., : ctx.taps]
