"""The formats that MNE reads for us, and MNE's own Raw and Epochs.

MNE is imported only when a file needs it, because finding a folder's recordings uses the table.
"""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.findings import Finding
from soundmind.io.channels import Hints, other_channels, pick_eeg
from soundmind.io.limits import block_ranges, trial_ranges
from soundmind.io.marks import (
    annotated_gaps,
    biosemi_events,
    breaks_at,
    decoded,
    end_to_end,
    mark_text,
    marker_events,
)
from soundmind.io.recent import on_demand
from soundmind.io.refusals import Refusal, cut_short, other_length
from soundmind.recording import Annotation, Array, Recording


@dataclass(frozen=True)
class MneReader:
    format: str
    ending: str
    function: str
    """Its name in `mne.io`, after `read_raw_`."""
    starts: bytes = b""
    """A pattern for the first bytes, where other kinds of file have the same ending."""
    header: str = ""
    """The suffix of a file that must lie beside it, for the same reason."""
    companions: tuple[str, ...] = ()
    library: str = ""
    """What MNE needs for it, and does not install."""
    is_whole: bool = False
    """Whether MNE loads all the samples at once."""
    options: Mapping[str, Any] = field(default_factory=dict)


_CURRY = (".cdt.dpa", ".cdt.dpo", ".cdt.cef", ".cdt.ceo", ".dap", ".rs3", ".cef", ".ceo")
MNE_READERS = (
    MneReader("FIF", ".fif", "fif"),
    MneReader("FIF", ".fif.gz", "fif"),
    MneReader("BrainVision", ".vhdr", "brainvision"),
    MneReader("GDF", ".gdf", "gdf"),
    MneReader("ANT", ".cnt", "ant", b"RIFF|RF64", companions=(".evt",), library="antio"),
    MneReader("Neuroscan", ".cnt", "cnt"),
    MneReader("EGI", ".raw", "egi", b"\0\0\0[\2-\7]\7"),
    # An .mff is a folder, for which its first file of samples stands.
    MneReader("EGI", ".mff/signal1.bin", "egi", library="mffpy"),
    MneReader(
        "Nihon Kohden",
        ".eeg",
        "nihon",
        b"EEG-[12]|QI-403|DAE-2100",
        companions=(".21E", ".LOG", ".21e", ".log"),
    ),
    MneReader("Curry", ".cdt", "curry", companions=_CURRY, library="curryreader", is_whole=True),
    MneReader(
        "Curry",
        ".dat",
        "curry",
        header=".dap",
        companions=_CURRY,
        library="curryreader",
        is_whole=True,
    ),
    MneReader("BCI2000", ".dat", "bci2k", b"BCI2000V|HeaderLen", is_whole=True),
    MneReader("Persyst", ".lay", "persyst"),
    MneReader("Nicolet", ".data", "nicolet", header=".head", options={"ch_type": "eeg"}),
    MneReader("eXimia", ".nxe", "eximia"),
    MneReader("Neuroelectrics", ".nedf", "nedf", library="defusedxml"),
)

_MICROVOLTS_PER_VOLT = 1e6
_MARKER = re.compile(r"^Mk\d+=([^,\n]*),([^,\n]*),(\d+),(\d*)(?:,-?\d*,(\d{20}))?", re.M)
# MNE has one level of verbosity for the whole process.
_verbosity = threading.Lock()


def reader_of(path: Path) -> MneReader | None:
    """The first of MNE's readers that fits this file."""
    name = path.as_posix().lower()
    for reader in MNE_READERS:
        if (
            name.endswith(reader.ending)
            and (not reader.header or path.with_suffix(reader.header).exists())
            and (not reader.starts or re.match(reader.starts, _first_bytes(path)))
        ):
            return reader
    return None


def open_file(path: Path, hints: Hints) -> Recording:
    reader = reader_of(path)
    if (reader and reader.is_whole) or re.search(r"[-_]epo\.fif(\.gz)?$", path.name):
        return on_demand(_parse, path, hints)
    return _parse(path, hints)


def from_mne(source: Any, hints: Hints) -> Recording:
    """A Raw or an Epochs. Neither is changed, and a Raw is not copied."""
    kinds = source.get_channel_types()
    is_epochs = hasattr(source, "drop_log")
    # Only FIF files and objects that the user made state types: MNE's other readers call "eeg"
    # whatever they do not know, and `mne.create_info` gives "misc" when it is told nothing.
    is_typed = is_epochs or type(source).__name__ in ("Raw", "RawArray")
    default = "misc" if set(kinds) <= {"misc", "stim"} else "" if is_typed else "eeg"
    stated = ["" if kind == default else kind for kind in kinds]
    eeg = pick_eeg(source.ch_names, hints.channels, stated)
    recording = (_from_epochs if is_epochs else _from_raw)(source, list(eeg), tuple(eeg.values()))
    stims = [index for index, kind in enumerate(kinds) if kind == "stim"]
    others = other_channels(source.ch_names, {*eeg, *stims})
    return replace(
        recording, format="MNE", recorded=source.info["meas_date"], other_channels=others
    )


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(16)
    except OSError:
        return b""


@contextmanager
def _quiet_mne() -> Iterator[Any]:
    import mne

    with _verbosity, mne.use_log_level("error"):
        yield mne


def _parse(path: Path, hints: Hints) -> Recording:
    reader = reader_of(path)
    if reader is None:
        raise Refusal("has changed since it was opened. Read it again.")
    if reader.library and not find_spec(reader.library):
        raise Refusal(
            f"is in {reader.format}'s format, for which MNE needs another library. "
            f"Run: pip install {reader.library}"
        )
    if reader.format == "BrainVision":
        return _brainvision(path, hints)
    is_folder = "/" in reader.ending
    options = dict(reader.options)
    if hints.encoding and reader.function == "nihon":
        options["encoding"] = hints.encoding
    with _quiet_mne() as mne:
        try:
            read = getattr(mne.io, f"read_raw_{reader.function}")
            source = read(path.parent if is_folder else path, **options)
        except ValueError:
            # Asking what a file holds takes as long as opening it.
            if reader.format != "FIF" or mne.what(path) != "epochs":
                raise
            source = mne.read_epochs(path)
    files = [path, *(sorted(path.parent.iterdir()) if is_folder else ())]
    files += [path.with_suffix(suffix) for suffix in (reader.header, *reader.companions) if suffix]
    if isinstance(source, mne.io.BaseRaw):
        _check_complete(source)
        files += [Path(name) for name in source.filenames if name]
    existing = tuple(filter(Path.is_file, dict.fromkeys(files)))
    return replace(from_mne(source, hints), files=existing, format=reader.format)


def _check_complete(raw: Any) -> None:
    """MNE believes the length that a header gives."""
    try:
        if raw.n_times:
            raw.get_data([0], raw.n_times - 1)
    except (ValueError, RuntimeError, AssertionError):
        raise cut_short(f"{raw.n_times:,} samples", "fewer") from None


def _brainvision(path: Path, hints: Hints) -> Recording:
    """We read the markers, because MNE guesses their encoding, and fails on some."""
    header = dict(re.findall(rb"^(\w+)=(.*?)\s*$", path.read_bytes(), re.M))
    findings = []

    def part(key: bytes, *suffixes: str) -> Path:
        """The file that the header names or, since renaming leaves that stale, its namesake."""
        named = path.parent / os.fsdecode(header.get(key, b"")).replace("$b", path.stem)
        places = [named, *(path.with_suffix(each) for each in (named.suffix, *suffixes) if each)]
        found = next(filter(Path.is_file, places), named)
        if found != named and key in header:
            message = f"names a {found.suffix} file that is not there, so its namesake was read."
            findings.append(Finding("repaired", message))
        return found

    samples, markers = part(b"DataFile", ".eeg", ".dat"), part(b"MarkerFile", ".vmrk")
    if b"DataFile" not in header:
        raise Refusal("is not a BrainVision header: it names no DataFile. Copy or export it again.")
    if not samples.is_file():
        raise Refusal(f"needs {samples.name}, which is not beside it. Copy the files together.")
    with _quiet_mne() as mne:
        overrides = {"data_fname": samples, "marker_fname": False}
        recording = from_mne(mne.io.read_raw_brainvision(path, overrides=overrides), hints)

    rate, claimed = recording.rate, int(header.get(b"DataPoints") or recording.n_samples)
    if claimed != recording.n_samples:
        if header.get(b"DataOrientation") == b"VECTORIZED":
            # One channel follows another, so each but the first would start in the wrong place.
            raise cut_short(f"{claimed:,} samples", f"{recording.n_samples:,}")
        findings.append(other_length(claimed / rate, recording.duration_s))
    has_markers = markers.is_file()
    if header.get(b"MarkerFile") and not has_markers:
        findings.append(Finding("skipped", "has no events, because its .vmrk is not beside it."))
    text = markers.read_text("latin-1") if has_markers else ""
    marks, recorded = _markers(text, rate)
    return replace(
        recording,
        files=(path, samples, markers) if has_markers else (path, samples),
        format="BrainVision",
        recorded=recorded,
        gaps=tuple(annotated_gaps(marks, rate)),
        annotations=decoded(
            marks, hints.encoding or ("cp1252" if "Codepage=ANSI" in text else None)
        ),
        findings=tuple(findings),
    )


def _markers(text: str, rate: float) -> tuple[list[Annotation], datetime | None]:
    """The markers of a .vmrk file, and the date that its first segment gives."""
    marks, recorded = [], None
    for number, (kind, description, position, size, date) in enumerate(_MARKER.findall(text)):
        if number == 0 and kind == "New Segment":
            with suppress(ValueError):
                recorded = datetime.strptime(date, "%Y%m%d%H%M%S%f")
            continue
        # Positions count from 1, and a comma is written as \1.
        start, label = int(position) - 1, f"{kind}/{description}".replace(r"\1", ",")
        marks.append(Annotation(start / rate, (start + int(size or 0)) / rate, label))
    return marks, recorded


def _from_raw(raw: Any, picks: list[int], channels: tuple[str, ...]) -> Recording:
    rate, n_samples = float(raw.info["sfreq"]), int(raw.n_times)

    def blocks(rows: list[int], start: int, stop: int) -> Iterator[Array]:
        for low, high in block_ranges(start, stop, len(raw.ch_names)):
            # MNE cannot pick nothing.
            yield raw.get_data(rows or [0], low, high)[: len(rows)]

    def fetch(start: int, stop: int) -> Iterator[Array]:
        for block in blocks(picks, start, stop):
            # MNE copies when it picks by a list, so the Raw's own samples are not touched.
            block *= _MICROVOLTS_PER_VOLT
            yield block

    marks = raw.annotations
    annotations = [
        Annotation(float(onset), float(onset + duration), str(text))
        for onset, duration, text in zip(
            marks.onset - raw.first_time, marks.duration, marks.description, strict=True
        )
    ]
    gaps = list(annotated_gaps(annotations, rate))
    stims = [index for index, kind in enumerate(raw.get_channel_types()) if kind == "stim"]
    # Neuromag has a channel for each trigger line, and one that sums them up.
    stims = [index for index in stims if raw.ch_names[index] in ("STI101", "STI 014")][:1] or stims
    # EGI has a channel for each kind of event, which MNE has already made into annotations.
    stims = [index for index in stims if raw.ch_names[index] not in set(marks.description)]
    lines = {}
    for index in stims:
        codes = (block[0] for block in blocks([index], 0, n_samples))
        if raw.ch_names[index].lower() == "status":
            integers = (np.rint(block).astype(int) for block in codes)
            events, resumed = biosemi_events(integers, n_samples, rate)
            gaps += breaks_at(resumed)
        else:
            events = marker_events(codes, rate)
        if events:
            lines[raw.ch_names[index]] = events
    for name, events in lines.items():
        # The same code on two lines is two kinds of event.
        annotations += [
            replace(e, text=f"{name}/{e.text}") if len(lines) > 1 else e for e in events
        ]
    return Recording(
        "", "eeg", rate, channels, n_samples, fetch, gaps=tuple(gaps), annotations=annotations
    )


def _from_epochs(epochs: Any, picks: list[int], channels: tuple[str, ...]) -> Recording:
    if not epochs.preload:
        # Loading drops the rejected epochs, which must not happen to the caller's object.
        with _quiet_mne():
            epochs = epochs.copy().load_data()
    rate, length = float(epochs.info["sfreq"]), len(epochs.times)
    volts = epochs.get_data(copy=False)

    def fetch(start: int, stop: int) -> Iterator[Array]:
        for trial, low, high in trial_ranges(start, stop, length, len(picks)):
            yield volts[trial, picks, low:high] * _MICROVOLTS_PER_VOLT

    names = {code: name for name, code in epochs.event_id.items()}
    trials = end_to_end((names[code] for code in epochs.events[:, 2]), length, rate)
    recording = Recording("", "eeg", rate, channels, len(trials) * length, fetch, trials=trials)
    metadata = {} if epochs.metadata is None else epochs.metadata.astype(object).fillna("")
    columns = {str(name): [mark_text(cell) for cell in cells] for name, cells in metadata.items()}
    return replace(recording, trial_columns=columns, trial_start_s=float(epochs.tmin))
