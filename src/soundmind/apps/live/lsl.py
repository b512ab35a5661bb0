"""Lab Streaming Layer: reading a stream, and publishing predictions."""

import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from soundmind.apps.live.events import Absent, Dropped, Event, Marker, Notice, Opened
from soundmind.apps.live.session import Update
from soundmind.apps.live.stamps import StampWatch
from soundmind.apps.live.trials import LATEST_MARKER_S, MOST_WAITING
from soundmind.cells import as_text
from soundmind.errors import InputError, SoundmindError, import_extra
from soundmind.io.channels import Hints, microvolts_per_lsl
from soundmind.io.refusals import naming
from soundmind.phrases import listed
from soundmind.recording import Array, Modality

_VALUE_CHANNELS = ("value", "low", "high")
_TYPES = {"eeg": "EEG", "sound": "Audio"}
_SEARCH_S = 1.0
_SILENT_S = 2.0
# A pulled cable closes no connection, so a long silence ends it here.
_ABANDON_S = 10.0
# Past this backlog LSL drops samples, which is better than predictions that come ever later.
_BACKLOG_S = 30


def read_lsl(
    modality: Modality,
    name: str | None = None,
    *,
    channel_names: Sequence[str] | None = None,
    markers: str | None = None,
) -> Iterator[Event]:
    """Follow the stream of that name or source ID, or the only one of the modality, forever.

    `markers` names a stream of markers to follow too. If it is empty, the only one is taken.
    """
    pylsl = _pylsl()
    marking = None if markers is None else _Markers(pylsl, markers)
    hints = Hints(channel_names=listed(channel_names))
    identity, last_heard = None, None
    yield Absent(f"Looking for an LSL stream {name or 'of type ' + _TYPES[modality]}.")
    while True:
        found = [
            info
            for info in pylsl.resolve_streams(_SEARCH_S)
            if _is_wanted(info, modality, name) and identity in (None, _identity(info))
        ]
        if len(found) > 1 and identity is None:
            names = ", ".join(sorted(map(repr, map(_identity, found))))
            raise InputError(f"Several LSL streams fit: {names}. Pick a name or ID with --lsl.")
        if found:
            # From now on only this source will do: another headset is another person.
            identity = _identity(found[0])
            last_heard = yield from _read(pylsl, found[0], modality, hints, last_heard, marking)


def _read(
    pylsl: ModuleType,
    info: Any,
    modality: Modality,
    hints: Hints,
    last_heard: float | None,
    markers: "_Markers | None",
) -> Generator[Event, None, float | None]:
    """One connection. Returns when its last samples came."""
    inlet = pylsl.StreamInlet(info, max_buflen=_BACKLOG_S, recover=False, as_numpy=True)
    watch, quiet_since = None, time.monotonic()
    try:
        opened, rows, scales = _describe(pylsl, inlet.info(_SILENT_S), modality, hints)
        inlet.open_stream(_SILENT_S)
        while time.monotonic() - quiet_since < _ABANDON_S:
            values, stamps_s = inlet.pull_chunk(0.1, round(opened.rate) + 1, min_samples=1)
            now = time.monotonic()
            if len(stamps_s):
                if watch is None:
                    watch = StampWatch(opened.rate)
                    clock = _SampleClock(opened.rate)
                    yield replace(opened, after_s=now - (last_heard or now))
                events = list(watch.push(values.T[rows] * scales, stamps_s))
                yield from events
                if markers:
                    clock.advance(stamps_s + inlet.time_correction(_SILENT_S), events)
                    yield from markers.placed(clock)
                last_heard = quiet_since = time.monotonic()
            elif watch and now - quiet_since > _SILENT_S:
                watch = None
                yield Absent(f"{opened.name} has gone silent. Waiting for it.")
    except (pylsl.util.LostError, pylsl.util.TimeoutError):
        if watch:
            yield Absent(f"The LSL stream {info.name()} is lost. Waiting for it.")
    finally:
        inlet.close_stream()
    return last_heard


class _SampleClock:
    """Turns time stamps into seconds since a connection's first sample."""

    def __init__(self, rate: float) -> None:
        self._rate, self._now_s = rate, 0.0
        self._held_s: Array = np.empty(0)
        self._recent: deque[tuple[Array, Array]] = deque()

    def advance(self, stamps_s: Array, events: Sequence[Array | Dropped]) -> None:
        """Take the stamps of the samples that have come, and what `StampWatch` has let through."""
        self._held_s = np.concatenate([self._held_s, stamps_s])
        for event in events:
            if isinstance(event, Dropped):
                self._now_s += event.duration_s
                continue
            own, self._held_s = np.split(self._held_s, [event.shape[1]])
            self._recent.append((own, self._now_s + np.arange(len(own)) / self._rate))
            self._now_s += len(own) / self._rate
        while len(self._recent) > 1 and self._recent[0][1][-1] < self._now_s - LATEST_MARKER_S:
            self._recent.popleft()

    def has_passed(self, stamp_s: float) -> bool:
        return bool(self._recent and self._recent[-1][0][-1] >= stamp_s)

    def seconds(self, stamp_s: float) -> float:
        """From the nearest sample, since no headset runs at exactly its nominal rate."""
        stamps_s, times_s = map(np.concatenate, zip(*self._recent, strict=True))
        nearest = np.abs(stamps_s - stamp_s).argmin()
        return float(times_s[nearest] + stamp_s - stamps_s[nearest])


class _Markers:
    """Follows a stream of markers, which may come and go while the samples run."""

    def __init__(self, pylsl: ModuleType, name: str) -> None:
        self._pylsl, self._name = pylsl, name
        self._resolver = pylsl.ContinuousResolver()
        self._inlet: Any = None
        self._identity: tuple[str, str] | None = None
        self._waiting: deque[tuple[float, str]] = deque(maxlen=MOST_WAITING)
        self._next_search_s = 0.0
        self._is_missed = False

    def placed(self, clock: _SampleClock) -> Iterator[Marker | Notice]:
        """The markers whose moment the samples have reached."""
        try:
            if self._inlet is None and time.monotonic() > self._next_search_s:
                yield from self._connect()
            while self._inlet and (found := self._inlet.pull_sample(0.0))[0]:
                stamp_s = found[1] + self._inlet.time_correction(_SILENT_S)
                self._waiting.append((stamp_s, as_text(found[0][0])))
        except (self._pylsl.util.LostError, self._pylsl.util.TimeoutError):
            self._inlet = None
        while self._waiting and clock.has_passed(self._waiting[0][0]):
            stamp_s, text = self._waiting.popleft()
            yield Marker(text, clock.seconds(stamp_s))

    def _connect(self) -> Iterator[Notice]:
        self._next_search_s = time.monotonic() + _SEARCH_S / 4
        found = [info for info in self._resolver.results() if self._is_wanted(info)]
        if len(found) > 1 and self._identity is None:
            names = ", ".join(sorted(map(repr, map(_identity, found))))
            raise InputError(f"Several LSL streams of markers fit: {names}. Pick with --markers.")
        if found:
            inlet = self._pylsl.StreamInlet(found[0], recover=False)
            inlet.open_stream(_SILENT_S)
            self._inlet, self._identity, self._is_missed = inlet, _identity(found[0]), False
            yield Notice("connected", 0.0, f"Reading the markers of {found[0].name()}.")
        elif not self._is_missed:
            self._is_missed = True
            wanted = f"an LSL stream {self._name or 'of type Markers'}"
            yield Notice("waiting", 0.0, f"Looking for {wanted}. --every S needs no markers.")

    def _is_wanted(self, info: Any) -> bool:
        if self._identity:
            # A stimulus program often has a new source ID each time that it is started.
            return info.name() == self._identity[0]
        if self._name:
            return self._name in _identity(info)
        return info.type().upper() == "MARKERS" and not info.source_id().startswith("soundmind ")


def _describe(
    pylsl: ModuleType, info: Any, modality: Modality, hints: Hints
) -> tuple[Opened, list[int], Array]:
    """The stream, the rows to keep, and their factors to microvolts or to full scale."""
    name, count = f"the LSL stream {info.name()}", info.channel_count()
    if info.channel_format() == pylsl.cf_string or not info.nominal_srate() > 0:
        raise InputError(
            f"{info.name()!r} is no stream of samples at a regular rate. Pick another."
        )
    channels, channel = [], info.desc().child("channels").child("channel")
    while not channel.empty():
        channels.append([channel.child_value(tag) for tag in ("label", "type", "unit")])
        channel = channel.next_sibling("channel")
    labels, kinds, units = zip(
        *(channels if len(channels) == count else [("",) * 3] * count), strict=True
    )
    with naming(name):
        labels = labels if any(labels) and hints.channel_names is None else hints.names(count)
    rows = [row for row, kind in enumerate(kinds) if kind.upper() == "EEG"] or list(range(count))
    bits = {pylsl.cf_int8: 8, pylsl.cf_int16: 16, pylsl.cf_int32: 32}.get(info.channel_format(), 1)
    scales = [
        microvolts_per_lsl(units[row]) if modality == "eeg" else 2.0 ** (1 - bits) for row in rows
    ]
    opened = Opened(name, info.nominal_srate(), tuple(labels[row] for row in rows))
    return opened, rows, np.array(scales)[:, None]


def _is_wanted(info: Any, modality: Modality, name: str | None) -> bool:
    return name in _identity(info) if name else info.type().upper() == _TYPES[modality].upper()


def _identity(info: Any) -> tuple[str, str]:
    return info.name(), info.source_id()


class Publisher:
    """Two outlets: `name` has a channel for each class or tag, and `name-events` the notices.

    A regression has no classes, and its channels are value, low and high.
    """

    def __init__(self, name: str, classes: Sequence[str]) -> None:
        pylsl = _pylsl()
        kind, channels = ("Probabilities", classes) if classes else ("Values", _VALUE_CHANNELS)
        info = pylsl.StreamInfo(name, kind, len(channels), source_id=f"soundmind {name}")
        info.set_channel_labels(list(channels))
        self._answers = pylsl.StreamOutlet(info)
        events = f"{name}-events"
        self._events = pylsl.StreamOutlet(
            pylsl.StreamInfo(events, "Markers", 1, 0, "string", f"soundmind {events}")
        )

    def send(self, update: Update) -> None:
        if isinstance(update, Notice):
            self._events.push_sample([f"{update.event}: {update.message}"])
        else:
            values = [getattr(update, name) for name in _VALUE_CHANNELS]
            self._answers.push_sample(list(update.probabilities.values()) or values)


def _pylsl() -> ModuleType:
    try:
        return import_extra("pylsl", "live")
    except RuntimeError as error:
        raise SoundmindError(
            "pylsl cannot load liblsl. Install it (conda-forge has liblsl), and name the library "
            "in PYLSL_LIB."
        ) from error
