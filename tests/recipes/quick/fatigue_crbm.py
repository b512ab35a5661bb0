def settings(modality, folder):
    return {"study": False, "crbm_filters": 4}
