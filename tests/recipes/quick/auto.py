import tiny_sound


def settings(modality, folder):
    """For sound, tiny encoders with random weights stand in for the published ones."""
    if modality == "eeg":
        return {}
    for name in "whisper", "convnext":
        (folder / name).mkdir()
    return {
        "whisper": tiny_sound.whisper_weights(folder / "whisper"),
        "convnext": tiny_sound.convnext_weights(folder / "convnext", width=8),
    }
