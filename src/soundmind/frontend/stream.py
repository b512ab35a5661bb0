"""From blocks of one unbroken stretch to conditioned windows, for files and live sources alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from soundmind.errors import InputError, raise_together
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.faults import Fault, survey
from soundmind.frontend.repair import Watch, can_do_without, interpolate
from soundmind.recording import Array, Recording
from soundmind.signal.filters import RunningFilter
from soundmind.signal.resampling import RunningResampler
from soundmind.signal.windows import Windower

if TYPE_CHECKING:
    from soundmind.signal.cleaning import Cleaner

SHORTEST_STRETCH = 0.9
"""Beside a gap, a stretch must fill this share of a window."""
_FEWEST_SAMPLES = 8


@dataclass(frozen=True)
class Batch:
    """One or more windows of one length."""

    start_s: Array
    samples: Array
    """(windows, channels, samples), at the front end's rate."""
    fault: Array
    spectrum: Array
    """(windows, channels, bands): see `faults.survey`."""
    hops: Array
    """(windows, hops): for which of the hops that were asked for each window is cut."""
    interpolated: Array
    """(windows, channels): which were dead, railed or missing, and have been filled in."""


def channel_order(front_end: FrontEnd, channels: Sequence[str], name: str) -> list[int]:
    """Where the front end's channels lie among those of the source called `name`.

    One that is missing and can be interpolated has the place -1.
    """
    missing = [channel for channel in front_end.channels if channel not in channels]
    if missing and not (front_end.repairs and can_do_without(front_end.channels, missing)):
        raise InputError(
            f"{name} lacks {', '.join(missing)}, which the model needs. It has "
            f"{', '.join(channels) or 'no EEG'}. If the file names no channels, pass "
            "--channel-names; otherwise train a model on the shared ones, with --channels."
        )
    if front_end.channel_count not in (None, len(channels)):
        raise InputError(
            f"{name} has {len(channels)} channels, but the model was trained on files with "
            f"{front_end.channel_count} unnamed ones. Train it with --channel-names, so that "
            "channels can be matched by name."
        )
    return [-1 if name in missing else channels.index(name) for name in front_end.channels]


def rereferenced(samples: Array, front_end: FrontEnd) -> Array:
    """(..., channels, samples) less the mean of the front end's reference channels."""
    rows = [front_end.channels.index(name) for name in front_end.reference]
    return samples - samples[..., rows, :].mean(axis=-2, keepdims=True) if rows else samples


class Stream:
    """Gives the same windows however the stretch is cut into blocks.

    With `hops_s` it gives those of all these hops, and not those of the front end's own. If `order`
    lists the channels of several stretches of EEG, their windows take turns in a batch.
    """

    def __init__(
        self, front_end: FrontEnd, rate: float, order: Sequence[int], hops_s: Sequence[float] = ()
    ) -> None:
        self._front_end = front_end
        self._order = np.array(order, np.intp)
        self._too_slow = rate < front_end.least_rate
        self._dtype = np.float64 if front_end.modality == "eeg" else np.float32
        self._rows = len(order) if front_end.modality == "eeg" else 1
        self._resampler = RunningResampler(rate, front_end.rate, self._rows, self._dtype)
        self._filter = RunningFilter(front_end.sections) if front_end.sections else None
        self._watch = None
        if front_end.repairs:
            self._watch = Watch(front_end.width, rate, front_end.rate, front_end.window_s)
        self._hops = [front_end.samples_in(hop_s) for hop_s in hops_s or [front_end.hop_s]]
        shape = (self._rows, front_end.window_samples, *self._hops)
        self._raw, self._conditioned = Windower(*shape), Windower(*shape)
        self._first_sample: Array | None = None
        self._waiting: list[Array] = []
        self._received = self._due = 0
        self._cleaning = _Cleaning(front_end) if front_end.cleaning_opening_s else None

    def push(self, block: Array) -> list[Batch]:
        """Take (channels, samples) as the source has them; give the windows that are complete."""
        self.gather(block)
        return [] if self.can_wait() or not self._waiting else self._advance(last=False)

    def gather(self, block: Array) -> None:
        """Take a block, and leave its windows to the next `push` or to `finish`."""
        if not block.shape[-1]:
            return
        if self._front_end.modality == "sound":
            self._waiting.append(block.mean(axis=0, keepdims=True, dtype=self._dtype))
        else:
            picked: Array = block.take(self._order, axis=0).astype(self._dtype, copy=False)
            picked[self._order < 0] = 0
            self._waiting.append(picked)
        self._received += block.shape[-1]

    def can_wait(self, further: int = 0) -> bool:
        """Whether no window is due yet, nor would be after so many `further` samples.

        Until then blocks are only gathered: a live source's are tiny, and a pass has a fixed cost.
        """
        return self._received + further < self._due

    def finish(self) -> list[Batch]:
        self._waiting.append(np.empty((self._rows, 0), self._dtype))
        return self._advance(last=True)

    def _advance(self, *, last: bool) -> list[Batch]:
        block = np.hstack(self._waiting) if self._waiting[1:] else self._waiting[0]
        self._waiting = []
        if self._watch:
            # With a limit of their own, users expect a spike to cost its window.
            block = self._watch.push(block, last=last, despike=not self._front_end.reject_uv)
        if not (block.size or last):
            return []
        if self._front_end.modality == "eeg" and block.size:
            # Headsets sit thousands of microvolts off zero, a step that would make filters ring.
            if self._first_sample is None:
                self._first_sample = block[:, :1].copy()
            block = block - self._first_sample
        raw = self._resampler.push(block, last=last)
        by_stretch = raw.reshape(self._rows // self._front_end.width, self._front_end.width, -1)
        conditioned = rereferenced(by_stretch, self._front_end).reshape(raw.shape)
        if self._filter:
            conditioned = self._filter.push(conditioned)
        starts, raw_windows = self._raw.push(raw)
        _, windows = self._conditioned.push(conditioned)
        cut = [starts, raw_windows, windows, starts[:, None] % self._hops == 0]
        if last and any(hops := self._raw.leaves_a_tail()):
            tail = [*self._raw.finish(), self._conditioned.finish()[1], np.array([hops])]
            cut = list(map(np.concatenate, zip(cut, tail, strict=True))) if len(starts) else tail
        batches = [self._batch(*cut)] if len(cut[0]) else []
        if self._cleaning:
            batches = self._cleaning.push(conditioned, batches, last=last)
        if not self._cleaning or self._cleaning.is_calibrated:
            self._due = self._resampler.inputs_for(self._raw.next_stop)
        return batches

    def _batch(self, starts: Array, raw: Array, windows: Array, hops: Array) -> Batch:
        front_end, stretches = self._front_end, self._rows // self._front_end.width
        raw, windows = (x.reshape(-1, front_end.width, x.shape[-1]) for x in (raw, windows))
        broken = np.zeros(raw.shape[:2], bool)
        if self._watch and (broken := self._watch.broken(starts, raw.shape[-1])).any():
            raw, windows = raw.copy(), windows.copy()
            interpolate(raw, broken, front_end.channels)
            interpolate(windows, broken, front_end.channels)
            # The broken channels were part of the reference.
            rows = broken.any(axis=1)
            windows[rows] = rereferenced(windows[rows], front_end)
        faults, spectrum = survey(raw, front_end.rate, front_end.modality)
        if (lacking := _FEWEST_SAMPLES - windows.shape[-1]) > 0:
            windows = np.pad(windows, [(0, 0), (0, 0), (0, lacking)], "edge")
        if front_end.baseline_s:
            first, last = (round(edge_s * front_end.rate) for edge_s in front_end.baseline_s)
            first = min(first, windows.shape[-1] - 1)
            windows = windows - windows[..., first : last + 1].mean(axis=-1, keepdims=True)
        if self._too_slow:
            faults[faults == Fault.NONE] = Fault.LOW_RATE
        if front_end.reject_uv:
            faults[np.ptp(windows, axis=-1).max(axis=-1) > front_end.reject_uv] = Fault.REJECTED
        starts, hops = starts.repeat(stretches), hops.repeat(stretches, axis=0)
        return Batch(starts / front_end.rate, windows, faults, spectrum, hops, broken)


class _Cleaning:
    """Holds windows back until the opening is complete, then cleans them and all that follow."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._rate = front_end.rate
        self._wanted = round((front_end.cleaning_opening_s or 0) * front_end.rate)
        self._opening: Array = np.empty((front_end.width, 0))
        self._waiting: list[Batch] = []
        self._cleaner: Cleaner | None = None

    @property
    def is_calibrated(self) -> bool:
        return self._cleaner is not None

    def push(self, block: Array, batches: list[Batch], *, last: bool) -> list[Batch]:
        from soundmind.signal.cleaning import calibrate

        if self._cleaner is None:
            self._opening = np.hstack([self._opening, block])[:, : self._wanted]
            self._waiting += batches
            if self._opening.shape[1] < self._wanted and not last:
                return []
            batches, self._waiting = self._waiting, []
            if self._opening.shape[1] < self._rate:
                return batches  # Under a second says nothing about what is usual.
            self._cleaner = calibrate(self._opening, self._rate)
        return [replace(batch, samples=self._cleaner(batch.samples)) for batch in batches]


def require_suitable(front_end: FrontEnd, recording: Recording) -> list[int]:
    """Raise unless the front end can take this recording. Returns its `channel_order`."""
    if recording.modality != front_end.modality:
        names = {"eeg": "EEG", "sound": "sound"}
        raise InputError(
            f"{recording.name} is {names[recording.modality]}, but the model takes "
            f"{names[front_end.modality]}. Use a model trained on {names[recording.modality]}."
        )
    if not recording.stretches():
        raise InputError(f"{recording.name} is lost or marked bad throughout. Leave it out.")
    return channel_order(front_end, recording.channels, recording.name)


def require_all_suitable(front_end: FrontEnd, recordings: Sequence[Recording]) -> None:
    """One error for each different cause, with the first recording that shows it."""
    problems: dict[str, list[str]] = defaultdict(list)
    for recording in recordings:
        try:
            require_suitable(front_end, recording)
        except InputError as error:
            problems[str(error).removeprefix(recording.name)].append(recording.name)
    raise_together(
        [
            names[0]
            + cause
            + (f" The same holds for {len(names) - 1:,} more." if names[1:] else "")
            for cause, names in problems.items()
        ]
    )


def cut_recording(
    front_end: FrontEnd, recording: Recording, hops_s: Sequence[float] = ()
) -> Iterator[Batch]:
    """A recording's windows, none of which spans a gap.

    Stretches shorter than a window are left out if there is a longer one.
    """
    order = require_suitable(front_end, recording)
    stretches = recording.stretches()
    longest = max(stop - start for start, stop in stretches)
    shortest = min(front_end.window_s * recording.rate, longest) * SHORTEST_STRETCH
    for start, stop in stretches:
        if stop - start < shortest:
            continue
        stream = Stream(front_end, recording.rate, order, hops_s)
        for batch in _cut_stretch(stream, recording, start, stop):
            yield replace(batch, start_s=batch.start_s + start / recording.rate)


def cut_together(front_end: FrontEnd, recordings: Sequence[Recording]) -> list[list[Batch]]:
    """What `cut_recording` gives for each of some short recordings.

    Trials of one length share a pass, whose fixed cost is many times the work on one of them.
    """
    alike, cut = defaultdict(list), {}
    if front_end.modality == "eeg" and not front_end.cleaning_opening_s:
        for number, recording in enumerate(recordings):
            if not recording.gaps:
                alike[recording.rate, recording.n_samples].append(number)
    for numbers in (numbers for numbers in alike.values() if numbers[1:]):
        batches = _cut_abreast(front_end, [recordings[number] for number in numbers])
        for turn, number in enumerate(numbers):
            own = slice(turn, None, len(numbers))
            cut[number] = [Batch(*(x[own] for x in vars(batch).values())) for batch in batches]
    return [
        cut.get(number) or list(cut_recording(front_end, recording))
        for number, recording in enumerate(recordings)
    ]


def _cut_abreast(front_end: FrontEnd, trials: Sequence[Recording]) -> list[Batch]:
    orders = np.array([require_suitable(front_end, trial) for trial in trials])
    rows = np.where(orders.ravel() < 0, -1, np.arange(orders.size))
    stream = Stream(front_end, trials[0].rate, rows.tolist())
    pairs = zip(trials, orders, strict=True)
    stream.gather(np.vstack([np.hstack(list(trial.blocks()))[order] for trial, order in pairs]))
    return stream.finish()


def _cut_stretch(stream: Stream, recording: Recording, start: int, stop: int) -> Iterator[Batch]:
    empty, left = True, stop - start
    for block in recording.blocks(start, stop):
        left -= block.shape[-1]
        # A pass has a fixed cost, so a short end shares the last one.
        if 2 * left < block.shape[-1]:
            stream.gather(block)
        elif batches := stream.push(block):
            empty = False
            yield from batches
    last = stream.finish()
    if empty and not last:
        raise InputError(
            f"{recording.name} has only {stop - start} samples in a row, too few to resample. "
            "Leave it out."
        )
    yield from last
