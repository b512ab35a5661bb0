from identities import random_mobilenet


def settings(modality, folder):
    small = {"window_s": 2, "overlap": 0, "epochs": 1, "filters": 4, "units": 8, "head": 16}
    return small | {"mobilenet": random_mobilenet(folder)}
