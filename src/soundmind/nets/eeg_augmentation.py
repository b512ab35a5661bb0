"""Varies EEG training batches in ways that say nothing about the class."""

import torch
from torch import Tensor

_LOST_SHARE = 0.1


def lose_electrodes(windows: Tensor) -> Tensor:
    """Silence some channels of each window."""
    return windows * (torch.rand_like(windows[..., :1]) >= _LOST_SHARE)


def vary_phase(windows: Tensor) -> Tensor:
    """Shift a batch round in time and flip some signs. Neither says anything about the person."""
    signs = 2 * torch.randint(2, (len(windows), 1, 1), device=windows.device) - 1
    return windows.roll(int(torch.randint(windows.shape[-1], ())), dims=-1) * signs
