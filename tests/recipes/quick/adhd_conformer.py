def settings(modality, folder):
    return {"epochs": 6, "learning_rate": 0.02, "members": 1, "window_s": 2, "width": 16}
