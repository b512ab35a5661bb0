"""Showing a model of EEG and faces one half alone."""

import numpy as np

from soundmind.data.splitting.groups import labels_are_people
from soundmind.evaluation.experiment import Experiment
from soundmind.learn.identity.face_sides import FACE_ARRAYS
from soundmind.recording import Array


def blanked_halves(experiment: Experiment) -> dict[str, dict[str, Array]]:
    """`Fit.blanks`, named for the half that is left. None unless faces identify people."""
    windows, front_end = experiment.windows, experiment.extractor.front_end
    has_faces = "face_id" in windows.arrays and windows["face_id"].any()
    if not (has_faces and labels_are_people(experiment.plan.dataset.items)):
        return {}
    return {
        "EEG": {name: np.zeros_like(windows.arrays[name][:1]) for name in FACE_ARRAYS},
        "face": experiment.extractor.describe(
            np.zeros((1, front_end.width, front_end.window_samples))
        ),
    }
