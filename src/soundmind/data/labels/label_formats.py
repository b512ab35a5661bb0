"""The files in which labelling tools save their labels: Audacity, Praat, Raven, MNE and EDF+."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from math import inf
from pathlib import Path, PureWindowsPath

from soundmind.cells import read_numbers, spelling_key
from soundmind.data.discovery.columns import column_key, match_columns
from soundmind.data.discovery.files import Finder
from soundmind.data.discovery.sheets import Sheet
from soundmind.data.options import DataOptions
from soundmind.errors import InputError, raise_together
from soundmind.io import TEXT_SUFFIXES, read
from soundmind.io.marks import annotated_gaps
from soundmind.io.readers.edf import read_annotations
from soundmind.io.readers.edf_header import read_header
from soundmind.io.refusals import Refusal, naming
from soundmind.io.tables.delimited import decoding, read_rows
from soundmind.phrases import examples
from soundmind.recording import Annotation, Recording

Marks = tuple[Annotation, ...]

_SLEEP_EPOCH_S = 30
# Praat reads quoted texts and free-standing numbers. All else is comment, so its long and short
# forms are one.
_PRAAT_TOKEN = re.compile(r'"((?:[^"]|"")*)"|!.*|([+-]?\.?\d\S*)|[^\s"]+')
_RAVEN_OWN = re.compile(
    r"selection|view|channel|fileoffset|(begin|end|delta)(time|file|path|date|hour|clock|sample).*"
)
_RAVEN_LABELS = ("species", "commonname", "annotation")


def read_label_track(path: Path, encoding: str | None = None) -> Marks:
    """Audacity's lines of start, stop and label. Empty if the file has no such line."""
    lines = {
        number: [*cells, "", ""]
        for number, cells in enumerate(read_rows(path, encoding), 1)
        # A backslash starts the frequency range of the label above it.
        if cells[0] != "\\"
    }
    seconds = read_numbers(cell for cells in lines.values() for cell in cells[:2])
    marks, bad_lines = [], []
    for number, (start, stop, *words) in lines.items():
        if start in seconds and stop in seconds and seconds[start] <= seconds[stop]:
            marks.append(Annotation(seconds[start], seconds[stop], " ".join(filter(None, words))))
        elif marks or start in seconds or stop in seconds:
            bad_lines.append(str(number))
    if marks and bad_lines:
        raise InputError(
            f"{path}, line {examples(bad_lines, 10)} is not a start, a later stop and a label. "
            "Mend it, or export the labels from Audacity again."
        )
    return tuple(marks)


def read_text_grid(path: Path, encoding: str | None = None) -> dict[str, Marks]:
    """Each tier of a Praat TextGrid by its name, without the intervals and points left blank."""
    with naming(str(path)):
        raw = path.read_bytes()
        if raw.startswith(b"ooBinaryFile"):
            raise Refusal("is a binary TextGrid. In Praat, choose Save as text file.")
        # Praat turns to UTF-16 by itself, for just those files that hold more than ASCII.
        with decoding("utf-16" if raw[:2] in (b"\xfe\xff", b"\xff\xfe") else encoding) as codec:
            text = raw.decode(codec)
        try:
            return _tiers(text)
        except (StopIteration, ValueError):
            raise Refusal(
                "is cut short, or is not a TextGrid. In Praat, choose Save as text file."
            ) from None


def _tiers(text: str) -> dict[str, Marks]:
    tokens: Iterator[re.Match[str]] = (m for m in _PRAAT_TOKEN.finditer(text) if m.lastindex)

    def number() -> float:
        return float(next(tokens)[2] or "")

    def words() -> str:
        if (quoted := next(tokens)[1]) is None:
            raise ValueError("a number where a text is due")
        return " ".join(quoted.replace('""', '"').split())

    if not words().startswith("ooTextFile") or words() != "TextGrid":
        raise ValueError("another kind of object")
    number(), number()
    tiers: dict[str, Marks] = {}
    for _ in range(int(number())):
        kind, name, _, _, count = words(), words(), number(), number(), int(number())
        marks = []
        for _ in range(count):
            start_s = number()
            marks.append(Annotation(start_s, start_s if kind == "TextTier" else number(), words()))
        tiers[name] = (*tiers.get(name, ()), *(mark for mark in marks if mark.text))
    return tiers


def read_mne_events(path: Path, recording: Recording) -> Marks:
    """MNE's events, which count samples from the start of acquisition and not of the file."""
    import mne

    with naming(str(path)):
        events = mne.read_events(path, verbose="error").tolist()
        is_fif = recording.format == "FIF"
        first = mne.io.read_raw_fif(recording.files[0], verbose="error").first_samp if is_fif else 0
    times = (((sample - int(first)) / recording.rate, code) for sample, _, code in events if code)
    return tuple(Annotation(time_s, time_s, str(code)) for time_s, code in times)


def read_edf_annotations(path: Path, recording: Recording, encoding: str | None = None) -> Marks:
    """An EDF+ or BDF+ file of annotations, timed from the start of `recording`."""
    marks, started = read_annotations(path, encoding)
    is_edf = recording.format in ("EDF", "BDF")
    pauses = any(low == high for low, high in recording.gaps)
    if is_edf and pauses and not read_header(recording.files[0]).is_continuous:
        raise InputError(
            f"{path} cannot be timed, because {recording.name} has pauses. Save the annotations "
            "in the recording itself."
        )
    recorded = recording.recorded
    delay_s = (started - recorded).total_seconds() if started and recorded else 0
    if abs(delay_s) >= recording.duration_s:
        # One of the dates is anonymised, or is that of the scoring.
        delay_s = 0
    return tuple(
        replace(mark, start_s=start_s + delay_s, stop_s=stop_s + delay_s)
        for mark in marks
        for start_s, stop_s in _scored_epochs(mark)
    )


def gap_texts(texts: Collection[str], options: DataOptions) -> set[str]:
    """Those of a file's events that mark a bad stretch or a join, and are no class."""
    classes = set(map(spelling_key, options.event_classes()))
    if "good" in map(spelling_key, texts):
        classes.add("bad")
    return {
        text
        for text in texts
        if spelling_key(text) not in classes and any(annotated_gaps([Annotation(0, 0, text)], 1))
    }


def _scored_epochs(mark: Annotation) -> list[tuple[float, float]]:
    """Sleep is scored 30 s at a time, and a hypnogram joins each run of one stage."""
    count, rest = divmod(round(mark.stop_s - mark.start_s, 3), _SLEEP_EPOCH_S)
    # No night has this many epochs, but a damaged duration may claim them.
    if rest or not 1 < count < 100_000 or not mark.text.casefold().startswith("sleep stage"):
        return [(mark.start_s, mark.stop_s)]
    starts = (mark.start_s + epoch * _SLEEP_EPOCH_S for epoch in range(int(count)))
    return [(start_s, start_s + _SLEEP_EPOCH_S) for start_s in starts]


def is_selection_table(path: Path) -> bool:
    """Whether a text file starts as Raven's tables do, in whatever encoding."""
    if path.suffix.lower() not in TEXT_SUFFIXES:
        return False
    try:
        with path.open("rb") as file:
            opening = file.read(4096).replace(b"\0", b"").decode(errors="ignore")
    except OSError:
        return False
    headers = (line for line in opening.splitlines() if "begin" in line.lower())
    return any(_is_raven(list(map(column_key, re.split("[\t,;|]", line)))) for line in headers)


def _is_raven(keys: Sequence[str]) -> bool:
    return {"begintime", "endtime"} <= set(keys) and any(
        key.endswith(("selection", "beginfile", "beginpath")) for key in keys
    )


def from_selections(sheet: Sheet, options: DataOptions, recording: Path | None = None) -> Sheet:
    """A Raven selection table in our table format. Any other table is returned as it is.

    A table that names no file describes `recording`, or else the one that it is named after.
    """
    if not _is_raven(sheet.keys) or "start" in options.mapped:
        return sheet
    records = sheet.records()
    times = _selection_times(sheet.name, records)
    table = Path(sheet.name)
    finder = Finder(table.parent, table.parent)
    paths = _selection_paths(sheet, finder, recording)
    durations_s = dict.fromkeys(paths.values(), inf)
    for path in durations_s:
        # What is wrong with a recording is said when all are opened.
        with suppress(InputError):
            file = recording if recording and path == recording.name else finder.find(path)
            durations_s[path] = read(file, **options.reading()).duration_s
    starts_s = _starts_in_files(sheet.name, paths, times, durations_s)

    asked = {column_key(options.label or ""), *options.mapped.values()} - {""}
    # Raven gives each measurement its unit, as in "Low Freq (Hz)".
    notes = {
        key: name
        for key, name in zip(sheet.keys, sheet.header, strict=True)
        if key in asked or not (_RAVEN_OWN.fullmatch(key) or name.endswith(")"))
        if any(record[key] for record in records.values())
    }
    label = _selection_label(sheet.name, notes, options)
    others = [k for k in notes if k not in ("path", "start", "stop", "label", label) or k in asked]
    rows: dict[tuple[str, ...], tuple[int, list[str]]] = {}
    for number, record in records.items():
        (begin_s, end_s, _), start_s = times[number], starts_s[number]
        # A selection may run on into the next file of a sequence.
        stop_s = min(start_s + end_s - begin_s, durations_s[paths[number]])
        cells = [paths[number], f"{start_s:.6f}", f"{stop_s:.6f}"]
        cells += [record[label]] if label else []
        # Each selection has a row for each view, such as the waveform and the spectrogram.
        rows.setdefault(tuple(cells), (number, [*cells, *(record[key] for key in others)]))
    header = ["path", "start", "stop", *(["label"] if label else [])]
    return Sheet(sheet.name, header + [notes[key] for key in others], dict(rows.values()))


def _selection_times(
    name: str, records: Mapping[int, dict[str, str]]
) -> dict[int, tuple[float, float, float | None]]:
    """Each row's Begin Time, End Time and File Offset."""
    columns = ("begintime", "endtime", "fileoffset")
    texts = {n: [record.get(key, "") for key in columns] for n, record in records.items()}
    seconds = read_numbers(text for row in texts.values() for text in row)
    raise_together([
        f"{name}, row {number} has the time {text!r}. Give seconds as a plain number."
        for number, (begin, end, offset) in texts.items()
        for text in (begin, end, offset or begin)
        if text not in seconds
    ][:3])  # fmt: skip
    return {n: (seconds[a], seconds[b], seconds.get(offset)) for n, (a, b, offset) in texts.items()}


def _selection_paths(sheet: Sheet, finder: Finder, recording: Path | None) -> dict[int, str]:
    """Each row's file: its whole path where that leads to one here, or else its name."""
    places = [sheet.keys.index(key) for key in ("beginpath", "beginfile") if key in sheet.keys]
    at = places[0] if places else match_columns(sheet.header, None, sheet.name).get("path")
    written = {n: "" if at is None else row[at].replace("\\", "/") for n, row in sheet.rows.items()}
    path, *others = set(written.values()) or {""}
    name = PureWindowsPath(path).name
    # A recording and its table may have been renamed together.
    if (
        recording
        and not others
        and (name in ("", recording.name) or not finder.find(name).is_file())
    ):
        return dict.fromkeys(written, recording.name)
    if not (path or others):
        return dict.fromkeys(written, re.sub(r"(?i)\.table\.\d+.*", "", Path(sheet.name).stem))
    local = {
        path: path if path and finder.find(path).is_file() else PureWindowsPath(path).name
        for path in set(written.values())
    }
    return {number: local[path] for number, path in written.items()}


def _starts_in_files(
    name: str,
    paths: Mapping[int, str],
    times: Mapping[int, tuple[float, float, float | None]],
    durations_s: Mapping[str, float],
) -> dict[int, float]:
    """Raven's Begin Time runs on through a sequence of files; tables joined later restart it."""
    starts_s = {n: begin if offset is None else offset for n, (begin, _, offset) in times.items()}
    if len(durations_s) < 2 or all(offset is not None for *_, offset in times.values()):
        return starts_s
    order = list(dict.fromkeys(paths[n] for n in sorted(starts_s, key=starts_s.__getitem__)))
    joins_s = accumulate((durations_s[path] for path in order[:-1]), initial=0.0)
    before_s = dict(zip(order, joins_s, strict=True))
    in_sequence = {n: start_s - before_s[paths[n]] for n, start_s in starts_s.items()}
    fitting = [
        reading
        for reading in (starts_s, in_sequence)
        if all(0 <= start_s < durations_s[paths[n]] for n, start_s in reading.items())
    ]
    if len(fitting) != 1:
        raise InputError(
            f"{name} covers several files, and its times do not show where each selection lies "
            "in its own. In Raven, add the measurement File Offset (s) and save the table again."
        )
    return fitting[0]


def _selection_label(name: str, notes: Mapping[str, str], options: DataOptions) -> str | None:
    """Which of the columns that the user filled in is the label."""
    if options.label_column:
        asked = column_key(options.label_column)
        return asked if asked in notes else None
    places = match_columns(list(notes), None, name)
    known = [list(notes)[places["label"]]] if "label" in places else []
    spare = [key for at, key in enumerate(notes) if at not in places.values()]
    choices = known or [key for key in _RAVEN_LABELS if key in notes][:1] or spare
    if len(choices) > 1:
        raise InputError(
            f"{name} has several annotations. Pass --label with one of: "
            f"{', '.join(notes[key] for key in choices)}."
        )
    return choices[0] if choices else None
