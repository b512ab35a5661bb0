"""Label files, paired with the recordings that they describe."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from soundmind.cells import spelling_key
from soundmind.data.discovery.columns import column_key
from soundmind.data.discovery.files import Finder, text_beside
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.sheets import read_sheet
from soundmind.data.discovery.table import named_cells
from soundmind.data.labels import label_formats
from soundmind.data.labels.label_formats import Marks, from_selections, is_selection_table
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.io import TEXT_SUFFIXES, is_recording, read
from soundmind.io.marks import with_marked_gaps
from soundmind.io.readers.edf import holds_only_annotations
from soundmind.phrases import counted, examples
from soundmind.recording import Annotation, Recording

# Where a recording has label files of several kinds, the first of these is used.
_KINDS = _AUDACITY, _RAVEN, _PRAAT, _EDF, _MNE = (
    "Audacity label track",
    "Raven selection table",
    "Praat TextGrid",
    "annotation file",
    "MNE event file",
)
EPOCH_HINT = "To cut an item around each, pass --epoch TMIN,TMAX and --events CODE=CLASS,..."
_MNE_EVENTS = re.compile(r"([-_]eve\.(fif(\.gz)?|txt|lst)|\.eve)$")
_SIGNAL_ROLE = re.compile(r"[-_ .](psg|raw|eeg)$")
# The eighth character of Sleep-EDF's names is 0 for the recording and a letter for its scorer.
_SLEEP_EDF = re.compile(r"^((?:sc4|st7)\d{3}[a-z])\w(?=-)")
# What follows a recording's name in that of its label file. A number would make it another's.
_ENDING = re.compile(r"[-_ .]+(?=[^\W\d_])|$")

LabelFile = tuple[str, Path]
"""Its kind and its path."""
Selection = tuple[Path, str, dict[str, str]]
"""Its recording, its place in its table, and its cells."""


def is_label_file(file: Path) -> bool:
    """Whether a file holds labels, though its suffix may be that of a recording or a table."""
    return _kind(file) is not None


def attach_label_files(listing: Listing, options: DataOptions) -> None:
    """Give the rows that need labels or events those of their recording's label files."""
    asked = column_key(options.label_column or "")
    needs_events = bool(options.epoch or options.events)
    if "{label}" in (options.pattern or "") and not needs_events:
        return
    rows: dict[Path, list[Row]] = defaultdict(list)
    for row in listing.rows:
        is_labelled = "label" in row.cells or (asked and asked in row.cells)
        if isinstance(row.origin, Path) and (needs_events or not is_labelled):
            rows[row.origin].append(row)
    if not rows:
        return
    paired = _pair(rows, listing.unlisted)
    reader = _Reader(listing, options)
    for recording, own_rows in rows.items():
        try:
            reader.give_events(own_rows, recording, paired[recording])
        except InputError as error:
            listing.reject(own_rows[0], str(error))
    reader.give_selections(rows, paired)
    reader.report()


def with_events_beside(recording: Recording, options: DataOptions) -> Recording:
    """The recording with the events of its label file, if it has one, in place of its own."""
    listing = Listing([Row(recording.name, file) for file in recording.files[:1]])
    attach_label_files(listing, options)
    listing.raise_problems()
    marks = [mark for row in listing.rows for mark in row.events or ()]
    for row in listing.rows:
        recording = with_marked_gaps(recording, row.gaps) if row.gaps else recording
        if "start" in (cells := row.cells):
            start_s, stop_s = float(cells["start"]), float(cells["stop"])
            marks.append(Annotation(start_s, stop_s, cells.get("label", "")))
    return replace(recording, annotations=tuple(marks)) if marks else recording


class _Reader:
    """Gives rows what their label files hold, and keeps count of which were of use."""

    def __init__(self, listing: Listing, options: DataOptions) -> None:
        self._listing, self._options = listing, options
        self._asked = column_key(options.label_column or "")
        self._used: dict[str, dict[Path, None]] = defaultdict(dict)
        self._unused: dict[tuple[str, str], list[Path]] = defaultdict(list)

    def give_events(self, rows: Sequence[Row], recording: Path, files: Sequence[LabelFile]) -> None:
        for kind in _KINDS:
            own = [file for each, file in files if each == kind]
            own = [file for file in own if _name(file) == _name(recording)] or own
            if not own:
                continue
            if kind == _RAVEN:
                return
            if len(own) > 1:
                raise InputError(
                    f"{recording} has several label files: {examples((f.name for f in own), 6)}. "
                    "Move all but one out of the data's folder."
                )
            if tiers := self._read(kind, own[0], recording):
                if kind == _EDF:
                    tiers[""] = self._without_gaps(tiers[""], rows)
                if (marks := self._choose(tiers, own[0])) is not None:
                    self._used[kind][own[0]] = None
                    for row in rows:
                        row.events = marks
                return

    def give_selections(
        self, rows: dict[Path, list[Row]], paired: dict[Path, list[LabelFile]]
    ) -> None:
        """Raven's selections have columns of their own, such as a subject, so each is a row."""
        tables: dict[Path, Path | None] = {
            file: None
            for file in self._listing.unlisted
            if file not in rows and is_selection_table(file)
        }
        tables |= {file: one for one in rows for kind, file in paired[one] if kind == _RAVEN}
        if not tables:
            return
        by_path, by_name = {file.absolute(): file for file in rows}, defaultdict(list)
        for file in rows:
            by_name[file.name].append(file)
        pieces: dict[Row, list[Row]] = defaultdict(list)
        for table, owner in tables.items():
            try:
                selections = self._selections(table, owner)
            except InputError as error:
                self._listing.reject(Row(str(table), table), str(error))
                continue
            for file, place, cells in selections:
                moved = [] if file.exists() else by_name[file.name]
                found = [by_path[file]] if file in by_path else moved
                if len(found) != 1 and self._listing.unlisted:
                    why = "select from recordings that are not in the data"
                    self._unused[why, "Check their Begin File column."].append(table)
                for row in rows[found[0]] if len(found) == 1 else ():
                    if row.events is None and "start" not in row.cells:
                        both = row.cells | cells if self._options.events else cells | row.cells
                        pieces[row].append(replace(row, cells=both, place=place))
                        self._used[_RAVEN][table] = None
        self._listing.rows = [p for row in self._listing.rows for p in pieces.get(row, [row])]

    def report(self) -> None:
        listing = self._listing
        names = {
            file: listing.unlisted.pop(file, file.name)
            for file in dict.fromkeys(chain(*self._used.values(), *self._unused.values()))
        }
        for kind, used in self._used.items():
            paths = [names[file] for file in used]
            message = f"Read the labels in {counted(len(paths), kind)}: {examples(paths)}."
            listing.note("layout", message, paths)
        for (why, next_step), unused in self._unused.items():
            paths = [names[file] for file in unused]
            message = f"Passed over labels in {examples(paths)}, which {why}."
            listing.note("skipped", message, paths, next_step)

    def _read(self, kind: str, file: Path, recording: Path) -> dict[str, Marks]:
        """The file's marks by tier. Only a TextGrid names its tiers."""
        encoding = self._options.encoding
        if kind == _PRAAT:
            return label_formats.read_text_grid(file, encoding)
        if kind == _AUDACITY:
            # Without any mark it is a transcript.
            return {"": marks} if (marks := label_formats.read_label_track(file, encoding)) else {}
        try:
            opened = read(recording, **self._options.reading())
        except InputError:
            # What is wrong with a recording is said when all are opened.
            return {}
        if kind == _MNE:
            return {"": label_formats.read_mne_events(file, opened)}
        return {"": label_formats.read_edf_annotations(file, opened, encoding)}

    def _without_gaps(self, marks: Marks, rows: Sequence[Row]) -> Marks:
        marking = label_formats.gap_texts({mark.text for mark in marks}, self._options)
        for row in rows:
            row.gaps = tuple(mark for mark in marks if mark.text in marking)
        return tuple(mark for mark in marks if mark.text not in marking)

    def _choose(self, tiers: dict[str, Marks], file: Path) -> Marks | None:
        """The marks of the one tier that can serve the options, if there is one."""
        options = self._options
        self._listing.event_columns += filter(None, tiers)
        if named := [name for name in tiers if name and column_key(name) == self._asked]:
            self._listing.event_column = self._asked
            return tiers[named[0]]
        if self._asked and not (options.epoch or options.events):
            if any(tiers):
                why = f"have no tier {options.label_column}"
                self._unused[why, f"Their tiers are {', '.join(tiers)}."].append(file)
            return None
        filled = {name: marks for name, marks in tiers.items() if marks}
        codes = set(map(spelling_key, options.event_classes()))
        fitting = [
            name
            for name, marks in filled.items()
            if any(
                spelling_key(mark.text) in codes if codes else mark.stop_s > mark.start_s
                for mark in marks
            )
        ]
        if options.epoch and not codes:
            fitting = []
        choices = fitting or list(filled)
        if len(choices) > 1:
            next_step = f"To use a tier, pass --label with one of: {', '.join(choices)}."
            self._unused["have several tiers", next_step].append(file)
        elif choices and not (fitting or options.epoch or codes):
            self._unused["are events with no length", EPOCH_HINT].append(file)
        else:
            return filled[choices[0]] if choices else ()
        return None

    def _selections(self, table: Path, owner: Path | None) -> list[Selection]:
        options = self._options
        sheet = read_sheet(table, lambda name: column_key(name) == "begintime", options.encoding)
        self._listing.event_columns += sheet.header
        if self._asked and self._asked not in sheet.keys:
            if not (options.epoch or options.events):
                why = f"have no column {options.label_column}"
                self._unused[why, "Choose a column that every table has."].append(table)
                return []
            options = replace(options, label=None)
        options = options.for_table(sheet.keys)
        sheet = from_selections(sheet, options, owner)
        if owner and not sheet.rows:
            self._used[_RAVEN][table] = None
        finder = Finder(table.parent, table.parent)
        selections = []
        for place, cells in named_cells(sheet, options, Listing()) if sheet.rows else ():
            path = cells.pop("path")
            file = owner if owner and path == owner.name else finder.find(path)
            selections.append((file.absolute(), place, cells))
        return selections


def _pair(recordings: Collection[Path], others: Iterable[Path]) -> dict[Path, list[LabelFile]]:
    """Each recording's label files: those beside it, and those of `others` that lie apart."""
    paired: dict[Path, list[LabelFile]] = defaultdict(list)
    by_folder = defaultdict(list)
    for recording in recordings:
        by_folder[recording.parent].append(recording)
        if track := text_beside(recording):
            paired[recording] += [] if is_selection_table(track) else [(_AUDACITY, track)]

    def pair(files: Sequence[Path], wanted: Sequence[Path]) -> None:
        names = _by_name(wanted)
        kinds = {file: _kind(file) for file in files if _owners(file, names)}
        # A label file named rec_b is not that of rec, if there is a recording rec_b.
        names = _by_name([*wanted, *(f for f in kinds if not kinds[f] and _is_signal(f))])
        for file, kind in kinds.items():
            owners = _owners(file, names)
            if kind and len({owner.parent for owner in owners}) == 1:
                for owner in owners:
                    paired[owner].append((kind, file))

    for folder, here in by_folder.items():
        files = [file for file in _files_in(folder) if file not in recordings]
        pair(files, here)
        # A recording with a folder to itself needs no name, as in data.bdf with evt.bdf.
        if len(here) == 1 and not any(_is_signal(file) and not _kind(file) for file in files):
            names = _by_name(here)
            nameless = (f for f in files if not (re.search(r"\d", f.stem) or _owners(f, names)))
            paired[here[0]] += [(k, f) for f in nameless if (k := _kind(f)) in (_EDF, _MNE)]
    if apart := [file for file in others if file.parent not in by_folder]:
        pair(apart, list(recordings))
    return paired


def _files_in(folder: Path) -> list[Path]:
    try:
        return sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    except (OSError, ValueError):
        # What is wrong with a path is for the reader to say.
        return []


def _is_signal(file: Path) -> bool:
    return is_recording(file) and file.suffix.lower() not in TEXT_SUFFIXES


def _kind(file: Path) -> str | None:
    """Not Audacity's, which only its name tells from a transcript or a signal."""
    if file.suffix.lower() == ".textgrid":
        return _PRAAT
    if _MNE_EVENTS.search(file.name):
        return _MNE
    return _RAVEN if is_selection_table(file) else _EDF if holds_only_annotations(file) else None


def _name(file: Path) -> str:
    name = _MNE_EVENTS.sub(".eve", file.name).removesuffix(".gz").rpartition(".")[0]
    return _SLEEP_EDF.sub(r"\1", name.casefold())


def _by_name(recordings: Iterable[Path]) -> dict[str, list[Path]]:
    """Under their names, and also without an ending such as `-PSG` or `_raw`."""
    named, shortened = defaultdict(list), defaultdict(list)
    for file in recordings:
        named[_name(file)].append(file)
        shortened[_SIGNAL_ROLE.sub("", _name(file))].append(file)
    return {**shortened, **named}


def _owners(file: Path, recordings: dict[str, list[Path]]) -> list[Path]:
    """The recordings with the longest name that the label file's starts with."""
    name = _name(file)
    starts = [name[: ending.start()] for ending in _ENDING.finditer(name)]
    return next((recordings[start] for start in reversed(starts) if start in recordings), [])
