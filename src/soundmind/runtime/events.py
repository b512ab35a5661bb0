"""The events in a long recording: when each class occurs, how surely and how loudly."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, compress
from typing import Any, TypeAlias

import numpy as np

from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.faults import Fault
from soundmind.frontend.stream import Batch
from soundmind.io.start_times import start_time, time_at
from soundmind.progress import track
from soundmind.recording import Array
from soundmind.runtime.decisions import Calibration
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import Part
from soundmind.runtime.prediction import Prediction
from soundmind.runtime.predictor import Outputs, Predictor
from soundmind.runtime.votes import TICKS_PER_WINDOW, Window, find_stretches
from soundmind.tasks.events.target import HOUR_S, EventDecider
from soundmind.tasks.events.tracker import Detection, Meter, Tracker, envelope

LEVEL_UNITS = {"sound": "dBFS", "eeg": "µV"}

_HOPS_PER_WINDOW = 4
_LEAST_SITE_S = 60

OnWindow = Callable[[Prediction], object]
Stretches: TypeAlias = list[tuple[float, float]]
"""Starts and stops, in seconds."""


@dataclass(frozen=True)
class Event:
    """A stretch of a recording in which `monitor` found a class.

    Attributes
    ----------
    path : str
        The recording.
    start, stop : float
        In seconds from the start of the file.
    label : str
        The class.
    confidence : float
        The class's mean probability in the windows that voted, the unsure ones included. A detector
        gives its highest.
    level : float
        The RMS of what the model heard: dBFS for sound, and microvolts for EEG.
    clock : str or None
        The date and time of its start, in ISO 8601, if the file or its name says when it began.

    Examples
    --------
    >>> event = soundmind.monitor(model, "long.edf").events[-1]
    >>> event.label, event.stop
    ('tense', 60.0)
    """

    path: str
    start: float
    stop: float
    label: str
    confidence: float
    level: float
    clock: str | None = None


@dataclass(frozen=True)
class Track:
    """One recording's events."""

    name: str
    duration_s: float
    events: Sequence[Event]
    unsure: Sequence[tuple[float, float]] = ()
    """Where a classifier heard something and was sure of no class, in seconds."""
    started: datetime | None = None
    """The clock time of the first sample."""
    top_hz: float = 0.0
    """The highest frequency that both the recording and the model have."""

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


class Detector:
    """A model of events, following one recording or stream.

    `origin_s` is added to the windows' times, and `hop_s` is the time between them.
    """

    def __init__(
        self, manifest: Manifest, path: str, *, origin_s: float = 0, hop_s: float | None = None
    ) -> None:
        decider, front_end = manifest.calibration.decider, manifest.front_end
        assert isinstance(decider, EventDecider)
        self._manifest, self._path, self._origin_s = manifest, path, origin_s
        self._is_sound = front_end.modality == "sound"
        self._meter = Meter(decider.usual, hop_s or front_end.hop_s, is_sound=self._is_sound)
        self._tracker = Tracker(decider.thresholds, is_sound=self._is_sound)

    def push(self, batch: Batch, outputs: Outputs) -> list[Event]:
        """Take the next windows, and give the events that have ended."""
        return self._events(self._tracker.push(self._meter.measure(*tracked(batch, outputs))))

    def labels_at(self, start_s: float) -> list[Any]:
        """The classes whose events were going on in a window of the last `push`."""
        values = self._manifest.target.values
        return [values[number] for number in self._tracker.present.get(start_s, ())]

    def ended_at(self, start_s: float) -> list[Event]:
        """The events that a window of the last `push` showed to be over."""
        return self._events(self._tracker.ended.get(start_s, ()))

    def finish(self) -> list[Event]:
        """The events that were still going on."""
        return self._events(self._tracker.finish())

    def _events(self, detections: Iterable[Detection]) -> list[Event]:
        return [
            Event(
                self._path,
                round(self._origin_s + each.start_s, 3),
                round(self._origin_s + each.stop_s, 3),
                self._manifest.classes[each.label],
                round(each.confidence, 3),
                _level(each.power, is_sound=self._is_sound),
            )
            for each in detections
        ]


def tracked(batch: Batch, outputs: Outputs) -> list[Array]:
    """What `Meter.measure` takes, of the windows that are usable and on the first hop."""
    counts = batch.hops[:, 0] & ~np.isin(outputs.fault, (Fault.FLAT, Fault.REJECTED))
    columns = outputs.learner, outputs.start_s, outputs.stop_s, envelope(batch.samples)
    return [column[counts] for column in columns]


def tracked_part(predictor: Predictor, part: Part) -> list[Array]:
    """The same for all of a part."""
    batches = (
        tracked(*pair) for pair in _judged(predictor, part, predictor.manifest.front_end.hop_s)
    )
    return list(map(np.concatenate, zip(*batches, strict=True)))


def at_site(predictor: Predictor, source: Any) -> Calibration:
    """A detector's calibration with new thresholds, from recordings of a site's own background."""
    from soundmind.runtime.sources import Sources

    calibration, hop_s = predictor.manifest.calibration, predictor.manifest.front_end.hop_s
    assert isinstance(calibration.decider, EventDecider)
    parts = chain.from_iterable(Sources(source, predictor.manifest).open())
    stretches = [tracked_part(predictor, part)[0] for part in parts]
    if (heard_s := hop_s * sum(map(len, stretches))) < 0.9 * _LEAST_SITE_S:
        raise InputError(
            f"--background holds {heard_s:.0f} s of usable signal, and thresholds need "
            f"{_LEAST_SITE_S} s or more. Give a few minutes in which no event happens."
        )
    decider = calibration.decider.at_site(stretches, hop_s)
    return calibration.model_copy(update={"decider": decider})


def find_events(
    predictor: Predictor,
    part: Part,
    *,
    hop_s: float | None = None,
    on_window: OnWindow | None = None,
    unsure: Stretches | None = None,
    description: str = "Finding events",
) -> Iterator[Event]:
    """Each event as it ends, in memory that does not grow with the length.

    The model judges a window every `hop_s`: by default a detector at its own pace, and a classifier
    every quarter of a window. `on_window` is called with each prediction of `Model.timeline`, which
    come from the same pass. A classifier adds its doubts to `unsure`.
    """
    manifest, recording = predictor.manifest, part.recording
    front_end, detects = manifest.front_end, manifest.detects
    if hop_s is None:
        hop_s = min(front_end.hop_s, front_end.window_s / (1 if detects else _HOPS_PER_WINDOW))
    if not front_end.window_s / TICKS_PER_WINDOW <= hop_s <= front_end.window_s:
        raise InputError(
            f"The hop cannot be {hop_s:g} s. For this model it lies between "
            f"{front_end.window_s / TICKS_PER_WINDOW:g} and {front_end.window_s:g} s."
        )
    batches = track(
        _judged(predictor, part, hop_s, on_window),
        description,
        total=round(recording.duration_s),
        position=lambda pair: pair[0].start_s[-1],
    )
    origin_s, started = recording.offset / recording.rate, start_time(recording)
    if detects:
        events = _detected(
            Detector(manifest, recording.name, origin_s=origin_s, hop_s=hop_s), batches
        )
    elif manifest.target.task == "tags":
        events = _tagged(predictor, batches, hop_s, recording.name, origin_s)
    else:
        doubts = [] if unsure is None else unsure
        windows = _voting(predictor, batches, hop_s, origin_s, doubts)
        events = merge_windows(windows, front_end, manifest.classes, recording.name, origin_s)
    return (replace(event, clock=time_at(started, event.start)) for event in events)


def _judged(
    predictor: Predictor, part: Part, hop_s: float, on_window: OnWindow | None = None
) -> Iterator[tuple[Batch, Outputs]]:
    hops_s = (hop_s, predictor.manifest.front_end.hop_s) if on_window else (hop_s,)
    for batch, arrays in predictor.extractor.extract_batches(part, hops_s=hops_s):
        outputs = predictor.outputs(arrays)
        if on_window:
            for prediction in compress(predictor.by_window(outputs, part), batch.hops[:, 1]):
                on_window(prediction)
        yield batch, outputs


def _detected(detector: Detector, batches: Iterable[tuple[Batch, Outputs]]) -> Iterator[Event]:
    for batch, outputs in batches:
        yield from detector.push(batch, outputs)
    yield from detector.finish()


@dataclass
class _TagRun:
    """One tag's windows so far, with the sums of their probabilities and powers."""

    start_s: float
    stop_s: float = 0.0
    windows: int = 0
    probability: float = 0.0
    power: float = 0.0


def _tagged(
    predictor: Predictor,
    batches: Iterable[tuple[Batch, Outputs]],
    hop_s: float,
    path: str,
    origin_s: float,
) -> Iterator[Event]:
    """Each tag's unbroken runs of windows, which may overlap those of other tags."""
    manifest, runs, last_stop_s = predictor.manifest, dict[int, _TagRun](), -math.inf

    def ended(tag: int) -> Event:
        run = runs.pop(tag)
        return Event(
            path,
            round(origin_s + run.start_s, 3),
            round(origin_s + run.stop_s, 3),
            manifest.classes[tag],
            round(run.probability / run.windows, 3),
            _level(run.power / run.windows, is_sound=manifest.front_end.modality == "sound"),
        )

    for batch, outputs in batches:
        verdicts = enumerate(predictor.window_verdicts(outputs))
        for index, verdict in compress(verdicts, batch.hops[:, 0]):
            start_s, stop_s = float(outputs.start_s[index]), float(outputs.stop_s[index])
            is_usable = outputs.fault[index] not in (Fault.FLAT, Fault.REJECTED)
            given = np.flatnonzero(verdict.answer & is_usable).tolist()
            # A window speaks for its middle, except at the edge of a recording or of a gap.
            if start_s >= last_stop_s + 1e-3:
                yield from map(ended, sorted(runs))
            else:
                start_s += max(stop_s - start_s - hop_s, 0) / 2
            for tag in sorted(runs.keys() - given):
                runs[tag].stop_s = start_s
                yield ended(tag)
            power, last_stop_s = float(batch.samples[index].var(axis=-1).mean()), stop_s
            for tag in given:
                run = runs.setdefault(tag, _TagRun(start_s))
                run.stop_s = stop_s
                run.windows += 1
                run.probability += float(verdict.shown[tag])
                run.power += power
    yield from map(ended, sorted(runs))


def _voting(
    predictor: Predictor,
    batches: Iterable[tuple[Batch, Outputs]],
    hop_s: float,
    origin_s: float,
    unsure: Stretches,
) -> Iterator[Window]:
    for batch, outputs in batches:
        verdicts = enumerate(predictor.window_verdicts(outputs))
        for index, verdict in compress(verdicts, batch.hops[:, 0]):
            start_s, samples = float(batch.start_s[index]), batch.samples[index]
            if not verdict.is_clear and outputs.fault[index] != Fault.FLAT:
                # A window speaks for its middle, and the first one for all before that too.
                stop_s = float(outputs.stop_s[index])
                margin_s = max(stop_s - start_s - hop_s, 0) / 2
                first_s = origin_s + start_s + margin_s * (start_s > 0)
                if unsure and unsure[-1][0] <= first_s <= unsure[-1][1] + 1e-3:
                    first_s = unsure.pop()[0]
                unsure.append((round(first_s, 3), round(origin_s + stop_s - margin_s, 3)))
            yield Window(start_s, samples, verdict.support, verdict.shown, verdict.is_clear)


def outside(stretches: Stretches, events: Sequence[Event]) -> Stretches:
    """What is left of the stretches beside a classifier's events. Both are in order of time."""
    left, following = [], 0
    for start_s, stop_s in stretches:
        while following < len(events) and events[following].start < stop_s:
            event = events[following]
            left.append((start_s, event.start))
            start_s = max(start_s, event.stop)
            if event.stop > stop_s:
                break
            following += 1
        left.append((start_s, stop_s))
    return [(start_s, stop_s) for start_s, stop_s in left if stop_s > start_s]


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
        yield Event(
            path,
            start=round(origin_s + stretch.start * tick_s, 3),
            stop=round(origin_s + stretch.stop * tick_s, 3),
            label=classes[stretch.winner],
            confidence=round(stretch.probability / stretch.weight, 3),
            level=_level(stretch.energy / (stretch.stop - stretch.start), is_sound=is_sound),
        )


def _level(power: float, *, is_sound: bool) -> float:
    return round(float(10 * np.log10(power)), 1) if is_sound else float(f"{power**0.5:.3g}")
