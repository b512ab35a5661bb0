"""Findings about faces: pictures that show none, and pictures that two sides of a split share."""

import numpy as np

from soundmind.evaluation.experiment import Experiment
from soundmind.findings import Finding
from soundmind.frontend.windows import Windows
from soundmind.phrases import counted, examples


def face_findings(experiment: Experiment) -> list[Finding]:
    windows = experiment.windows
    if "face_id" not in windows.arrays:
        return []
    findings = []
    if len(faceless := windows.take((windows["face_id"] == 0) & (windows["face_set"] != 0))):
        message = (
            f"No face was found for {counted(len(faceless), 'window')}, which count by their EEG "
            f"alone: {examples(_faces(experiment, faceless))}."
        )
        next_step = "Give frontal pictures. If they are cropped already, --set find_faces=false."
        findings.append(Finding("face", message, _faces(experiment, faceless), next_step))

    is_shared, lost = np.zeros(len(windows), bool), 0
    for fold in experiment.split.folds:
        train, test = windows.of_items(fold.train), windows.of_items(fold.test)
        shared = np.intersect1d(train["face_id"], test["face_id"])
        is_shared |= np.isin(windows["face_id"], shared[shared != 0])
        if shared.any():
            lost += int(
                ((test["face_id"] != 0) & (experiment.fold_windows(fold)[1]["face_id"] == 0)).sum()
            )
    if is_shared.any():
        faces = _faces(experiment, windows.take(is_shared))
        message = (
            f"The same pictures were given for both sides of a split: {examples(faces)}. Each "
            "photograph and video was kept to one side"
            + (f", which left {counted(lost, 'tested window')} without a face." if lost else ".")
        )
        next_step = "Give each session or trial its own photographs or video."
        findings.append(Finding("face", message, faces, next_step))
    return findings


def _faces(experiment: Experiment, windows: Windows) -> tuple[str, ...]:
    """The last two parts of each path, since a report holds none of this machine's."""
    faces = (experiment.plan.dataset.items[item].face for item in np.unique(windows.item))
    return tuple(dict.fromkeys("/".join(face.parts[-2:]) for face in faces if face))
