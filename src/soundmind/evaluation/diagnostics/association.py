"""Which channels and bands go with the held-out class scores.

This is an activation pattern in the sense of Haufe et al. (2014), as correlations. It costs no
prediction, and it shows association: a band may follow the scores without the model using it.
"""

from typing import Any

import numpy as np

from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold
from soundmind.frontend.faults import SURVEY_BANDS_HZ
from soundmind.recording import Array
from soundmind.rows import sampled_rows
from soundmind.tasks.target import log_of

_MOST_WINDOWS = 20_000
# Of a window's power. Resampling and rounding to 16 bits leave less than this in an empty band.
_LEAST_SHARE = 1e-5


def passed_bands(experiment: Experiment) -> dict[int, tuple[float, float]]:
    """The surveyed bands that the recordings have and the model gets, by their number."""
    front_end, windows = experiment.extractor.front_end, experiment.windows
    if not front_end.reads_signal:
        return {}
    low, high = front_end.band_hz or (0, front_end.rate / 2)
    surveyed = enumerate(SURVEY_BANDS_HZ[front_end.modality])
    bands = {number: band for number, band in surveyed if band[0] < high and band[1] > low}
    if front_end.modality != "sound":
        return bands
    top_hz = max(item.recording.rate for item in experiment.plan.dataset.items) / 2
    is_present = windows.sample(_MOST_WINDOWS)["spectrum"].max(axis=(0, 1)) > np.log(_LEAST_SHARE)
    return {
        number: (low, min(high, top_hz))
        for number, (low, high) in bands.items()
        if low < top_hz and is_present[number]
    }


def band_association(experiment: Experiment, outcome: OutOfFold) -> dict[str, Any] | None:
    """Correlations over held-out windows between log shares of power and class scores.

    `by_class` is (classes, bands), for the mean of the channels. `by_channel` is (channels,
    bands): with two classes for the second, and with more the root mean square over the classes.
    """
    front_end = experiment.extractor.front_end
    if not (bands := passed_bands(experiment)):
        return None
    most = _MOST_WINDOWS // len(outcome.folds) + 1
    sampled = [(result, sampled_rows(len(result.test), most)) for result in outcome.folds]
    tests = [result.test.take(rows) for result, rows in sampled]
    shares = np.concatenate([test["spectrum"] for test in tests])[..., list(bands)]
    logs = log_of(np.vstack([result.fitted.outputs[rows] for result, rows in sampled]))
    items = np.concatenate([test.item for test in tests])
    weights = 1 / np.bincount(items)[items]
    cohort_of_item = np.zeros(len(experiment.plan.dataset.items), dtype=int)
    for number, members in enumerate(experiment.plan.cohorts.values()):
        cohort_of_item[members] = number

    def unit(columns: Array) -> Array:
        return _unit_columns(columns, weights, cohort_of_item[items])

    scores = unit(logs - logs.mean(axis=1, keepdims=True))
    each = (scores.T @ unit(shares.reshape(len(shares), -1))).reshape(-1, *shares.shape[1:])
    by_channel = each[1] if len(each) == 2 else np.sqrt((each**2).mean(axis=0))
    return {
        "bands_hz": list(bands.values()),
        "channels": list(front_end.channels),
        "by_class": (scores.T @ unit(shares.mean(axis=1))).round(3).tolist(),
        "by_channel": by_channel.round(3).tolist(),
    }


def _unit_columns(columns: Array, weights: Array, cohorts: Array) -> Array:
    """Columns whose dot products are weighted correlations within the cohorts."""
    centred = columns.astype(np.float64)
    for cohort in np.unique(cohorts):
        rows = cohorts == cohort
        centred[rows] -= weights[rows] @ centred[rows] / weights[rows].sum()
    centred *= np.sqrt(weights)[:, None]
    # A flat channel's shares differ by rounding alone.
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-3)
