"""Which reader opens which file, and what holds for a recording of any format."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.errors import InputError
from soundmind.findings import Finding
from soundmind.io.arrays import from_array
from soundmind.io.channels import Hints, pick_eeg
from soundmind.io.limits import check_size
from soundmind.io.marks import Undecoded, breaks_at, merge_gaps, relabelled
from soundmind.io.pictures import VIDEO_SUFFIXES
from soundmind.io.readers.mne_formats import MNE_READERS, from_mne, reader_of
from soundmind.io.refusals import Refusal, cut_short, naming
from soundmind.phrases import listed
from soundmind.recording import Array, Modality, Origin, Recording
from soundmind.storage import stamps

TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
"""A file of these kinds may be a signal, but also a label table, label track or transcript."""

# Each module has `open_file(path, hints)`, and is imported with its library on first use.
_SUFFIXES_BY_READER = {
    "readers.edf": ".edf .bdf",
    "readers.eeglab": ".set",
    "readers.xdf": ".xdf .xdfz .xdf.gz",
    "readers.matlab": ".mat",
    "readers.numpy_files": ".npy .npz",
    "readers.deap": ".dat",
    "tables.signals": " ".join(TEXT_SUFFIXES),
    "readers.sound": ".wav .w64 .rf64 .flac .ogg .oga .aif .aiff .au .caf",
    "readers.ffmpeg": ".mp3 .opus .m4a .aac .wma .amr .3gp " + " ".join(VIDEO_SUFFIXES),
}
_READERS = {
    suffix: reader for reader, group in _SUFFIXES_BY_READER.items() for suffix in group.split()
}
# MNE's names for the FIF files that hold no recording.
_FIF_COMPANION = re.compile(
    r"[-_](eve|annot|ave|cov|ica|proj|trans|fwd|inv|src|bem|sol|fiducials)\.fif(\.gz)?$", re.I
)
_HEADERS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}
# What anonymisers and unset clocks write: the first day of EDF, of Unix and of the century.
_PLACEHOLDER_DAYS = {(1985, 1, 1), (1970, 1, 1), (2000, 1, 1)}
_GLIMPSE_SAMPLES = 4096
_PHASE_S = 10


def read(
    source: Any,
    *,
    rate: float | None = None,
    channel_names: Sequence[str] | None = None,
    modality: Modality | None = None,
    encoding: str | None = None,
    stream: str | None = None,
    label_column: str | None = None,
    channels: Sequence[str] | None = None,
) -> Recording:
    """Open a recording. Only its header is read until the samples are needed.

    Parameters
    ----------
    source : path, array, MNE Raw or Epochs, or Recording
        An array is (samples,), (channels, samples) or (trials, channels, samples), with EEG in
        microvolts. A Recording is returned as it is.
    rate : float, optional
        The sampling rate in Hz, for a source that states none, or whose time stamps contradict it.
    channel_names : sequence of str, optional
        A name for each channel of a source that states none.
    modality : {"eeg", "sound"}, optional
        That of an array. Without it, an array of one or two axes is sound from 4000 Hz up.
    encoding : str, optional
        That of a table or of annotations that are not UTF-8, such as "cp1252".
    stream : str, optional
        The name of the stream to read from an XDF file.
    label_column : str, optional
        The column, variable or field of the file that holds its labels.
    channels : sequence of str, optional
        Channels to keep as EEG, beside those that are known to be.

    Returns
    -------
    Recording
        Its `findings` say what reading put right, and name any option that it had no use for.

    Examples
    --------
    >>> soundmind.read("new.edf").channels
    ('Fp1', 'Fp2', 'C3', 'O1')
    >>> soundmind.read(np.zeros((2, 256)), rate=128, channel_names=["FP1", "ECG"]).channels
    ('Fp1',)
    """
    if isinstance(source, Recording):
        return source
    hints = Hints(
        rate, listed(channel_names), modality, encoding, stream, label_column, listed(channels)
    )
    opener: Callable[[Any, Hints], Recording]
    if isinstance(source, str | os.PathLike):
        name, opener = os.fspath(source), _from_file
    elif isinstance(source, np.ndarray):
        name, opener = "The array", from_array
    elif any(kind.__name__ in ("BaseRaw", "BaseEpochs") for kind in type(source).__mro__):
        name, opener = f"The {type(source).__name__}", from_mne
    else:
        raise InputError(
            f"A {type(source).__name__} cannot be read as a recording. "
            "Give a path, a NumPy array, or an MNE Raw or Epochs."
        )
    with naming(name):
        return _noting_unused(_checked(opener(source, hints), name), hints)


def is_recording(path: str | os.PathLike[str]) -> bool:
    """Whether a file is a recording, and not a companion or a hidden file.

    Its name decides, except where several programs share a suffix.
    """
    path = Path(path)
    if path.name.startswith(".") or _FIF_COMPANION.search(path.name):
        return False
    if reader_of(path):
        return True
    if _suffix(path) == ".dat":
        # BrainVision and many others use .dat too; DEAP's files are s01.dat to s32.dat.
        return path.stem[:1] == "s" and path.stem[1:].isdigit()
    return _suffix(path) in _READERS


def _suffix(path: Path) -> str:
    return "".join(path.suffixes[-2:] if path.suffix == ".gz" else [path.suffix]).lower()


def _from_file(source: str | os.PathLike[str], hints: Hints) -> Recording:
    path = Path(source).absolute()
    if path.suffix == ".mff" and path.is_dir():
        path /= "signal1.bin"
    suffix = _suffix(path)
    if not path.is_file():
        if path.exists():
            raise Refusal("is not a file. Give the path of one recording.")
        raise Refusal("does not exist. Check the path.")
    reader = "readers.mne_formats" if reader_of(path) else _READERS.get(suffix)
    if reader is None and suffix in _HEADERS:
        raise Refusal(f"is only part of a recording. Give {path.stem}{_HEADERS[suffix]} instead.")
    if reader is None:
        known = sorted({*_READERS, *(each.ending for each in MNE_READERS if each.ending[0] == ".")})
        raise Refusal(f"is not of a known kind. Save it as one of {', '.join(known)}.")
    if path.stat().st_size == 0:
        raise Refusal("is empty. Copy or export it again, or leave it out.")
    recording: Recording = import_module(f"soundmind.io.{reader}").open_file(path, hints)
    files = recording.files or (path,)
    return replace(recording, files=files, origin=Origin(repr(hints), stamps(files)))


def _noting_unused(recording: Recording, hints: Hints) -> Recording:
    """One option may serve a mixed folder, so a file that cannot use it is read, but says so."""
    unused = []
    is_told = any("--rate" in finding.message for finding in recording.findings)
    if hints.rate not in (None, recording.rate) and not is_told:
        unused.append(f"has its own rate of {recording.rate:g} Hz, so --rate {hints.rate:g}")
    if names := hints.channel_names:
        given = {*names, *pick_eeg(names, names).values()}
        if not given.issuperset(recording.channels):
            unused.append("has its own channels, so --channel-names")
    if hints.stream and recording.format != "XDF":
        unused.append("has no streams, so --stream")
    suffix = _suffix(recording.files[0]) if recording.files else ""
    # The readers of tables and of variables refuse a name that they lack.
    if (column := hints.label_column) and suffix not in (*TEXT_SUFFIXES, ".mat", ".npz"):
        if column in recording.trial_columns:
            recording = relabelled(recording, recording.trial_columns[column])
        else:
            unused.append(f"has no column {column}, so that name")
    findings = (Finding("skipped", f"{reason} was not used for it.") for reason in unused)
    return replace(recording, findings=(*recording.findings, *findings))


def _checked(recording: Recording, name: str) -> Recording:
    """A reader's recording, within the limits, with its gaps complete and its samples watched."""
    check_size(len(recording.channels), recording.n_samples, recording.rate)
    joins = breaks_at(round(trial.start_s * recording.rate) for trial in recording.trials)
    marks = recording.annotations
    if isinstance(marks, Undecoded):
        marks = Undecoded(f"{name} {marks.refusal}")
    else:
        marks = tuple(sorted(marks, key=lambda mark: mark.start_s))
    recording = replace(
        recording,
        name=name,
        recorded=_real_date(recording.recorded),
        gaps=merge_gaps([*recording.gaps, *joins], recording.n_samples),
        annotations=marks,
    )
    if recording.modality == "sound" and len(recording.channels) == 2 and _cancels(recording):
        recording = _in_phase(recording)
    return replace(recording, fetch=partial(_fetch, recording))


def _cancels(stereo: Recording) -> bool:
    """Whether the two channels would all but vanish when they are mixed down."""
    # Most files show in their first moment that the channels agree.
    for length in _GLIMPSE_SAMPLES, round(_PHASE_S * stereo.rate):
        together = apart = 0.0
        for left, right in stereo.fetch(0, max(1, min(length, stereo.n_samples))):
            together += np.var(left + right) * len(left)
            apart += np.var(left - right) * len(left)
        if together > 4 * apart:
            break
    return bool(together < 0.1 * apart)


def _in_phase(stereo: Recording) -> Recording:
    def fetch(start: int, stop: int) -> Iterator[Array]:
        return (block * np.array([[1], [-1]], np.float32) for block in stereo.fetch(start, stop))

    message = "has two channels in opposite phase, which would cancel, so the second is inverted."
    return replace(stereo, fetch=fetch, findings=(*stereo.findings, Finding("repaired", message)))


def _real_date(date: datetime | None) -> datetime | None:
    # BIDS anonymises by moving dates to 1925 or before.
    if date is None or date.year <= 1925 or date.timetuple()[:3] in _PLACEHOLDER_DAYS:
        return None
    # Most formats know no time zone, and dates with and without one cannot be compared.
    return date.replace(tzinfo=None)


def _fetch(recording: Recording, start: int, stop: int) -> Iterator[Array]:
    if not 0 <= start <= stop <= recording.n_samples:
        raise IndexError(f"samples {start} to {stop} of {recording.n_samples}")
    if start == stop:
        return
    dtype = np.float64 if recording.modality == "eeg" else np.float32
    with naming(recording.name):
        for block in recording.fetch(start, stop):
            block = block.astype(dtype, copy=False)
            yield block if np.isfinite(block).all() else _zero_gaps(recording, block, start)
            start += block.shape[1]
        if start < stop:
            raise cut_short(f"{recording.duration_s:g} s", f"{start / recording.rate:g} s")


def _zero_gaps(recording: Recording, block: Array, start: int) -> Array:
    """Missing values become 0 inside a gap, and are refused anywhere else."""
    missing = ~np.isfinite(block)
    zeroed = np.where(missing, 0, block)
    for low, high in recording.gaps:
        missing[:, max(low - start, 0) : max(high - start, 0)] = False
    if missing.any():
        sample, channel = np.argwhere(missing.T)[0]
        kind = "a missing value (NaN)" if np.isnan(block[channel, sample]) else "an infinite value"
        raise Refusal(
            f"has {kind} in channel {recording.channels[channel]} at "
            f"{_place(recording, start + sample)}. Fill it in, cut it out, or annotate "
            "the stretch as bad."
        )
    return zeroed


def _place(recording: Recording, sample: int) -> str:
    """Its time, which in a recording of many trials counts from the start of its own."""
    starts = [round(trial.start_s * recording.rate) for trial in recording.trials]
    if number := bisect_right(starts, sample):
        return f"{(sample - starts[number - 1]) / recording.rate:.3f} s of trial {number}"
    return f"{sample / recording.rate:.3f} s"
