"""From a live source's events to predictions, by the code that predicts from files."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from soundmind.apps.live.alarm import Alarm
from soundmind.apps.live.calibration import Calibrator
from soundmind.apps.live.events import Absent, Detected, Dropped, Event, Marker, Notice, Opened
from soundmind.apps.live.trials import TrialCutter
from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.faults import Fault
from soundmind.frontend.stream import SHORTEST_STRETCH, Batch, Stream, channel_order
from soundmind.io.channels import pick_eeg
from soundmind.io.limits import MAX_RATE_HZ
from soundmind.phrases import listed
from soundmind.progress import one_blas_thread
from soundmind.recording import Array, Recording, channel_rows
from soundmind.runtime import events
from soundmind.runtime.model import Model
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import Part
from soundmind.runtime.prediction import Prediction
from soundmind.runtime.predictor import Outputs
from soundmind.runtime.safety import MOST_WINDOWS_PER_SAMPLE

Update: TypeAlias = Prediction | Notice

_MOST_UPSAMPLING = 16
# Windows are quicker together, and this bounds their memory.
_MOST_WINDOWS_AT_ONCE = 16
# No sensor gives more, and the squares of larger values overflow.
_LARGEST_VALUE = 1e12


def stream_refusal(manifest: Manifest) -> str | None:
    """Why the model cannot follow a stream, if it needs more than a signal."""
    if not manifest.front_end.side_steps:
        return None
    return (
        f"This {manifest.model} model reads text or a face beside the signal, so it cannot stream. "
        "Use predict on files."
    )


def require_rate(front_end: FrontEnd, rate: float, name: str) -> None:
    lowest = front_end.rate / _MOST_UPSAMPLING
    if not lowest <= rate <= MAX_RATE_HZ:
        raise InputError(
            f"{name} has a sampling rate of {rate:g} Hz, but the model works at "
            f"{front_end.rate:g} Hz and takes {lowest:g} to {MAX_RATE_HZ:,} Hz. Check the rate."
        )


class Session:
    """One source, followed through its gaps. No window spans a gap.

    `every_s` is the time between windows, by default the model's own. `alert` names a class, a tag
    or a limit such as `>7` to raise an alert for, once it has held for `hold_s`, and again every
    `repeat_s` while it lasts. `channels` are those of a sound to use. After `calibrate_s` of
    signal, the model adapts to it.

    A model of epochs classifies the trial around each `Marker`, or with `every_s` the latest
    trial's worth of signal. `at_markers` has a model of trials that came cut do the former too.
    """

    def __init__(
        self,
        model: Model,
        *,
        every_s: float | None = None,
        alert: str | None = None,
        hold_s: float = 10.0,
        repeat_s: float | None = None,
        channels: Sequence[str] | None = None,
        at_markers: bool = False,
        calibrate_s: float | None = None,
    ) -> None:
        if refusal := stream_refusal(model.manifest):
            raise InputError(refusal)
        if channels and model.manifest.front_end.modality == "eeg":
            raise InputError("A model of EEG finds its own channels. Leave out --channels.")
        if repeat_s is not None and alert is None:
            raise InputError("--repeat repeats an alert. Name its class with --alert.")
        self._predictor, self._channels = model.predictor, listed(channels)
        trials = model.trials
        if at_markers and (every_s is not None or not trials):
            raise InputError("Markers are for a model of trials, and do not go with --every.")
        self._trials = trials if trials and (trials.epoch or at_markers) else None
        self.at_markers = bool(self._trials) and every_s is None
        self._every_s, self._front_end = every_s, model.manifest.front_end
        if every_s is not None:
            _check_pace(
                every_s, self._trials.length_s if self._trials else self._front_end.window_s
            )
            if not self._trials:
                self._front_end = self._front_end.model_copy(update={"hop_s": every_s})
        self._alarm = (
            None if alert is None else Alarm(str(alert), hold_s, model.manifest.classes, repeat_s)
        )
        self._calibrator = None if calibrate_s is None else Calibrator(model.predictor, calibrate_s)
        self._detector: events.Detector | None = None
        if model.manifest.detects:
            self._detector = events.Detector(model.manifest, "", hop_s=every_s)
        self._source = Opened("", 1.0, ())
        self._rows: Array | None = None
        self._order: Array = np.empty(0, int)
        self._stream: Stream | None = None
        self._cutter: TrialCutter | None = None
        self._told: set[str] = set()
        self._opened_s, self._origin_s, self._received = 0.0, 0.0, 0
        self._has_predicted = self._is_interrupted = False

    def follow(self, source: Iterable[Event]) -> Iterator[Update]:
        for event in source:
            yield from self.feed(event)
        yield from self.finish()

    def feed(self, event: Event) -> list[Update]:
        """Take an `Opened`, then blocks of (channels, samples), `Dropped`, `Absent` or `Marker`."""
        match event:
            case Opened():
                return self._open(event)
            case Dropped(duration_s):
                return self._drop(duration_s)
            case Absent(message) if self._rows is None:
                return [Notice("waiting", self._now_s, message)]
            case Absent(message):
                return [*self._interrupt(), Notice("lost", self._now_s, message)]
            case Notice():
                return [replace(event, time=self._now_s)]
            case Marker(text, at_s):
                if not (self._cutter and self.at_markers):
                    raise InputError("This stream is not classified at markers. Send none.")
                self._cutter.mark(text, self._now_s - self._opened_s if at_s is None else at_s)
                return self._classify()
        return self._push(event)

    def is_quick(self, block: Array) -> bool:
        """Whether feeding this block would only set it aside, with nothing to compute."""
        return bool(self._stream and self._stream.can_wait(block.shape[-1]) and _is_in_range(block))

    def finish(self) -> list[Update]:
        """The last window, which ends with the stream. A stream shorter than a window is one."""
        return [*self._classify(last=True), *self._end_stretch(keep_short=not self._has_predicted)]

    @property
    def _now_s(self) -> float:
        return round(self._origin_s + self._received / self._source.rate, 6)

    def _open(self, source: Opened) -> list[Update]:
        require_rate(self._front_end, source.rate, source.name)
        if self._alarm and source.rate < self._front_end.least_rate:
            raise InputError(
                f"At {source.rate:g} Hz, {source.name} lacks frequencies that the model was "
                "trained on, so no window could raise the alert. Record at "
                f"{math.ceil(self._front_end.least_rate)} Hz or more."
            )
        rows, reading = np.arange(len(source.channels)), self._predictor.manifest.reading
        if self._front_end.modality == "eeg":
            eeg = pick_eeg(source.channels, self._front_end.channels)
            order = np.array(channel_order(self._front_end, list(eeg.values()), source.name))
            is_present = order >= 0
            rows = np.array(list(eeg))[order[is_present]]
            # Each of the model's channels among those rows, or -1 if it is to be interpolated.
            self._order = np.where(is_present, np.cumsum(is_present) - 1, -1)
        elif wanted := self._channels or reading.sound_channels(source.channels):
            rows = np.array(channel_rows(source.name, source.channels, wanted))
        updates = [*self._classify(last=True), *self._end_stretch()]
        self._source, self._rows = source, rows
        self._opened_s = self._origin_s = self._origin_s + source.after_s
        if self._trials:
            self._cutter = TrialCutter(self._trials, source.rate, self._every_s)
        message = f"Reading {source.name} at {source.rate:g} Hz."
        return [*updates, Notice("connected", self._now_s, message)]

    def _drop(self, duration_s: float, cause: str = "Samples were dropped") -> list[Update]:
        # A gap that goes on over many blocks is reported once.
        is_news = self._received > 0 or not self._is_interrupted
        updates = self._interrupt()
        if is_news:
            message = f"{cause}. Predictions pause until a whole window has come."
            updates.append(Notice("dropped", self._now_s, message))
        self._origin_s += duration_s
        return updates

    def _push(self, block: Array) -> list[Update]:
        if self._rows is None or block.ndim != 2 or len(block) != len(self._source.channels):
            raise InputError(
                f"A block of shape {block.shape} does not fit the {len(self._source.channels)} "
                "channels that were opened. Send Opened first, then (channels, samples)."
            )
        # Files are interleaved, and the order in memory decides how a mean of channels rounds.
        picked = block.T.take(self._rows, axis=1).T
        is_whole = _is_in_range(picked)
        # Half a window is too short to hold one between two missing values.
        piece_s = self._front_end.window_s / 2
        if is_whole and not self._cutter:
            piece_s = _MOST_WINDOWS_AT_ONCE * self._front_end.hop_s
        size = max(1, int(piece_s * self._source.rate))
        updates: list[Update] = []
        for first in range(0, picked.shape[1], size):
            piece = picked[:, first : first + size]
            if not (is_whole or _is_in_range(piece)):
                missing = np.flatnonzero(~(np.abs(piece) < _LARGEST_VALUE).all(axis=0))
                updates += self._advance(piece[:, : missing[0]])
                duration_s = float(missing[-1] + 1 - missing[0]) / self._source.rate
                updates += self._drop(duration_s, "Samples are missing or out of range")
                piece = piece[:, missing[-1] + 1 :]
            updates += self._advance(piece)
        return updates

    def _advance(self, block: Array) -> list[Update]:
        if not block.shape[1]:
            return []
        if self._cutter:
            place = round((self._origin_s - self._opened_s) * self._source.rate) + self._received
            self._cutter.push(block, place)
            self._received += block.shape[1]
            return self._classify()
        if self._stream is None:
            self._stream = Stream(self._front_end, self._source.rate, self._order.tolist())
        self._received += block.shape[1]
        if self._stream.can_wait(block.shape[1]):
            self._stream.gather(block)
            return []
        with one_blas_thread(look_for_libraries=False):
            return self._predict(self._stream.push(block))

    def _interrupt(self) -> list[Update]:
        updates = self._end_stretch()
        self._is_interrupted = True
        return updates

    def _end_stretch(self, *, keep_short: bool = False) -> list[Update]:
        duration_s = self._received / self._source.rate
        is_kept = keep_short or duration_s >= SHORTEST_STRETCH * self._front_end.window_s
        updates = self._predict(self._stream.finish()) if self._stream and is_kept else []
        if self._detector:
            updates += _detected(self._detector.finish(), self._now_s)
        self._stream, self._origin_s, self._received = None, self._origin_s + duration_s, 0
        if self._cutter:
            self._cutter.interrupt()
        if self._alarm:
            self._alarm.reset()
        return updates

    def _predict(self, batches: list[Batch]) -> list[Update]:
        updates: list[Update] = []
        for batch in batches:
            timed = replace(batch, start_s=batch.start_s + self._origin_s)
            arrays = self._predictor.extractor.arrays(timed)
            # One at a time, so that the model changes at the same window however the blocks fall.
            while self._calibrator and len(arrays["fault"]):
                outputs, embedding = self._predictor.embedded({k: v[:1] for k, v in arrays.items()})
                updates += self._answer(outputs)
                if done := self._calibrator.see(outputs, embedding):
                    (self._predictor, notice), self._calibrator = done, None
                    updates.append(notice)
                arrays = {name: array[1:] for name, array in arrays.items()}
            if len(arrays["fault"]):
                outputs = self._predictor.outputs(arrays)
                if self._detector:
                    self._detector.push(timed, outputs)
                updates += self._answer(outputs)
        return updates

    def _answer(self, outputs: Outputs) -> Iterator[Update]:
        windows = self._predictor.by_window(outputs, Part(Recording.blank(self._source.name)))
        spans_s = zip(outputs.start_s.tolist(), outputs.stop_s.tolist(), strict=True)
        for prediction, fault, span_s in zip(windows, outputs.fault, spans_s, strict=True):
            if self._detector:
                # So that alerts, too, allow for the site's background.
                prediction = replace(prediction, labels=self._detector.labels_at(span_s[0]))
            yield from self._announced(prediction, fault, span_s)
            if self._detector:
                yield from _detected(self._detector.ended_at(span_s[0]), span_s[1])

    def _classify(self, *, last: bool = False) -> list[Update]:
        """The trials whose time is over."""
        updates: list[Update] = []
        for place, samples in self._cutter.cut(last=last) if self._cutter else ():
            start_s = self._opened_s + place / self._source.rate
            if samples is None:
                message = f"The trial from {start_s:.2f} s lacks samples, and is left out."
                updates.append(Notice("skipped", self._now_s, message))
            else:
                updates += self._answer_trial(samples, start_s)
        return updates

    def _answer_trial(self, samples: Array, start_s: float) -> Iterator[Update]:
        """It is conditioned by itself, as `predict` does it."""
        predictor, rate = self._predictor, self._source.rate
        stream = Stream(self._front_end, rate, self._order.tolist())
        stream.gather(samples)
        timed = [replace(batch, start_s=batch.start_s + start_s) for batch in stream.finish()]
        if not (batches := list(map(predictor.extractor.arrays, timed))):
            return
        outputs = list(map(predictor.outputs, batches))
        span_s = round(start_s, 9), round(start_s + samples.shape[1] / rate, 9)
        part = Part(Recording.blank(self._source.name), None, *span_s)
        fault = np.bincount(np.concatenate([own.fault for own in outputs])).argmax()
        yield from self._announced(predictor.pooled(outputs, part), int(fault), span_s)
        for arrays in batches:
            for row in range(len(arrays["fault"])):
                window = {name: array[row : row + 1] for name, array in arrays.items()}
                if self._calibrator and (done := self._calibrator.see(*predictor.embedded(window))):
                    (self._predictor, notice), self._calibrator = done, None
                    yield notice

    def _announced(
        self, prediction: Prediction, fault: int, span_s: tuple[float, float]
    ) -> Iterator[Update]:
        """The prediction, with the notices that come before and after it."""
        now_s = round(span_s[1], 6)
        if self._is_interrupted:
            yield Notice("recovered", now_s, "Predicting again.")
        self._has_predicted, self._is_interrupted = True, False
        messages = {finding.message for finding in prediction.findings}
        yield from (Notice("repaired", now_s, news) for news in sorted(messages - self._told))
        self._told = messages
        yield prediction
        if self._alarm:
            counts = fault in (Fault.NONE, Fault.INTERPOLATED)
            yield from self._alarm.see(prediction if counts else None, *span_s)


def _detected(ended: Iterable[events.Event], now_s: float) -> Iterator[Detected]:
    for each in ended:
        message = (
            f"{each.label} from {each.start:.1f} to {each.stop:.1f} s ({each.confidence:.0%})."
        )
        fields = each.start, each.stop, each.label, each.confidence, each.level
        yield Detected("detected", round(float(now_s), 6), message, *fields)


def _is_in_range(block: Array) -> bool:
    return np.abs(block).max(initial=0) < _LARGEST_VALUE


def _check_pace(every_s: float, window_s: float) -> None:
    shortest_s = window_s / MOST_WINDOWS_PER_SAMPLE
    if not shortest_s <= every_s <= window_s:
        raise InputError(
            f"The model cannot predict every {every_s:g} s. With windows of {window_s:g} s, give "
            f"{shortest_s:g} to {window_s:g}."
        )
