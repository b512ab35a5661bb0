"""Adapts a stream's model to its first seconds."""

import math

import numpy as np

from soundmind.apps.live.events import Notice
from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.runtime.adaptation import (
    FEWEST_PEOPLE,
    MOST_WINDOWS,
    Observed,
    adapted_file,
    require_adaptable,
)
from soundmind.runtime.correction import FEWEST_WINDOWS
from soundmind.runtime.predictor import Outputs, Predictor


class Calibrator:
    """Collects windows until they cover `duration_s`. The time of a gap does not count."""

    def __init__(self, predictor: Predictor, duration_s: float) -> None:
        require_adaptable(predictor.file)
        if predictor.manifest.one_label_each:
            raise InputError(
                "Each person of this model's training had one label, so calibrating on one would "
                f"remove what it predicts. Use `soundmind adapt` on {FEWEST_PEOPLE} or more people."
            )
        front_end = predictor.manifest.front_end
        self._window_s = front_end.window_s
        shortest_s, longest_s = FEWEST_WINDOWS * self._window_s, MOST_WINDOWS * self._window_s
        if not shortest_s <= duration_s <= longest_s:
            raise InputError(
                f"The model cannot calibrate on {duration_s:g} s. With windows of "
                f"{self._window_s:g} s, give {shortest_s:g} to {longest_s:g}."
            )
        self._predictor, self._next_start_s = predictor, -math.inf
        self._wanted = int(duration_s / self._window_s + 1e-9)
        self._windows: list[Observed] = []

    def see(self, outputs: Outputs, embedding: Array) -> tuple[Predictor, Notice] | None:
        """Take one window. With the last, give the model to go on with and what to say of it."""
        # Windows that overlap would pass for more evidence than they are.
        if outputs.start_s[0] < self._next_start_s - 1e-6:
            return None
        self._next_start_s = float(outputs.stop_s[0])
        self._windows.append(Observed.of(self._predictor, outputs, embedding))
        if len(self._windows) < self._wanted:
            return None
        predictor, now_s = self._predictor, round(self._next_start_s, 6)
        unlabelled = predictor.manifest.target.encode([None] * self._wanted)
        try:
            file = adapted_file(
                predictor.file, Observed.joined(self._windows), unlabelled, np.arange(self._wanted)
            )
        except InputError as error:
            return predictor, Notice("uncalibrated", now_s, f"The model goes on as it was. {error}")
        message = f"Adapted to {self._wanted * self._window_s:g} s of this stream."
        message += file.manifest.adaptations[-1].caution
        return predictor.with_file(file), Notice("calibrated", now_s, message)
