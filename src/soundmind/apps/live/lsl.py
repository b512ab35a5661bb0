"""Lab Streaming Layer: reading a stream, and publishing predictions."""

import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from soundmind.apps.live.events import Absent, Event, Notice, Opened
from soundmind.apps.live.session import Update
from soundmind.apps.live.stamps import StampWatch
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
    modality: Modality, name: str | None = None, *, channel_names: Sequence[str] | None = None
) -> Iterator[Event]:
    """Follow the stream of that name or source ID, or the only one of the modality, forever."""
    pylsl = _pylsl()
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
            last_heard = yield from _read(pylsl, found[0], modality, hints, last_heard)


def _read(
    pylsl: ModuleType, info: Any, modality: Modality, hints: Hints, last_heard: float | None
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
                    yield replace(opened, after_s=now - (last_heard or now))
                yield from watch.push(values.T[rows] * scales, stamps_s)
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
