def settings(modality, folder):
    return {}
