def settings(modality, folder):
    return {"clean": True, "study": False, "crbm_filters": 4}
