"""Which reader opens which file."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from soundmind.errors import InputError
from soundmind.io.arrays import from_array
from soundmind.io.channels import Hints
from soundmind.io.checked import checked
from soundmind.io.refusals import Refusal, naming
from soundmind.phrases import listed
from soundmind.recording import Modality, Origin, Recording
from soundmind.storage import stamps

TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
"""A file of these kinds may be a signal, but also a label table, label track or transcript."""

# Each module has `open_file(path, hints)`, and is imported with its library on first use.
_SUFFIXES_BY_READER = {
    "edf": {".edf", ".bdf"},
    "mne_formats": {".gdf", ".vhdr", ".set", ".fif", ".fif.gz"},
    "xdf": {".xdf", ".xdfz", ".xdf.gz"},
    "matlab": {".mat"},
    "numpy_files": {".npy", ".npz"},
    "deap": {".dat"},
    "table": TEXT_SUFFIXES,
    "sound": {".wav", ".w64", ".rf64", ".flac", ".ogg", ".oga", ".aif", ".aiff", ".au", ".caf"},
    "ffmpeg": {".mp3", ".opus", ".m4a", ".aac", ".wma", ".amr", ".3gp", ".webm"}
    | {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".flv", ".mpg", ".mpeg", ".wmv", ".ogv"},
}
_READERS = {suffix: reader for reader, group in _SUFFIXES_BY_READER.items() for suffix in group}
# MNE's names for the FIF files that hold no recording.
_FIF_COMPANION = re.compile(
    r"[-_](eve|annot|ave|cov|ica|proj|trans|fwd|inv|src|bem|sol|fiducials)\.fif(\.gz)?$", re.I
)
_HEADERS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}


class Reading(TypedDict, total=False):
    """The options of `read` that every command passes on."""

    rate: float | None
    channel_names: Sequence[str] | None
    encoding: str | None
    stream: str | None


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
    """Open a file, an array, or an MNE Raw or Epochs. A Recording is returned as it is.

    An array is (samples,), (channels, samples) or (trials, channels, samples), with EEG in
    microvolts. `rate`, `channel_names` and `modality` serve sources that do not state their own.
    Without `modality`, an array of one or two dimensions is sound from 4000 Hz up.
    """
    if isinstance(source, Recording):
        return source
    hints = Hints(
        rate, listed(channel_names), modality, encoding, stream, label_column, listed(channels)
    )
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        with naming(name):
            recording = checked(_open_file(Path(source).absolute(), hints), name)
            return replace(recording, origin=Origin(repr(hints), stamps(recording.files)))
    if isinstance(source, np.ndarray):
        with naming("The array"):
            return checked(from_array(source, hints), "The array")
    if any(kind.__name__ in ("BaseRaw", "BaseEpochs") for kind in type(source).__mro__):
        from soundmind.io.mne_formats import from_mne

        name = f"The {type(source).__name__}"
        with naming(name):
            return checked(from_mne(source), name)
    raise InputError(
        f"A {type(source).__name__} cannot be read as a recording. "
        "Give a path, a NumPy array, or an MNE Raw or Epochs."
    )


def is_recording(path: str | os.PathLike[str]) -> bool:
    """Whether a file's name is that of a recording, and not of a companion or a hidden file."""
    path = Path(path)
    if _suffix(path) == ".dat":
        # BrainVision and many others use .dat too; DEAP's files are s01.dat to s32.dat.
        return path.stem[:1] == "s" and path.stem[1:].isdigit()
    is_companion = path.name.startswith(".") or _FIF_COMPANION.search(path.name)
    return _suffix(path) in _READERS and not is_companion


def _suffix(path: Path) -> str:
    return "".join(path.suffixes[-2:] if path.suffix == ".gz" else [path.suffix]).lower()


def _open_file(path: Path, hints: Hints) -> Recording:
    suffix = _suffix(path)
    if not path.exists():
        raise Refusal("does not exist. Check the path.")
    if not path.is_file():
        raise Refusal("is not a file. Give the path of one recording.")
    if suffix in _HEADERS:
        raise Refusal(f"is only part of a recording. Give {path.stem}{_HEADERS[suffix]} instead.")
    if suffix not in _READERS:
        raise Refusal(f"is not of a known kind. Save it as one of {', '.join(sorted(_READERS))}.")
    if path.stat().st_size == 0:
        raise Refusal("is empty. Copy or export it again, or leave it out.")
    return import_module(f"soundmind.io.{_READERS[suffix]}").open_file(path, hints)
