import spoken


def settings(modality, folder):
    return spoken.QUICK


def study(modality, folder):
    return {"data": spoken.write_study(folder / "spoken", text="telling")}
