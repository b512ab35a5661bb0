"""The microphone, through PortAudio."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, Full, Queue
from types import ModuleType
from typing import Any

from soundmind.apps.live.events import Absent, Dropped, Event, Opened
from soundmind.errors import InputError, SoundmindError, import_extra
from soundmind.recording import Array

_CHUNK_S = 0.05
_SILENT_S = 2.0
_RETRY_S = 1.0
_BACKLOG_S = 30
# ALSA and Windows put the socket into the name, as in `USB Mic (hw:1,0)` and `Mic (2- USB)`.
_SOCKET = re.compile(r"(?<=hw:)\d+|(?<=\()\d+- ")


def read_microphone(device: str | None = None) -> Iterator[Event]:
    """Follow the default input, or the one with this number or these words in its name, forever."""
    sounddevice = _sounddevice()
    try:
        found = sounddevice.query_devices(
            int(device) if device and device.isdecimal() else device, "input"
        )
    except (ValueError, sounddevice.PortAudioError) as error:
        raise InputError(
            f"There is no such microphone ({error}). `python -m sounddevice` lists the devices; "
            "pick one with --device."
        ) from error
    last_heard, is_absent = None, False
    while True:
        cause = "it has gone silent"
        try:
            for index, event in enumerate(_read(sounddevice, found)):
                now = time.monotonic()
                if not index:
                    name, rate = f"the microphone {found['name']}", found["default_samplerate"]
                    yield Opened(name, rate, ("mono",), now - (last_heard or now))
                yield event
                last_heard, is_absent = time.monotonic(), False
        except sounddevice.PortAudioError as error:
            cause = str(error)
        if not is_absent:
            is_absent = True
            yield Absent(f"The microphone cannot be read: {cause}. Waiting for it.")
        time.sleep(_RETRY_S)
        while not (again := _find_again(sounddevice, found)):
            time.sleep(_RETRY_S)
        found = again


def _find_again(sounddevice: ModuleType, lost: dict[str, Any]) -> dict[str, Any] | None:
    """By name, since its number and the default input may now be another microphone's."""
    # PortAudio lists the devices only when it starts, and sounddevice has no public restart.
    with suppress(sounddevice.PortAudioError):
        sounddevice._terminate()
    try:
        sounddevice._initialize()
        alike = [
            device
            for device in sounddevice.query_devices()
            if device["max_input_channels"]
            and device["hostapi"] == lost["hostapi"]
            and _SOCKET.sub("", device["name"]) == _SOCKET.sub("", lost["name"])
        ]
    except sounddevice.PortAudioError:
        return None
    return max(alike, key=lambda device: device["name"] == lost["name"], default=None)


def _read(sounddevice: ModuleType, device: dict[str, Any]) -> Iterator[Array | Dropped]:
    """One opening of the device, until it falls silent."""
    rate = device["default_samplerate"]
    chunks: Queue[tuple[int | None, Array]] = Queue(round(_BACKLOG_S / _CHUNK_S))
    missed: int | None = None

    def receive(samples: Array, count: int, _time: Any, status: Any) -> None:
        nonlocal missed
        # PortAudio says that it lost samples, but not how many.
        if status.input_overflow:
            missed = missed or 0
        try:
            chunks.put_nowait((missed, samples.T.copy()))
            missed = None
        except Full:
            missed = (missed or 0) + count

    options = {"channels": 1, "dtype": "float32", "blocksize": round(_CHUNK_S * rate)}
    with sounddevice.InputStream(rate, device=device["index"], callback=receive, **options):
        while True:
            try:
                missed_before, chunk = chunks.get(timeout=_SILENT_S)
            except Empty:
                return
            if missed_before is not None:
                yield Dropped(missed_before / rate)
            yield chunk


def _sounddevice() -> ModuleType:
    try:
        return import_extra("sounddevice", "live")
    except OSError as error:
        raise SoundmindError(
            "The microphone needs PortAudio. On Debian or Ubuntu: apt install libportaudio2"
        ) from error
