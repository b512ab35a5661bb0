import torch
from safetensors.torch import save_file

from soundmind.nets.pretrained.convnext import ConvNeXt
from soundmind.nets.pretrained.whisper import WhisperEncoder


def settings(modality, folder):
    """For sound, tiny encoders with random weights stand in for the published ones."""
    if modality == "eeg":
        return {}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        whisper = WhisperEncoder(bands=80, width=64, depth=1).state_dict(prefix="model.encoder.")
        convnext = ConvNeXt(widths=(8, 8, 8, 8), depths=(1, 1, 1, 1)).state_dict()
    for name, weights in {"whisper": whisper, "convnext": convnext}.items():
        (folder / name).mkdir()
        save_file(weights, folder / name / "model.safetensors")
    return {"whisper": folder / "whisper", "convnext": folder / "convnext"}
