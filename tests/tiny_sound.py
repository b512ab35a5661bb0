"""Settings under which a sound network learns the simulated tones in a second or two."""

import torch
from safetensors.torch import save_file

from soundmind.nets.pretrained.convnext import ConvNeXt

TRAINING = {
    "window_s": 0.4,
    "resample_hz": 8000,
    "frame": 256,
    "frame_step": 128,
    "bands": 32,
    "epochs": 5,
    "batch_size": 16,
    "learning_rate": 0.01,
    "precision": "float32",
}
SHRUNK = TRAINING | {"width": 0.05, "depth": 0.05}


def convnext_weights(folder):
    """Random ones, which stand in for the published."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        weights = ConvNeXt(widths=(16, 16, 16, 16), depths=(1, 1, 1, 1)).state_dict()
    save_file(weights, folder / "model.safetensors")
    return folder


def convnext_settings(folder):
    """Random weights have everything to learn, so they get the full rate."""
    learning = {"learning_rate": 0.003, "pretrained_rate": 1, "dropout": 0, "decoys": 0}
    return TRAINING | learning | {"weights": convnext_weights(folder), "frozen_stages": 2}
