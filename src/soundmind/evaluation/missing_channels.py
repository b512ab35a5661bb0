"""Which channels a model can do without, as seen on windows that each fold's fit has not met.

A few of them are shown again with one patch of neighbouring channels after another interpolated.
No label is used, and no reported figure depends on the outcome.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import Fitted
from soundmind.frontend.faults import Fault
from soundmind.frontend.repair import distances, interpolate
from soundmind.frontend.stream import Batch, cut_recording, rereferenced
from soundmind.frontend.windows import Windows
from soundmind.progress import in_parallel
from soundmind.recording import Array
from soundmind.runtime.decisions import Tolerance

# Of the outputs' variance. With this much added, they still correlate at 0.9 with the intact ones.
_HARMLESS_CHANGE = 0.25
_PATCHES, _FEWEST_FOR_PAIRS = 12, 8
_EXTRA_WORK, _FEWEST_WINDOWS, _MOST_WINDOWS = 0.1, 8, 24


class ChannelLoss:
    """The test for one model, from the test windows of its folds."""

    def __init__(self, experiment: Experiment, tests: Sequence[Windows]) -> None:
        self._experiment, front_end = experiment, experiment.extractor.front_end
        self._channels = np.array(front_end.channels)
        self._usual = np.vstack([test["interpolated"] for test in tests]).mean(axis=0) > 0.5
        self._patches = _patches(front_end.channels, self._usual)
        affordable = _EXTRA_WORK * sum(map(len, tests)) / len(self._patches)
        count = math.ceil(np.clip(affordable, _FEWEST_WINDOWS, _MOST_WINDOWS) / len(tests))
        is_possible = self._patches.any() and not front_end.side_steps
        probe = partial(self._probes, count=count)
        probes = (
            in_parallel(probe, tests, "Hiding channels") if is_possible else [None] * len(tests)
        )
        self.probes = list(probes)
        """For each fold, its `Fit.probes`."""

    def tolerance(self, fits: Sequence[Fitted]) -> Tolerance:
        usual = tuple(self._channels[self._usual].tolist())
        probed = [fit for fit, own in zip(fits, self.probes, strict=True) if own]
        outputs = [fit.probed for fit in probed]
        if not outputs:
            return Tolerance(usual=usual)
        by_patch = np.vstack(outputs).reshape(-1, len(self._patches), outputs[0].shape[1])
        changes = np.square(by_patch - by_patch[:, :1]).mean(axis=0).sum(axis=-1)
        variance = np.vstack([fit.outputs for fit in fits]).var(axis=0).sum()
        needed = self._patches[changes > _HARMLESS_CHANGE * variance].any(axis=0)
        spare = tuple(self._channels[~needed & ~self._usual].tolist())
        novelties = np.hstack([fit.probed_novelties for fit in probed]).reshape(len(by_patch), -1)
        return Tolerance(
            usual=usual,
            spare=spare,
            most=self._patches.sum(axis=1).max(),
            novelty=np.mean(novelties[:, 1:] - novelties[:, :1]),
        )

    def _probes(self, test: Windows, count: int) -> Windows | None:
        sound = test.take(np.isin(test["fault"], (Fault.NONE, Fault.NOISE, Fault.LOW_RATE)))
        if not len(sound):
            return None
        chosen = sound.take(np.unique(((np.arange(count) + 0.5) * len(sound) / count).astype(int)))
        spans = zip(chosen.item, chosen["start_s"], chosen["stop_s"], strict=True)
        shown = [self._shown(*span) for span in spans]
        arrays = {name: np.concatenate([own[name] for own in shown]) for name in shown[0]}
        repeated = chosen.take(np.arange(len(chosen)).repeat(len(self._patches)))
        return replace(repeated, arrays=arrays, rows=np.arange(len(repeated))).without_labels()

    def _shown(self, item: int, start_s: float, stop_s: float) -> dict[str, Array]:
        """The arrays of one window without each patch."""
        extractor, recording = self._experiment.extractor, self._experiment.plan.dataset.items[item]
        front_end = extractor.front_end
        span = recording.recording.span(start_s, min(stop_s, recording.recording.duration_s))
        window = vars(next(cut_recording(front_end, span)))
        batch = Batch(
            **{name: own[:1].repeat(len(self._patches), 0) for name, own in window.items()}
        )
        interpolate(batch.samples, self._patches, front_end.channels)
        return extractor.arrays(replace(batch, samples=rereferenced(batch.samples, front_end)))


def _patches(channels: tuple[str, ...], usual: Array) -> Array:
    """(patches, channels): none at first, and then enough to cover all that are not `usual`."""
    live = np.flatnonzero(~usual)
    size = max(math.ceil(len(live) / _PATCHES), 2) if len(live) >= _FEWEST_FOR_PAIRS else 1
    patches = [np.zeros(len(channels), bool)]
    for channel in live if len(live) > 1 else ():
        if not any(patch[channel] for patch in patches):
            apart = distances(channels)[channel, live] - (live == channel)
            patches.append(np.isin(range(len(channels)), live[apart.argsort(kind="stable")[:size]]))
    return np.array(patches)
