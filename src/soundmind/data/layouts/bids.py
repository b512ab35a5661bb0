"""BIDS: `sub-01/[ses-1/]eeg/sub-01_task-rest_eeg.edf`, described by the `.tsv` files around it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from soundmind.cells import read_numbers, spelling_key
from soundmind.data.discovery.columns import COLUMNS, SPLITS, column_key, match_columns
from soundmind.data.discovery.files import files_in
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.sheets import read_sheet
from soundmind.data.labels.events import event_codes
from soundmind.data.labels.label_formats import gap_texts
from soundmind.data.options import DataOptions
from soundmind.errors import InputError, LabelError, raise_together
from soundmind.io import is_recording
from soundmind.phrases import counted, examples
from soundmind.recording import Annotation
from soundmind.signal.electrodes import canonical

Records = list[dict[str, str]]
Events = dict[Row, tuple[Path, Records]]

_RECORDING = re.compile(r"(?P<root>(.*/)?)sub-[^/]+/(ses-[^/]+/)?eeg/sub-[^/]+_eeg\.\w+")
_PART = re.compile(r"/sub-[^/]+(/ses-[^/]+)?(/eeg(/sub-[^/]+_eeg\.\w+)?)?$")
_GROUP_COLUMNS = ("label", "group", "diagnosis", "condition")
_EVENT_COLUMNS = ("trialtype", "value")
_REQUIRED = {
    "participants": "participant_id",
    "sessions": "session_id",
    "events": "onset",
    "channels": "name",
}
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

    side = _SideTables(tables, options.encoding, listing)
    events: Events = {}
    for path in by_root[root]:
        entities = _entities(files[path])
        subject, session = entities["sub"], entities.get("ses", "")
        cells = side.about(path, "participants", subject, session)
        cells |= side.about(path, "sessions", subject, session)
        cells |= {"subject": f"sub-{subject}", "session": session, "task": entities.get("task", "")}
        cells |= {"acq": entities["acq"]} if "acq" in entities else {}
        row = Row(path, files[path], cells)
        listing.rows.append(row)
        table, records = side.nearest(path, "events")
        if table:
            events[row] = table, _without_gaps(row, table, records, options)
        _state_channels(row, side.nearest(path, "channels")[1], listing)
    listing.raise_problems()
    source = _label_rows(listing, events, options)
    _keep_ours_apart(listing.rows, options)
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


def list_bids_part(path: Path, options: DataOptions, listing: Listing) -> bool:
    """List a person's or session's folder, or a recording, if labels of BIDS are asked for."""
    is_asked = (options.epoch or options.events or options.label_column) and not options.pattern
    # Not resolved, since DataLad's recordings are links into its annex.
    place = Path(os.path.normpath(path.absolute()))
    if not (is_asked and (part := _PART.search(place.as_posix()))):
        return False
    above = place.parents[: part[0].count("/")]
    own = files_in(place).values() if place.is_dir() else [place]
    files = [*own, *(table for folder in above for table in sorted(folder.glob("*.tsv")))]
    if any(file.name.endswith(tuple(f"{kind}.tsv" for kind in _REQUIRED)) for file in files):
        list_bids({f.relative_to(above[-1]).as_posix(): f for f in files}, options, listing)
    listing.is_known_layout = bool(listing.rows)
    return listing.is_known_layout


def described(file: Path, options: DataOptions, event_column: str | None = None) -> Row | None:
    """One recording's row, with its bad channels and stretches, by the tables that apply to it.

    None if the file is not named as BIDS asks. Its events are read if `options` has an epoch.
    """
    if not re.fullmatch(r"sub-[^/]+_eeg\.\w+", file.name):
        return None
    file = file.absolute()
    match = _RECORDING.fullmatch(file.as_posix())
    # Tables are inherited from the folders above, as far as the data set's own.
    folders = file.parents[: file.as_posix()[match.end("root") :].count("/") + 1 if match else 1]
    path = file.relative_to(folders[-1]).as_posix()
    tables = {
        "/".join(folder.relative_to(folders[-1]).parts): sorted(folder.glob("*.tsv"))
        for folder in folders
    }
    row, listing = Row(path, file), Listing()
    side = _SideTables(tables, options.encoding, listing)
    _state_channels(row, side.nearest(path, "channels")[1], listing)
    table, records = side.nearest(path, "events")
    listing.raise_problems()
    if table:
        records = _without_gaps(row, table, records, options)
        if options.epoch:
            column = _event_column(_texts([records]), column_key(event_column or ""), options)
            row.events = _annotations(table, records, column)
    return row


def _texts(tables: Iterable[Records]) -> dict[str, set[str]]:
    """What each column of the events holds."""
    texts = defaultdict(set)
    for record in chain.from_iterable(tables):
        for name, text in record.items():
            texts[name].add(text)
    return texts


def _event_column(texts: dict[str, set[str]], named: str, options: DataOptions) -> str:
    if named in texts:
        return named
    asked = {spelling_key(str(code)) for code in options.events or ()}
    return max(
        _EVENT_COLUMNS,
        key=lambda name: (
            len(asked & {code for text in texts[name] for code in event_codes(text)}),
            len(texts[name] - {""}) > 1,
        ),
    )


def _label_rows(listing: Listing, events: Events, options: DataOptions) -> str:
    """Give the rows their events, and a label where a whole recording has one. Says from where."""
    rows = listing.rows
    of_recordings = {name for row in rows for name, text in row.cells.items() if text}
    of_events = _texts(records for _, records in events.values())

    named = options.label_column or ""
    target = column_key(named)
    if target and target not in of_recordings and target not in of_events:
        raise LabelError(
            f"--label {named}: participants.tsv, sessions.tsv and the events have no such column. "
            f"Choose one of: {', '.join(sorted({*of_recordings, *of_events}))}."
        )
    column = _event_column(of_events, target, options)
    listing.event_column = column
    for row, (file, records) in events.items():
        row.events = _annotations(file, records, column)

    if not (target or options.events or options.epoch):
        # Most often acq- names the equipment, so it comes after the events too.
        columns = (*_GROUP_COLUMNS, "task", *([] if any(row.events for row in rows) else ["acq"]))
        varied = [name for name in columns if _varies(rows, name)]
        target = varied[0] if varied else ""
    if options.epoch or options.events or target not in of_recordings:
        _note_blank_events(events, column, listing)
    if target not in of_recordings:
        for row in rows:
            row.cells.pop("label", None)
        return "the events"
    if named:
        listing.event_column = target
    for row in rows:
        row.cells["label"] = row.cells.get(target, "")
    if target in ("task", "acq", "session", "subject"):
        return f"the {target} in the files' names"
    return f"the column {target} of participants.tsv or sessions.tsv"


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


def _without_gaps(row: Row, file: Path, records: Records, options: DataOptions) -> Records:
    """Move the events that mark a bad stretch or a join to the row's gaps."""
    texts = {record.get(column, "") for record in records for column in _EVENT_COLUMNS}
    marking = gap_texts(texts, options)
    for column in _EVENT_COLUMNS:
        row.gaps += _annotations(file, [r for r in records if r.get(column) in marking], column)
    return [record for record in records if marking.isdisjoint(map(record.get, _EVENT_COLUMNS))]


def _state_channels(row: Row, records: Records, listing: Listing) -> None:
    for channel in records:
        name, kind = channel["name"], column_key(channel.get("type", ""))
        if kind == "eeg":
            row.eeg_channels += (name,)
        elif kind:
            listing.not_eeg.add(canonical(name))
        if column_key(channel.get("status", "")) == "bad":
            row.bad_channels += (name,)


def _keep_ours_apart(rows: Sequence[Row], options: DataOptions) -> None:
    """A person's `source` or `start` is not an item's, unless `--column` says that it is."""
    mapped = {column_key(ours): theirs for ours, theirs in (options.columns or {}).items()}
    mapped.pop("label", None)
    names = list(dict.fromkeys(name for row in rows for name in row.cells))
    places = match_columns(names, mapped, "participants.tsv")
    are_splits = all(spelling_key(row.cells.get("split") or "test") in SPLITS for row in rows)
    foreign = set(COLUMNS) - {"label", "subject", "session", "fold", "split" if are_splits else ""}
    for row in rows:
        cells = row.cells
        row.cells = {name: text for name, text in cells.items() if name not in foreign}
        row.cells |= {ours: cells.get(names[places[ours]], "") for ours in mapped}


class _SideTables:
    """Reads each table once, and leaves its problems on the listing, to be told together."""

    def __init__(
        self, tables: dict[str, list[Path]], encoding: str | None, listing: Listing
    ) -> None:
        self._tables, self._encoding, self._listing = tables, encoding, listing
        self._read: dict[Path, Records] = {}
        self._people: dict[Path | None, dict[tuple[str, ...], dict[str, str]]] = {}

    def nearest(self, path: str, kind: str) -> tuple[Path | None, Records]:
        """The table of this kind that applies to the recording at `path`, and its rows."""
        file = _sidecar(path, kind, self._tables)
        if file and file not in self._read:
            self._read[file] = []
            try:
                self._read[file] = _records(file, _REQUIRED[kind], self._encoding)
            except InputError as error:
                self._listing.reject(Row(str(file), file), str(error))
        return file, self._read[file] if file else []

    def about(self, path: str, kind: str, subject: str, session: str) -> dict[str, str]:
        """What participants.tsv or sessions.tsv says of this person or their session."""
        file, records = self.nearest(path, kind)
        by_session = kind == "sessions"
        if file not in self._people:
            self._people[file] = {
                (
                    spelling_key(record.get("participantid", "")).removeprefix("sub-"),
                    spelling_key(record["sessionid"] if by_session else "").removeprefix("ses-"),
                ): record
                for record in records
            }
        entries, visit = self._people[file], spelling_key(session) if by_session else ""
        # A person's own sessions.tsv does not name them.
        owners = [spelling_key(subject), *([""] if by_session else [])]
        record = next((entries[who, visit] for who in owners if (who, visit) in entries), {})
        return {
            name: text
            for name, text in record.items()
            if name not in ("participantid", "sessionid", "acqtime")
        }


def _records(file: Path, required: str, encoding: str | None) -> Records:
    sheet = read_sheet(file, lambda name: column_key(name) == column_key(required), encoding)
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
