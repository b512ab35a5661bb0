"""BIDS: `sub-01/[ses-1/]eeg/sub-01_task-rest_eeg.edf`, described by the `.tsv` files around it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from soundmind.data.cells import read_numbers, spelling_key
from soundmind.data.columns import column_key
from soundmind.data.events import event_codes
from soundmind.data.listing import Listing, Row
from soundmind.data.options import DataOptions
from soundmind.data.sheets import read_sheet
from soundmind.errors import InputError, raise_together
from soundmind.io import is_recording
from soundmind.phrases import counted, examples
from soundmind.recording import Annotation
from soundmind.signal.electrodes import canonical

Records = list[dict[str, str]]
Events = dict[Row, tuple[Path, Records]]

_RECORDING = re.compile(r"(?P<root>(.*/)?)sub-[^/]+/(ses-[^/]+/)?eeg/sub-[^/]+_eeg\.\w+")
_GROUP_COLUMNS = ("label", "group", "diagnosis", "condition")
_EVENT_COLUMNS = ("trialtype", "value")
# BIDS asks for n/a, and tables written from MATLAB or pandas have NaN.
_MISSING = ("n/a", "nan")


def list_bids(files: dict[str, Path], options: DataOptions, listing: Listing) -> None:
    by_root = defaultdict(list)
    for path, file in files.items():
        if (match := _RECORDING.fullmatch(path)) and is_recording(file):
            by_root[match["root"]].append(path)
    if not by_root:
        return
    # Deeper roots, such as derivatives/, hold copies of the same recordings.
    root = min(by_root, key=len)
    tables = defaultdict(list)
    for path, file in files.items():
        if file.suffix.lower() == ".tsv":
            tables[path.rpartition("/")[0]].append(file)

    people = _participants(tables[root.rstrip("/")])

    events: Events = {}
    for path in by_root[root]:
        entities = _entities(files[path])
        cells = people.get(spelling_key(entities["sub"]), {}) | {
            "subject": f"sub-{entities['sub']}",
            "session": entities.get("ses", ""),
            "task": entities.get("task", ""),
        }
        row = Row(path, files[path], cells)
        listing.rows.append(row)
        if file_of_events := _sidecar(path, "events", tables):
            events[row] = file_of_events, _records(file_of_events, "onset")
        if file_of_channels := _sidecar(path, "channels", tables):
            listing.not_eeg |= {
                canonical(channel["name"])
                for channel in _records(file_of_channels, "name")
                if spelling_key(channel.get("type", "")) not in ("eeg", "")
            }
    source = _label_rows(listing, events, options)
    listing.note("layout", f"Recognised BIDS, with labels from {source}.")
    listing.unlisted = {
        file: path
        for file, path in listing.unlisted.items()
        if file.suffix.lower() not in (".json", ".tsv")
    }
    strangers = [row.path for row in listing.rows if row.cells.get("label") == ""]
    if strangers:
        listing.note(
            "skipped",
            f"There is no label in {source} for {counted(len(strangers), 'recording')}: "
            f"{examples(strangers)}.",
            strangers,
        )


def _label_rows(listing: Listing, events: Events, options: DataOptions) -> str:
    """Give the rows their events, and a label where a whole recording has one. Says from where."""
    rows = listing.rows
    of_recordings = {name for row in rows for name, text in row.cells.items() if text}
    of_events = defaultdict(set)
    for _, records in events.values():
        for record in records:
            for name, text in record.items():
                of_events[name].add(text)

    named = options.label or (options.columns or {}).get("label", "")
    target = column_key(named)
    if target and target not in of_recordings and target not in of_events:
        raise InputError(
            f"--label {named}: neither participants.tsv nor the events have that column. "
            f"Choose one of: {', '.join(sorted({*of_recordings, *of_events}))}."
        )
    asked = {spelling_key(str(code)) for code in options.events or ()}
    column = (
        target
        if target in of_events
        else max(
            _EVENT_COLUMNS,
            key=lambda name: (
                len(asked & {code for text in of_events[name] for code in event_codes(text)}),
                len(of_events[name] - {""}) > 1,
            ),
        )
    )
    listing.event_column = column
    for row, (file, records) in events.items():
        row.events = _annotations(file, records, column)

    if not (target or options.events or options.epoch):
        varied = [name for name in (*_GROUP_COLUMNS, "task") if _varies(rows, name)]
        target = varied[0] if varied else ""
    if options.epoch or options.events or target not in of_recordings:
        _note_blank_events(events, column, listing)
    if target not in of_recordings:
        for row in rows:
            row.cells.pop("label", None)
        return "the events"
    for row in rows:
        row.cells["label"] = row.cells.get(target, "")
    return "the task" if target == "task" else f"the column {target} of participants.tsv"


def _note_blank_events(events: Events, column: str, listing: Listing) -> None:
    paths = [
        row.path for row, (_, records) in events.items() for _ in records[len(row.events or ()) :]
    ]
    if paths:
        listing.note(
            "skipped",
            f"Left out {counted(len(paths), 'event')} whose onset or {column} is n/a, in "
            f"{examples(paths)}.",
            paths,
        )


def _varies(rows: Sequence[Row], column: str) -> bool:
    return len({row.cells.get(column) or None for row in rows} - {None}) > 1


def _annotations(file: Path, records: Records, column: str) -> tuple[Annotation, ...]:
    times = [(record["onset"], record.get("duration") or "0") for record in records]
    seconds = read_numbers(text for pair in times for text in pair)
    raise_together([
        f"{file} has the onset or duration {text!r}. Give seconds as a plain number, or n/a."
        for pair in times
        for text in pair
        if text and text not in seconds
    ][:3])  # fmt: skip
    return tuple(
        Annotation(seconds[onset], seconds[onset] + seconds[duration], record[column])
        for record, (onset, duration) in zip(records, times, strict=True)
        if onset and record.get(column)
    )


def _participants(tables: Sequence[Path]) -> dict[str, dict[str, str]]:
    file = next((file for file in tables if file.stem == "participants"), None)
    records = _records(file, "participant_id") if file else []
    return {
        spelling_key(record.pop("participantid")).removeprefix("sub-"): record for record in records
    }


def _records(file: Path, required: str) -> Records:
    sheet = read_sheet(file, lambda name: column_key(name) == column_key(required))
    if column_key(required) not in sheet.keys:
        raise InputError(
            f"{file} has no {required} column; its header reads: {examples(sheet.header, 8)}. "
            "Add the column, which BIDS requires."
        )
    return [
        {key: "" if text.casefold() in _MISSING else text for key, text in cells.items()}
        for cells in sheet.records().values()
    ]


def _entities(file: Path) -> dict[str, str]:
    return dict(re.findall(r"([a-z]+)-([^_]+)_", file.name))


def _sidecar(path: str, kind: str, tables: dict[str, list[Path]]) -> Path | None:
    """The nearest table, in the recording's folder or above, whose name's entities it shares."""
    entities = _entities(Path(path)).items()
    while path:
        path = path.rpartition("/")[0]
        fitting = [
            file
            for file in tables.get(path, [])
            if file.stem.rpartition("_")[2] == kind and _entities(file).items() <= entities
        ]
        if fitting:
            return max(fitting, key=lambda file: len(_entities(file)))
    return None
