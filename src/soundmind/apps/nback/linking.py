"""From the wall-clock times of the rests to `start` and `stop` in the EEG recorded meanwhile."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Unpack, cast

from soundmind.apps.nback.sitting import RESTS
from soundmind.apps.nback.study_table import StudyTable
from soundmind.apps.nback.summary import Row, saved_rows
from soundmind.errors import InputError
from soundmind.io import Reading, read
from soundmind.phrases import counted, examples
from soundmind.recording import Recording

# A rest that is broken off this early holds nothing but the press of the button.
_FALSE_START = timedelta(seconds=2)


@dataclass(frozen=True)
class Linked:
    table: Path
    rows: list[Row]
    """Those of this recording."""
    warnings: list[str]


@dataclass(frozen=True)
class _Rest:
    session: str
    block: str
    label: str
    started: datetime
    stopped: datetime


def link_recording(
    study: Path,
    eeg: Path,
    subject: str,
    *,
    started: datetime | None = None,
    force: bool = False,
    **reading: Unpack[Reading],
) -> Linked:
    """Put a row for each of this person's rests within the recording into the study's table.

    `started` is the time of the first sample, and by default what the file states. Without a time
    zone it is local time. Earlier rows for these rests are updated, and whatever the user added to
    the table stays. `force` replaces a table that is no study's.
    """
    rests = _rests_of(study, subject)
    table = StudyTable(study, reading.get("encoding"), force=force)
    path = table.path_to(eeg)
    given = {name: value for name, value in reading.items() if value is not None}
    options = table.reading_of(path) | cast(Reading, given)
    recording = read(eeg, **options)
    spans = _placed(rests, recording, started)
    rows = [
        {"path": path, "label": rest.label, "subject": subject, "session": rest.session}
        | {"start": f"{start_s:.3f}", "stop": f"{stop_s:.3f}", "rest": rest.block}
        for rest, (start_s, stop_s) in spans.items()
    ]
    warnings = [*_warnings(rests, spans, recording), *table.update(rows, options)]
    table.write()
    return Linked(table.path, rows, warnings)


def _rests_of(study: Path, subject: str) -> list[_Rest]:
    rests, people = [], set()
    for path in sorted(study.glob(f"*/{RESTS}")):
        with saved_rows(path) as rows:
            for row in rows:
                people.add(row["subject"])
                times = (datetime.fromisoformat(row[name]) for name in ("started", "stopped"))
                started, stopped = (time if time.tzinfo else time.astimezone() for time in times)
                least = _FALSE_START if row.get("complete") == "0" else timedelta()
                if row["subject"] == subject and stopped - started > least:
                    rests.append(
                        _Rest(path.parent.name, row["block"], row["label"], started, stopped)
                    )
    if not rests:
        found = f"It has those of {examples(sorted(people))}." if people else "Run the task first."
        raise InputError(f"{study} holds no rest of {subject}. {found}")
    return rests


def _placed(
    rests: Sequence[_Rest], recording: Recording, started: datetime | None
) -> dict[_Rest, tuple[float, float]]:
    """The span of each rest, by the one reading of the recording's clock that places any."""
    stated = started or recording.recorded
    if stated is None:
        raise InputError(
            f"{recording.name} does not say when it began. Give the time of its first sample by "
            "this computer's clock, in the form --eeg-start YYYY-MM-DDTHH:MM:SS."
        )
    # Files state local time or UTC, and seldom say which.
    zones = [*(rest.started.tzinfo for rest in rests), *([] if started else [UTC])]
    readings = {stated if stated.tzinfo else stated.replace(tzinfo=zone) for zone in zones}
    placings = {time: spans for time in readings if (spans := _spans(rests, recording, time))}
    if not placings:
        stopped = stated + timedelta(seconds=recording.duration_s)
        times = examples((f"{rest.started:%Y-%m-%d %H:%M:%S}" for rest in reversed(rests)), 4)
        raise InputError(
            f"{recording.name} runs from {stated:%Y-%m-%d %H:%M:%S} to {stopped:%H:%M:%S}, and no "
            f"rest lies in it: they began at {times}. If the recorder's clock is off, give the "
            "time of the first sample by this computer's clock with --eeg-start."
        )
    if len(placings) > 1:
        choices = " or ".join(f"--eeg-start {time.isoformat()}" for time in sorted(placings))
        raise InputError(
            f"{recording.name} does not state its time zone, and holds rests in more than one. "
            f"Pass {choices}."
        )
    return placings.popitem()[1]


def _spans(
    rests: Sequence[_Rest], recording: Recording, origin: datetime
) -> dict[_Rest, tuple[float, float]]:
    """The rests of which at least half was recorded, cut to the recording."""
    spans = {}
    for rest in rests:
        start_s, stop_s = ((time - origin).total_seconds() for time in (rest.started, rest.stopped))
        first_s, last_s = max(start_s, 0), min(stop_s, recording.duration_s)
        if last_s - first_s >= (stop_s - start_s) / 2:
            spans[rest] = first_s, last_s
    return spans


def _warnings(
    rests: Sequence[_Rest], spans: dict[_Rest, tuple[float, float]], recording: Recording
) -> list[str]:
    sessions = {rest.session for rest in spans}
    warnings = [
        f"The rest {rest.block} the task, at {rest.started:%H:%M:%S}, is not in this recording."
        for rest in rests
        if rest.session in sessions and rest not in spans
    ]
    end = max(stop_s for _, stop_s in spans.values()) * recording.rate
    if breaks := sum(start == stop < end for start, stop in recording.gaps):
        warnings.append(
            f"The recording has {counted(breaks, 'break')} before the last rest ends. Its samples "
            "skip the time that was lost, so start and stop are too late by that much."
        )
    return warnings + [f"{recording.name} {finding.message}" for finding in recording.findings]
