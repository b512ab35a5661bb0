"""From a detector's outputs, window by window, to events. Files, streams and tests all use it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from soundmind.recording import Array
from soundmind.tasks.events.target import Baseline, EventDecider, log_odds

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


@dataclass
class _Run:
    """One class's windows so far. Times come with the signal's energy up to them."""

    offset: float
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

    def __init__(self, decider: EventDecider, hop_s: float, *, is_sound: bool) -> None:
        self._thresholds, self._baseline = np.array(decider.thresholds), Baseline(decider.usual)
        self._hop_s, self._is_sound = hop_s, is_sound
        self._runs: dict[int, _Run] = {}
        self._times_s, self._energies = np.zeros(1), np.zeros(1)
        self._floor = np.inf
        self.present: dict[float, list[int]] = {}
        """The classes that were going on in each window of the last `push`, by its start."""

    def push(
        self, outputs: Array, starts_s: Array, stops_s: Array, envelopes: Array
    ) -> list[Detection]:
        """Take the next windows, and give the events that have ended. None spans a gap."""
        ended: list[Detection] = []
        self.present = {}
        for shares, logits, start_s, stop_s, power in zip(
            outputs, log_odds(outputs), starts_s.tolist(), stops_s.tolist(), envelopes, strict=True
        ):
            opens = len(self._times_s) == 1 or start_s > self._times_s[-1] + 1e-3
            if opens:
                ended += self.finish()
            offsets, above = self._baseline.offset(logits), logits - self._thresholds
            self._advance(start_s, stop_s, power)
            for label, run in list(self._runs.items()):
                if start_s - run.stop[0] >= stop_s - start_s:
                    ended += self._close(label)
                else:
                    offsets[label] = run.offset
            for label in np.flatnonzero(above - offsets > -_HYSTERESIS).tolist():
                start, stop = self._edges(power, opens=opens)
                run = self._runs.setdefault(label, _Run(offsets[label], start, stop))
                run.stop, run.confidence = max(run.stop, stop), max(run.confidence, shares[label])
                run.has_passed |= above[label] > run.offset
                if run.has_passed:
                    self.present.setdefault(start_s, []).append(label)
        return ended

    def finish(self) -> list[Detection]:
        """The events that were still going on."""
        for run in () if self._is_sound else self._runs.values():
            # No later window will claim the end of the last one.
            if run.stop[0] >= self._times_s[-1] - self._margin_s:
                run.stop = float(self._times_s[-1]), float(self._energies[-1])
        return [found for label in list(self._runs) for found in self._close(label)]

    def _advance(self, start_s: float, stop_s: float, power: Array) -> None:
        before = np.interp(start_s, self._times_s, self._energies) if self._runs else 0.0
        self._times_s = np.linspace(start_s, stop_s, _TICKS + 1)
        energies = np.cumsum(power, dtype=float) * (stop_s - start_s) / _TICKS
        self._energies = before + np.append(0, energies)
        # The background's power falls at once, and rises by half a decibel with each window.
        self._floor = min(self._floor * 1.12 + 1e-12, float(np.median(power)))

    @property
    def _margin_s(self) -> float:
        return max(self._times_s[-1] - self._times_s[0] - self._hop_s, 0) / 2

    def _edges(self, power: Array, *, opens: bool) -> list[tuple[float, float]]:
        """Where the latest window is loud, or else the middle that no other window is nearer to."""
        times_s = self._times_s
        edges_s = [times_s[0] + self._margin_s * (not opens), times_s[-1] - self._margin_s]
        if self._is_sound:
            # Halfway in decibels from the background to the peak, and at most 30 dB down.
            peak = float(power.max())
            least = max(2 * self._floor, (self._floor * peak) ** 0.5, peak / 1000)
            if len(loud := np.flatnonzero(power > least)):
                edges_s = [times_s[loud[0]], times_s[loud[-1] + 1]]
        return [(float(at_s), float(np.interp(at_s, times_s, self._energies))) for at_s in edges_s]

    def _close(self, label: int) -> list[Detection]:
        run = self._runs.pop(label)
        (start_s, before), (stop_s, after) = run.start, run.stop
        power = max((after - before) / (stop_s - start_s), 1e-20)
        return [Detection(start_s, stop_s, label, float(run.confidence), power)] * int(
            run.has_passed
        )
