"""Where the label is the person: how well single held-out windows identify, by each half."""

from collections import defaultdict
from typing import Any

import numpy as np

from soundmind.data.groups import labels_are_people
from soundmind.evaluation.folds import OutOfFold
from soundmind.evaluation.identification import identification_figures
from soundmind.evaluation.study import Study
from soundmind.tasks.target import log_of


def identification(study: Study, outcome: OutOfFold) -> dict[str, Any] | None:
    """Each fold's one model, shown the recording alone, the face alone, and both."""
    if not labels_are_people(study.plan.dataset.items):
        return None
    front_end = study.extractor.front_end
    own_name = "EEG" if front_end.modality == "eeg" else "voice"
    scores, people = defaultdict(list), defaultdict(list)
    for result in outcome.folds:
        halves, test = result.fitted.blanked, result.test
        shown = halves | {"both" if halves else own_name: result.fitted.outputs}
        for name, probabilities in shown.items():
            rows = test["face_id"] != 0 if name == "face" else slice(None)
            scores[name].append(probabilities[rows])
            people[name].append(test.y[rows])
    inputs = {
        name: identification_figures(log_of(np.vstack(own)), np.concatenate(people[name]))
        for name, own in scores.items()
        if sum(map(len, own))
    }
    return {"window_s": front_end.window_s, "inputs": inputs}
