"""From a detector's outputs, window by window, to events. Files, streams and tests all use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from soundmind.recording import Array
from soundmind.tasks.events.target import Baseline, log_odds

_TICKS = 30
# An event goes on while its log odds stay within this of the threshold.
_HYSTERESIS = 1.0


class Detection(NamedTuple):
    start_s: float
    stop_s: float
    label: int
    confidence: float
    """The class's highest probability in it."""
    power: float
    """The mean square of the whole signal while it lasted."""


def envelope(windows: Array) -> Array:
    """The power in 30 equal parts of each of (windows, channels, samples)."""
    centred = windows - windows.mean(axis=-1, keepdims=True)
    squares = np.einsum("wct,wct->wt", centred, centred) / windows.shape[1]
    edges = np.arange(_TICKS + 1) * windows.shape[-1] // _TICKS
    sums = np.add.reduceat(squares, edges[:-1], axis=1)
    return (sums / np.maximum(np.diff(edges), 1)).astype(np.float32)


class _Window(NamedTuple):
    """Its energies count from its own start."""

    start_s: float
    stop_s: float
    follows_gap: bool
    energy_before: float
    """Since the start of the window before it."""
    onset_s: float
    offset_s: float
    """With `onset_s`, where an event in it would lie."""
    energy_to_onset: float
    energy_to_offset: float
    energy: float


class Measured(NamedTuple):
    """All that is known of some windows whatever the thresholds. Arrays are (windows, classes)."""

    windows: list[_Window]
    probabilities: Array
    logits: Array
    baselines: Array


class Meter:
    """Measures the windows of one recording as they come. `usual` is that of `EventDecider`."""

    def __init__(self, usual: Sequence[float], hop_s: float, *, is_sound: bool) -> None:
        self._baseline, self._hop_s, self._is_sound = Baseline(usual), hop_s, is_sound
        self._floor = np.inf
        # The latest window's start, stop and envelope.
        self._latest = np.full(1, -1.0), np.full(1, -1.0), np.zeros((1, _TICKS), np.float32)

    def measure(
        self, outputs: Array, starts_s: Array, stops_s: Array, envelopes: Array
    ) -> Measured:
        own = starts_s, stops_s, envelopes
        joined = list(map(np.concatenate, zip(self._latest, own, strict=True)))
        previous = [column[:-1] for column in joined]
        self._latest = joined[0][-1:], joined[1][-1:], joined[2][-1:]
        follows_gap = starts_s > previous[1] + 1e-3
        onsets_s, offsets_s = self._edges(*own, follows_gap)
        columns = (
            *(starts_s, stops_s, follows_gap, _energy_until(starts_s, *previous)),
            *(onsets_s, offsets_s),
            *(_energy_until(times_s, *own) for times_s in (onsets_s, offsets_s, stops_s)),
        )
        windows = list(map(_Window, *(column.tolist() for column in columns)))
        logits = log_odds(outputs)
        return Measured(windows, outputs, logits, self._baseline.offsets(logits))

    def _edges(
        self, starts_s: Array, stops_s: Array, envelopes: Array, follows_gap: Array
    ) -> tuple[Array, Array]:
        """Where each window is loud, or else the middle that no other window is nearer to."""
        margins_s = np.maximum(stops_s - starts_s - self._hop_s, 0) / 2
        onsets_s, offsets_s = starts_s + margins_s * ~follows_gap, stops_s - margins_s
        if not self._is_sound:
            return onsets_s, offsets_s
        floors, peaks = np.median(envelopes, axis=1).astype(float), envelopes.max(axis=1)
        for row, median in enumerate(floors.tolist()):
            # The background's power falls at once, and rises by half a decibel with each window.
            floors[row] = self._floor = min(self._floor * 1.12 + 1e-12, median)
        # Halfway in decibels from the background to the peak, and at most 30 dB down.
        least = np.max([2 * floors, np.sqrt(floors * peaks), peaks / 1000], axis=0)
        loud, ticks_s = envelopes > least[:, None], (stops_s - starts_s) / _TICKS
        return (
            np.where(loud.any(axis=1), starts_s + loud.argmax(axis=1) * ticks_s, onsets_s),
            np.where(loud.any(axis=1), stops_s - loud[:, ::-1].argmax(axis=1) * ticks_s, offsets_s),
        )


def _energy_until(times_s: Array, starts_s: Array, stops_s: Array, envelopes: Array) -> Array:
    """Of each window, from its start to its own one of `times_s`."""
    ticks_s = (stops_s - starts_s)[:, None] / _TICKS
    covered_s = ((times_s - starts_s)[:, None] - np.arange(_TICKS) * ticks_s).clip(0, ticks_s)
    return (envelopes * covered_s).sum(axis=1)


@dataclass
class _Run:
    """One class's windows so far. Times come with the signal's energy up to them."""

    baseline: float
    start: tuple[float, float]
    stop: tuple[float, float]
    confidence: float = 0.0
    has_passed: bool = False


class Tracker:
    """Follows each class by itself, in memory that does not grow.

    A run of windows near a class's threshold is an event if one of them passes it. It keeps the
    `Baseline` that it began with, so a long event does not fade into the background, and it may
    pause for the length of a window, as barking does.
    """

    def __init__(self, thresholds: Sequence[float], *, is_sound: bool) -> None:
        self._thresholds, self._is_sound = np.array(thresholds), is_sound
        self._runs: dict[int, _Run] = {}
        # The latest window that a run has met, and the energy up to its start.
        self._latest: _Window | None = None
        self._energy = 0.0
        self.present: dict[float, list[int]] = {}
        """The classes that were going on in each window of the last `push`, by its start."""
        self.ended: dict[float, list[Detection]] = {}
        """The events that each of those windows showed to be over."""

    def push(self, measured: Measured) -> list[Detection]:
        """Take the next windows, and give the events that have ended. None spans a gap."""
        self.present, self.ended = {}, {}
        above = measured.logits - self._thresholds
        any_is_near = (above - measured.baselines > -_HYSTERESIS).any(axis=1).tolist()
        for row, window in enumerate(measured.windows):
            if not (self._runs or any_is_near[row]):
                continue
            ended = self.ended[window.start_s] = self.finish() if window.follows_gap else []
            self._energy = self._energy + window.energy_before if self._runs else 0.0
            self._latest, baselines = window, measured.baselines[row].tolist()
            for label, run in list(self._runs.items()):
                if window.start_s - run.stop[0] >= window.stop_s - window.start_s - 1e-9:
                    ended += self._close(label)
                else:
                    baselines[label] = run.baseline
            start = window.onset_s, self._energy + window.energy_to_onset
            stop = window.offset_s, self._energy + window.energy_to_offset
            for label, own in enumerate(above[row].tolist()):
                if own - baselines[label] > -_HYSTERESIS:
                    run = self._runs.setdefault(label, _Run(baselines[label], start, stop))
                    run.stop = max(run.stop, stop)
                    run.confidence = max(run.confidence, measured.probabilities.item(row, label))
                    run.has_passed |= own > run.baseline
                    if run.has_passed:
                        self.present.setdefault(window.start_s, []).append(label)
        return [found for ended in self.ended.values() for found in ended]

    def finish(self) -> list[Detection]:
        """The events that were still going on."""
        if (last := self._latest) and not self._is_sound:
            # No later window will claim the end of the last one.
            for run in self._runs.values():
                if run.stop[0] >= last.offset_s:
                    run.stop = last.stop_s, self._energy + last.energy
        return [found for label in list(self._runs) for found in self._close(label)]

    def _close(self, label: int) -> list[Detection]:
        run = self._runs.pop(label)
        (start_s, before), (stop_s, after) = run.start, run.stop
        power = max((after - before) / (stop_s - start_s), 1e-20)
        return [Detection(start_s, stop_s, label, run.confidence, power)] if run.has_passed else []
