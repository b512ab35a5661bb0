from tiny_sound import SHRUNK


def settings(modality, folder):
    return SHRUNK
