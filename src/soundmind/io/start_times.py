"""When a recording began, by its header or else by its name."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from soundmind.recording import Recording

_DATE = r"(?P<year>(?:19|20)\d\d)\D?(?P<month>\d\d)\D?(?P<day>\d\d)"
_TIME = r"(?P<hour>\d\d)\D?(?P<minute>\d\d)\D?(?P<second>\d\d)"
_IN_CHUNK = {
    # EBU Tech 3285 puts the date and the time after 320 bytes of description.
    b"bext": rf"(?s)^.{{320}}{_DATE}{_TIME}",
    b"LIST": rf"Recorded at {_TIME}[.\d]* (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}})",
    b"guan": rf"(?m)^Timestamp: *{_DATE}[T ]{_TIME}",
}
_IN_NAME = rf"(?<!\d){_DATE}[ _T$-]{_TIME}(?!\d)"
# Until 2019 an AudioMoth named its files by the Unix time, in hexadecimal.
_UNIX_NAME = r"5[89A-F][0-9A-F]{6}\.WAV"
_MOST_CHUNKS, _MOST_BYTES = 64, 4096
# A recorder whose clock was never set counts from 1970 or 2000.
_FIRST_REAL_DAY = datetime(2000, 2, 1)


def start_time(recording: Recording) -> datetime | None:
    """The time of its file's first sample on the recorder's own clock, or None if nothing says.

    It reads EEG headers, Broadcast WAV, AudioMoth's comment, GUANO, and names that hold a date
    and a time, such as `20240531_053000.WAV`.
    """
    if recording.recorded or not recording.files:
        return recording.recorded
    path = recording.files[0]
    in_header = [re.search(_IN_CHUNK[name], text) for name, text in _chunks(path)]
    for match in filter(None, [*in_header, re.search(_IN_NAME, path.stem)]):
        with suppress(ValueError):
            fields = map(int, match.group("year", "month", "day", "hour", "minute", "second"))
            if (start := datetime(*fields)) >= _FIRST_REAL_DAY:  # type: ignore[arg-type]
                return start
    if re.fullmatch(_UNIX_NAME, path.name):
        return datetime.fromtimestamp(int(path.stem, 16), UTC).replace(tzinfo=None)
    return None


def time_at(start: datetime | None, seconds: float) -> str | None:
    """The clock time so long after `start`, as in 2024-05-31T05:30:12.250."""
    if start is None:
        return None
    return (start + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")


def _chunks(path: Path) -> Iterator[tuple[bytes, str]]:
    """How each chunk of a WAV file begins that may hold a time."""
    with path.open("rb") as file:
        if file.read(12)[:4] not in (b"RIFF", b"RF64", b"BW64"):
            return
        for _ in range(_MOST_CHUNKS):
            if len(head := file.read(8)) < 8:
                return
            name, length = struct.unpack("<4sI", head)
            following = file.tell() + length + length % 2
            if name in _IN_CHUNK:
                yield name, file.read(min(length, _MOST_BYTES)).decode("latin-1")
            file.seek(following)
