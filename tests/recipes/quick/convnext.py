from tiny_sound import convnext_settings


def settings(modality, folder):
    return convnext_settings(folder)
