"""From the probabilities of windows to the verdict on an item, and whether it is sure."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from soundmind.frontend.faults import Fault, usable
from soundmind.recording import Array

LEAST_PROBABILITY = 1e-12
# One feature that never varied in training must not be able to outweigh all others.
_MOST_SQUARED_Z = 100.0
_FAULTS = {
    Fault.FLAT: "the signal is silent or flat",
    Fault.REJECTED: "the amplitude is past the rejection limit",
    Fault.CLIPPED: "the signal is clipped or railed",
    Fault.NOISE: "the signal looks like white noise",
    Fault.LOW_RATE: "the sampling rate is too low for this model",
}


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    probability: float
    """Classes at or above it make up the conformal set."""
    novelty: float
    """Above it, an input is unlike the training data."""


class Calibration(BaseModel):
    """What inner folds showed about pooling windows and about being sure."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    correlation: float = Field(gt=0, le=1)
    """Between the errors of one item's windows: see `pool`."""
    item: Limits
    window: Limits


@dataclass(frozen=True)
class Verdict:
    probabilities: Array
    reason: str | None
    """Why it is not sure, or None if it is."""


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def log_of(probabilities: Array) -> Array:
    return np.log(np.maximum(probabilities, LEAST_PROBABILITY), dtype=np.float64)


def pool(mean_logs: Array, counts: Array | int, correlation: float) -> Array:
    """An item's probabilities from the mean log-probabilities of its windows.

    Correlated windows are worth fewer independent ones, and never more than 1 / `correlation`, so
    a long recording does not become certain by its length alone.
    """
    worth = np.asarray(counts / (1 + (counts - 1) * correlation))
    return softmax(mean_logs * worth[..., None])


def novelty(embedding: Array, mean: Array, variance: Array) -> Array:
    """The mean squared z-score of each row."""
    return np.minimum((embedding - mean) ** 2 / variance, _MOST_SQUARED_Z).mean(axis=-1)


def decide(
    probabilities: Array, novelties: Array, faults: Array, calibration: Calibration
) -> Verdict:
    """The verdict on one item, from all of its windows."""
    counted = usable(faults, np.zeros(len(faults), dtype=int))
    mean_logs = log_of(probabilities[counted]).mean(axis=0)
    pooled = pool(mean_logs, int(counted.sum()), calibration.correlation)
    # One window is judged as a window, since the model may have been trained on longer items.
    limits = calibration.item if counted.sum() > 1 else calibration.window
    fault = Fault(int(np.bincount(faults[counted]).argmax()))
    return Verdict(pooled, doubt(pooled, float(novelties[counted].mean()), fault, limits))


def decide_each(
    probabilities: Array, novelties: Array, faults: Array, calibration: Calibration
) -> Iterator[Verdict]:
    """What `decide` makes of each window alone."""
    windows = zip(softmax(log_of(probabilities)), novelties.tolist(), faults.tolist(), strict=True)
    for own, novelty, fault in windows:
        yield Verdict(own, doubt(own, novelty, Fault(fault), calibration.window))


def doubt(probabilities: Array, novelty: float, fault: Fault, limits: Limits) -> str | None:
    if fault != Fault.NONE:
        return _FAULTS[fault]
    if novelty > limits.novelty:
        return "the input is unlike the training data"
    # A model that knows nothing has a tiny conformal margin, which 0.51 against 0.49 would clear.
    *_, second, best = sorted(probabilities.tolist())
    if second >= min(limits.probability, best / 2):
        return "more than one class fits"
    if best < limits.probability:
        return "no class fits well"
    return None
