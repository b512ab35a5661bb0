"""Settings under which a sound network learns the simulated tones in a second or two."""

import torch
from safetensors.torch import save_file

from soundmind.papers.convnext_feca.convnext import ConvNeXt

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


def convnext_weights(folder, width=16):
    """Random ones, which stand in for the published."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        weights = ConvNeXt(widths=[width] * 4, depths=(1, 1, 1, 1)).state_dict()
    save_file(weights, folder / "model.safetensors")
    return folder


def whisper_weights(folder, depth=1, width=64):
    """Random ones for the encoder, of the size at which torch's layers start."""
    shapes = {"conv1": (width, 80, 3), "conv2": (width, width, 3)}
    weights = {}
    for layer in (f"layers.{number}." for number in range(depth)):
        shapes |= {f"{layer}self_attn.{p}_proj": (width, width) for p in ("q", "k", "v", "out")}
        shapes |= {f"{layer}fc1": (4 * width, width), f"{layer}fc2": (width, 4 * width)}
        for norm in f"{layer}self_attn_layer_norm", f"{layer}final_layer_norm":
            weights |= {f"{norm}.weight": torch.ones(width), f"{norm}.bias": torch.zeros(width)}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        weights["embed_positions.weight"] = torch.randn(1500, width)
        for name, shape in shapes.items():
            bound = torch.Size(shape[1:]).numel() ** -0.5
            weights[f"{name}.weight"] = torch.empty(shape).uniform_(-bound, bound)
            weights[f"{name}.bias"] = torch.empty(shape[0]).uniform_(-bound, bound)
    weights = {f"model.encoder.{name}": tensor for name, tensor in weights.items()}
    save_file(weights, folder / "model.safetensors")
    return folder


def convnext_settings(folder):
    """Random weights have everything to learn, so they get the full rate."""
    learning = {"learning_rate": 0.003, "pretrained_rate": 1, "dropout": 0, "decoys": 0}
    return TRAINING | learning | {"weights": convnext_weights(folder), "frozen_stages": 2}
