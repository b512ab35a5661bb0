from tiny_sound import TRAINING, convnext_weights


def settings(modality, folder):
    return TRAINING | {"weights": convnext_weights(folder), "frozen_stages": 2}
