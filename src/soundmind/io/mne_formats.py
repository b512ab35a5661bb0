"""BrainVision, EEGLAB, FIF and GDF through MNE, and MNE's own Raw and Epochs."""

import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne

from soundmind.io.channels import Hints, other_channels, pick_eeg
from soundmind.io.limits import block_ranges, trial_ranges
from soundmind.io.marks import annotated_gaps, end_to_end, mark_text, marker_events
from soundmind.io.recent import unpinned
from soundmind.io.refusals import Refusal, cut_short
from soundmind.recording import Annotation, Array, Recording

_FORMATS = {".vhdr": "BrainVision", ".set": "EEGLAB", ".gdf": "GDF", ".fif": "FIF", ".gz": "FIF"}
_MICROVOLTS_PER_VOLT = 1e6
# MNE has one level of verbosity for the whole process.
_quiet = threading.Lock()


def open_file(path: Path, hints: Hints) -> Recording:
    if path.suffix.lower() == ".set" or re.search(r"[-_]epo\.fif(\.gz)?$", path.name):
        return unpinned(_parse, path)
    return _parse(path)


def from_mne(source: Any) -> Recording:
    """A Raw or an Epochs. Neither is changed, and a Raw is not copied."""
    kinds = source.get_channel_types()
    # "misc" is what `mne.create_info` gives when it is told no types.
    kind = "misc" if set(kinds) <= {"misc", "stim"} else "eeg"
    typed = [index for index, each in enumerate(kinds) if each == kind]
    names = pick_eeg([source.ch_names[index] for index in typed])
    picks = [typed[index] for index in names]
    read = _from_epochs if isinstance(source, mne.BaseEpochs) else _from_raw
    recording = read(source, picks, tuple(names.values()))
    stims = [index for index, each in enumerate(kinds) if each == "stim"]
    others = other_channels(source.ch_names, {*picks, *stims})
    return replace(
        recording, format="MNE", recorded=source.info["meas_date"], other_channels=others
    )


def _parse(path: Path) -> Recording:
    kind = _FORMATS[path.suffix.lower()]
    with _quiet, mne.use_log_level("error"):
        try:
            source = _load(path, kind)
        except FileNotFoundError as error:
            missing = re.findall(r"[^\s/\\'\"]+\.(?:eeg|vmrk|fdt|dat)\b", str(error)) or ["a file"]
            raise Refusal(
                f"needs {missing[0]}, which is not beside it. Copy the "
                "recording's files together, and keep their names."
            ) from None
    files = [path]
    if isinstance(source, mne.io.BaseRaw):
        _check_complete(source, path)
        files += [Path(name) for name in source.filenames]
    companions = {"BrainVision": ".vmrk", "EEGLAB": ".fdt"}
    if kind in companions and path.with_suffix(companions[kind]).exists():
        files.append(path.with_suffix(companions[kind]))
    return replace(from_mne(source), files=tuple(dict.fromkeys(files)), format=kind)


def _load(path: Path, kind: str) -> Any:
    if kind == "EEGLAB":
        try:
            raw = mne.io.read_raw_eeglab(path)
        except TypeError as error:
            if "trials" not in str(error):
                raise
            return mne.read_epochs_eeglab(path)
        return raw.load_data() if Path(raw.filenames[0]).suffix.lower() == ".set" else raw
    try:
        return mne.io.read_raw(path)
    except ValueError:
        # Asking what a file holds takes as long as opening it.
        if kind != "FIF" or mne.what(path) != "epochs":
            raise
    return mne.read_epochs(path)


def _check_complete(raw: Any, path: Path) -> None:
    """MNE counts BrainVision's samples by the file's size, and believes the other headers."""
    if path.suffix.lower() == ".vhdr":
        claimed = re.search(rb"^DataPoints=(\d+)", path.read_bytes(), re.M)
        if claimed and int(claimed[1]) > raw.n_times:
            raise cut_short(f"{int(claimed[1]):,} samples", f"{raw.n_times:,}")
    elif raw.n_times:
        try:
            raw.get_data([0], raw.n_times - 1)
        except (ValueError, RuntimeError, AssertionError):
            raise cut_short(f"{raw.n_times:,} samples", "fewer") from None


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
    gaps = tuple(annotated_gaps(annotations, rate))
    stims = [index for index, kind in enumerate(raw.get_channel_types()) if kind == "stim"]
    # Neuromag has a channel for each trigger line, and one that sums them up.
    summed = [index for index in stims if raw.ch_names[index] in ("STI101", "STI 014")]
    for index in summed[:1] or stims:
        annotations += marker_events((block[0] for block in blocks([index], 0, n_samples)), rate)
    return Recording(
        "", "eeg", rate, channels, n_samples, fetch, gaps=gaps, annotations=tuple(annotations)
    )


def _from_epochs(epochs: Any, picks: list[int], channels: tuple[str, ...]) -> Recording:
    if not epochs.preload:
        # Loading drops the rejected epochs, which must not happen to the caller's object.
        with _quiet, mne.use_log_level("error"):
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
