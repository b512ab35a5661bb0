def settings(modality, folder):
    return {"epochs": 4, "members": 1, "window_s": 2}
