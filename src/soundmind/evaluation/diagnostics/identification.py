"""Where the label is the person: how well single held-out windows identify, by each modality."""

from collections import defaultdict
from typing import Any

import numpy as np

from soundmind.data.splitting.groups import labels_are_people
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold
from soundmind.frontend.companions import companions_of
from soundmind.recording import Array
from soundmind.tasks.target import log_of

_MOST_RANKS = 20
_DET_RATES = np.geomspace(1e-3, 0.5, 40)


def identification(experiment: Experiment, outcome: OutOfFold) -> dict[str, Any] | None:
    """Each fold's one model, shown the signal alone, a companion alone, and both."""
    if not labels_are_people(experiment.plan.dataset.items):
        return None
    front_end = experiment.extractor.front_end
    signal = "EEG" if front_end.modality == "eeg" else "voice"
    companions = companions_of(front_end)
    scores, people = defaultdict(list), defaultdict(list)
    for result in outcome.folds:
        ablated, test = result.fitted.ablated, result.test
        shown = ablated | {"both" if ablated else "signal": result.fitted.outputs}
        for name, probabilities in shown.items():
            rows = companions[name].present(test) if name in companions else slice(None)
            title = signal if name == "signal" else name
            scores[title].append(probabilities[rows])
            people[title].append(test.y[rows])
    inputs = {
        name: identification_figures(log_of(np.vstack(own)), np.concatenate(people[name]))
        for name, own in scores.items()
        if sum(map(len, own))
    }
    return {"window_s": front_end.window_s, "inputs": inputs}


def normalised(scores: Array) -> Array:
    """Z-scores across the people, so that one threshold suits every probe.

    Of two people, z-scores would tell nothing but the winner, so those are only centred.
    """
    centred = scores - scores.mean(axis=1, keepdims=True)
    return (
        centred / (centred.std(axis=1, keepdims=True) + 1e-12) if scores.shape[1] > 2 else centred
    )


def ranks(scores: Array, people: Array) -> Array:
    """Where the true person stands, from 1. A tie counts against them."""
    return (scores >= scores[np.arange(len(scores)), people, None]).sum(axis=1)


def error_rates(scores: Array, people: Array) -> tuple[Array, Array]:
    """The shares of false accepts and of false rejects, as the threshold rises past each score."""
    is_genuine = people[:, None] == np.arange(scores.shape[1])
    thresholds = np.append(np.unique(scores), np.inf)
    impostors_below, genuine_below = (
        np.searchsorted(np.sort(scores[side]), thresholds) / side.sum()
        for side in (~is_genuine, is_genuine)
    )
    return 1 - impostors_below, genuine_below


def equal_error_rate(scores: Array, people: Array) -> float:
    accepts, rejects = error_rates(scores, people)
    return float(np.interp(0, rejects - accepts, rejects))


def identification_figures(scores: Array, people: Array) -> dict[str, Any]:
    """Rank-1 accuracy and the CMC curve; on normalised scores, equal error rate and DET curve."""
    found, comparable = ranks(scores, people), normalised(scores)
    cmc = [
        float((found <= rank).mean()) for rank in range(1, min(scores.shape[1], _MOST_RANKS) + 1)
    ]
    accepts, rejects = error_rates(comparable, people)
    return {
        "probes": len(scores),
        "rank_1": cmc[0],
        "equal_error_rate": equal_error_rate(comparable, people),
        "cmc": cmc,
        "det": {
            "false_accepts": _DET_RATES.round(5).tolist(),
            "false_rejects": rejects[np.searchsorted(-accepts, -_DET_RATES)].round(5).tolist(),
        },
    }
