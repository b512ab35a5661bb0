"""The events in a long recording: when each class occurs, how surely and how loudly."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.progress import track
from soundmind.recording import Array
from soundmind.runtime.model import Model, Prediction
from soundmind.runtime.parts import Part
from soundmind.runtime.votes import TICKS_PER_WINDOW, Window, find_stretches

HOUR_S = 3600
LEVEL_UNITS = {"sound": "dBFS", "eeg": "µV"}

_HOPS_PER_WINDOW = 4

OnWindow = Callable[[Prediction], object]


@dataclass(frozen=True)
class Event:
    path: str
    start: float
    """In seconds from the start of the file."""
    stop: float
    label: str
    confidence: float
    """The class's mean probability in the windows that voted, the unsure ones included."""
    level: float
    """The RMS of what the model heard: dBFS for sound, and microvolts for EEG."""


@dataclass(frozen=True)
class Track:
    """One recording's events."""

    name: str
    duration_s: float
    events: Sequence[Event]

    def seconds_by_hour(self, classes: Sequence[str]) -> Array:
        """(classes, hours), counted from the start of the recording."""
        edges = np.arange(max(math.ceil(self.duration_s / HOUR_S), 1) + 1) * HOUR_S
        seconds = np.zeros((len(classes), len(edges) - 1))
        for event in self.events:
            seconds[classes.index(event.label)] += np.diff(edges.clip(event.start, event.stop))
        return seconds


def clock(seconds: float, decimals: int = 0) -> str:
    """As in 1:02:03.4."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    width = 3 + decimals if decimals else 2
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:0{width}.{decimals}f}"


def find_events(
    model: Model, part: Part, *, hop_s: float | None = None, on_window: OnWindow | None = None
) -> Iterator[Event]:
    """The events in order of time, in memory that does not grow with the length.

    The model judges a window every `hop_s`, by default a quarter of a window. `on_window` is
    called with each prediction of `Model.timeline`, which come from the same pass.
    """
    front_end = model.manifest.front_end
    hop_s = min(front_end.hop_s, front_end.window_s / _HOPS_PER_WINDOW) if hop_s is None else hop_s
    if not front_end.window_s / TICKS_PER_WINDOW <= hop_s <= front_end.window_s:
        raise InputError(
            f"The hop cannot be {hop_s:g} s. For this model it lies between "
            f"{front_end.window_s / TICKS_PER_WINDOW:g} and {front_end.window_s:g} s."
        )
    recording = part.recording
    windows = track(
        _judged(model, part, hop_s, on_window),
        "Finding events",
        total=round(recording.duration_s),
        position=lambda window: window.start_s,
    )
    origin_s = recording.offset / recording.rate
    return merge_windows(windows, front_end, model.manifest.classes, recording.name, origin_s)


def _judged(model: Model, part: Part, hop_s: float, on_window: OnWindow | None) -> Iterator[Window]:
    hops_s = (hop_s, model.manifest.front_end.hop_s) if on_window else (hop_s,)
    for batch, arrays in model.extractor.extract_batches(part, hops_s=hops_s):
        outputs = model.outputs(arrays)
        if on_window:
            for prediction in compress(model.by_window(outputs, part), batch.hops[:, 1]):
                on_window(prediction)
        verdicts = enumerate(model.window_verdicts(outputs))
        for index, verdict in compress(verdicts, batch.hops[:, 0]):
            start_s, samples = float(batch.start_s[index]), batch.samples[index]
            yield Window(start_s, samples, verdict.support, verdict.shown, verdict.is_clear)


def merge_windows(
    windows: Iterable[Window],
    front_end: FrontEnd,
    classes: tuple[str, ...],
    path: str,
    origin_s: float = 0,
) -> Iterator[Event]:
    """The windows come in order of time."""
    tick_samples = max(front_end.window_samples // TICKS_PER_WINDOW, 1)
    tick_s = tick_samples / front_end.rate
    is_sound = front_end.modality == "sound"
    for stretch in find_stretches(windows, tick_samples, front_end.rate, is_sound=is_sound):
        if not stretch.is_event:
            continue
        power = stretch.energy / (stretch.stop - stretch.start)
        yield Event(
            path,
            start=round(origin_s + stretch.start * tick_s, 3),
            stop=round(origin_s + stretch.stop * tick_s, 3),
            label=classes[stretch.winner],
            confidence=round(stretch.probability / stretch.weight, 3),
            level=round(float(10 * np.log10(power)), 1) if is_sound else float(f"{power**0.5:.3g}"),
        )
