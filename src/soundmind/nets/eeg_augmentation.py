"""Varies EEG training batches in the ways in which recordings of one state differ."""

import torch
from torch import Tensor

_GAIN_SPREAD = 0.1
_LOST_SHARE = 0.1


def vary_electrodes(windows: Tensor) -> Tensor:
    """Give each channel of each window its own gain, as an electrode's contact does."""
    return windows * (torch.randn_like(windows[..., :1]) * _GAIN_SPREAD).exp()


def lose_electrodes(windows: Tensor) -> Tensor:
    """Silence some channels of each window."""
    return windows * (torch.rand_like(windows[..., :1]) >= _LOST_SHARE)
