"""Where the label is the person: how well single held-out windows identify, by each half."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from soundmind.data.groups import labels_are_people
from soundmind.evaluation.folds import OutOfFold
from soundmind.evaluation.identification import identification_figures
from soundmind.evaluation.study import Study
from soundmind.frontend.windows import Windows
from soundmind.learn.face_sides import FACE_ARRAYS
from soundmind.recording import Array
from soundmind.runtime.decisions import log_of


def identification(study: Study, outcome: OutOfFold) -> dict[str, Any] | None:
    """Each fold's one model, shown the recording alone, the face alone, and both."""
    if not labels_are_people(study.plan.dataset.items):
        return None
    front_end = study.extractor.front_end
    has_faces = any("face_id" in r.test.arrays and r.test["face_id"].any() for r in outcome.folds)
    own_name = "EEG" if front_end.modality == "eeg" else "voice"
    scores, people = defaultdict(list), defaultdict(list)
    for result in outcome.folds:
        for name, windows in _halves(study, result.test) if has_faces else ():
            if len(windows):
                learner = result.classifier.learner
                scores[name].append(learner.predict_proba(windows.without_labels()))
                people[name].append(windows.label)
        scores["both" if has_faces else own_name].append(result.window_probabilities)
        people["both" if has_faces else own_name].append(result.test.label)
    inputs = {
        name: identification_figures(log_of(np.vstack(scores[name])), np.concatenate(people[name]))
        for name in (own_name, "face", "both")
        if name in scores
    }
    return {"window_s": front_end.window_s, "inputs": inputs}


def _halves(study: Study, test: Windows) -> Iterator[tuple[str, Windows]]:
    front_end = study.extractor.front_end
    yield (
        "EEG",
        _showing(test, {name: np.zeros_like(test.arrays[name][:1]) for name in FACE_ARRAYS}),
    )
    flat = study.extractor.describe(np.zeros((1, front_end.width, front_end.window_samples)))
    yield "face", _showing(test.take(test["face_id"] != 0), flat)


def _showing(windows: Windows, rows: Mapping[str, Array]) -> Windows:
    """The windows with one row in place of all of some arrays."""
    fixed = {name: np.broadcast_to(row, windows.arrays[name].shape) for name, row in rows.items()}
    return replace(windows, arrays={**windows.arrays, **fixed})
