"""From a learner's outputs for windows to the verdict on an item, and whether it is sure."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from soundmind.frontend.faults import Fault, usable
from soundmind.keywords import OperatingPoint
from soundmind.recording import Array
from soundmind.tasks import StoredDecider
from soundmind.tasks.classes.decider import FLAGGED
from soundmind.tasks.target import Plain, Verdict

_FAULTS = {
    Fault.FLAT: "the signal is silent or flat",
    Fault.REJECTED: "the amplitude is past the rejection limit",
    Fault.CLIPPED: "the signal is clipped or railed",
    Fault.NOISE: "the signal looks like white noise",
    Fault.LOW_RATE: "the sampling rate is too low for this model",
    Fault.INTERPOLATED: "channels that the model needs were interpolated",
}


class Tolerance(Plain):
    """Which interpolated channels leave a model sure."""

    usual: tuple[str, ...] = ()
    """Those that were interpolated in most of training too."""
    spare: tuple[str, ...] = ()
    """Those whose loss hardly changed the outputs for held-out windows."""
    most: int = 0
    """How many were taken away at once, in finding that."""
    novelty: float = 0.0
    """How much more novel that made a window."""

    def lost(self, interpolated: Array, channels: Sequence[str]) -> Array:
        return interpolated & ~np.isin(channels, self.usual)

    def allows(self, interpolated: Array, channels: Sequence[str]) -> Array:
        """For each window of (windows, channels)."""
        lost = self.lost(interpolated, channels)
        needed = lost & ~np.isin(channels, self.spare)
        return (lost.sum(axis=1) <= self.most) & ~needed.any(axis=1)


def is_rejected(verdict: Verdict) -> bool:
    """Whether the item had no window within `--reject`."""
    return verdict.reason == _FAULTS[Fault.REJECTED]


class Calibration(Plain):
    """The target's own rule, and the reasons for doubt that hold for every target."""

    decider: StoredDecider
    item_novelty: float
    """Above it, an item of several windows is unlike the training data."""
    window_novelty: float
    novelty_margin: float = 0.0
    """How far the item's limit lies above the median of held-out items."""
    beats_chance: bool = True
    expects_noise: bool = False
    """Whether training windows looked like white noise too, so that it is no fault."""
    tolerance: Tolerance = Tolerance()

    def at(self, names: Sequence[str], point: OperatingPoint) -> Self:
        return self.model_copy(update={"decider": self.decider.at(names, point)})

    def faults(self, surveyed: Array) -> Array:
        """Each window's `Fault`, less those that are normal for this model."""
        return surveyed * (surveyed != Fault.NOISE) if self.expects_noise else surveyed

    def decide(
        self, names: Sequence[str], outputs: Array, novelties: Array, faults: Array
    ) -> Verdict:
        """The verdict on one item, from all of its windows."""
        counted = usable(faults, np.zeros(len(faults), dtype=int))
        outputs, novelties, faults = outputs[counted], novelties[counted], faults[counted]
        # One window is judged as a window, since the model may have been trained on longer items.
        if len(outputs) == 1:
            return next(self.decide_each(names, outputs, novelties, faults))
        [verdict] = self.decider.verdicts(names, self.decider.pool(outputs)[None], pooled=True)
        fault = int(np.bincount(self.faults(faults)).argmax())
        return self._doubted(verdict, fault, novelties.mean() > self.item_novelty)

    def decide_each(
        self, names: Sequence[str], outputs: Array, novelties: Array, faults: Array
    ) -> Iterator[Verdict]:
        """The verdict on each window alone."""
        verdicts = self.decider.verdicts(names, outputs, pooled=False)
        are_novel = (novelties > self.window_novelty).tolist()
        return map(self._doubted, verdicts, self.faults(faults).tolist(), are_novel)

    def _doubted(self, verdict: Verdict, fault: int, is_novel: bool) -> Verdict:
        if fault:
            reason = _FAULTS[Fault(fault)]
        elif is_novel:
            reason = "the input is unlike the training data"
        elif self.beats_chance:
            return verdict
        elif verdict.reason and verdict.reason.startswith(FLAGGED):
            reason = verdict.reason
        else:
            reason = "the model did not beat chance when it was tested"
        return replace(verdict, reason=reason, is_clear=False)
