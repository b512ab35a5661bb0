"""What is handed in, sorted by trait: the files of a probe, and everybody's in a data set."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.apps.gallery.embedder import trait_of
from soundmind.apps.gallery.file import Trait
from soundmind.cells import spelling_key
from soundmind.data.discovery.files import files_in
from soundmind.data.discovery.folder import is_table
from soundmind.data.discovery.table import locate_columns, open_table
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.io import is_recording, read
from soundmind.io.pictures import Video, is_photograph, is_video
from soundmind.phrases import examples
from soundmind.recording import Recording

_NO_NAME = re.compile(
    r"(session|take|run|trial|rec|recording|eeg|rest|voice|audio|face|photo|image|img|dsc|video)?"
    r"[\d\W_]*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sample:
    person: str
    source: Recording | Path
    """A path is a photograph, a folder of them or a video, and stands for the face."""

    @property
    def trait(self) -> Trait:
        return trait_of(self.source)


@dataclass(frozen=True)
class Listed:
    samples: Sequence[Sample]
    channels: Sequence[str] = ()
    """Those that all the EEG has."""
    refused: Sequence[str] = ()
    """The files that were passed over, with the reason."""


def sources_in(given: Any, **reading: Any) -> list[Recording | Path]:
    """The traits in one file, folder of photographs or array. A video may hold two."""
    path = _as_path(given)
    if path and (path.is_dir() or is_photograph(path)):
        return [path]
    if path and path.is_file() and is_video(path) and (video := Video(path)).has_frames:
        return [path, read(path, encoding=reading.get("encoding"))] if video.has_sound else [path]
    return [read(given, **reading)]


def list_samples(
    data: Any, options: DataOptions, person: str | None, people: Iterable[object] | None
) -> Listed:
    path = _as_path(data)
    if path and (shown := _only_pictures(path, options, person)):
        reading = options.reading()
        return Listed(
            [Sample(name, s) for name, file in shown for s in sources_in(file, **reading)]
        )
    if person and isinstance(data, np.ndarray) and data.ndim < 3:
        data = [data]
    dataset = load_dataset(data, options, subjects=people, mixed=True)
    samples = []
    for item in dataset.items:
        name = person or item.subject or item.label or (path and _owner(item.path))
        if not name:
            raise InputError("Data in memory names nobody. Pass person, or people with one each.")
        samples.append(Sample(name, item.recording))
        videos = [file for file in item.recording.files if is_video(file)]
        faces = [item.face] if item.face else [file for file in videos if Video(file).has_frames]
        samples += (Sample(name, face) for face in faces)
    ownerless = []
    if path and path.is_dir():
        names = {spelling_key(sample.person) for sample in samples}
        for relative, file in _unlisted_photographs(path, samples).items():
            named = (
                part
                for part in (*Path(relative).parts[:-1], file.stem)
                if spelling_key(part) in names
            )
            if owner := person or next(named, None):
                samples.append(Sample(owner, file))
            else:
                ownerless.append(relative)
    refused = [finding.message for finding in dataset.findings if finding.kind == "unreadable"]
    if ownerless:
        # They may be anybody's, or a study's stimuli.
        refused.append(
            f"{examples(ownerless)}: not in the folder of anybody with recordings. Enrol such "
            "pictures by themselves."
        )
    return Listed(list(dict.fromkeys(samples)), dataset.channels, refused)


def _as_path(given: Any) -> Path | None:
    return Path(given).expanduser() if isinstance(given, str | PathLike) else None


def _shows_face(file: Path) -> bool:
    return is_photograph(file) or is_video(file)


def _owner(relative_path: str) -> str:
    """The first folder, or the name of a file that is in none."""
    path = Path(relative_path)
    name = path.parts[0] if path.parts[1:] else path.stem
    # Two people's session1.edf would be merged into one person, whom both could then pass for.
    if _NO_NAME.fullmatch(name) and not (path.parts[1:] and name.isdigit()):
        raise InputError(
            f"Nothing says whose {relative_path} is. Pass --person NAME, give each person a "
            "folder, or use a table with a subject column."
        )
    return name


def _only_pictures(path: Path, options: DataOptions, person: str | None) -> list[tuple[str, Path]]:
    """Each person and picture or video, unless the data has recordings too."""
    if path.is_dir():
        files = files_in(path)
        if any(is_recording(file) and not is_video(file) for file in files.values()):
            return []
        return [(person or _owner(name), file) for name, file in files.items() if _shows_face(file)]
    if not (path.is_file() and is_table(path)):
        return [(person or _owner(path.name), path)] if _shows_face(path) else []
    sheet = open_table(path, options)
    places = locate_columns(sheet, options.columns)
    lines = [{name: cells[at] for name, at in places.items()} for cells in sheet.rows.values()]
    listed = [
        (
            person or line.get("subject") or line.get("label") or "",
            line.get("path") or line.get("face") or "",
        )
        for line in lines
    ]
    files_of = [(name, path.parent / file.replace("\\", "/")) for name, file in listed if file]
    if not all(file.is_dir() or _shows_face(file) for _, file in files_of):
        return []
    if nameless := [file.name for name, file in files_of if not name]:
        raise InputError(f"{path} names nobody for {examples(nameless)}. Add a subject column.")
    return files_of


def _unlisted_photographs(folder: Path, listed: Sequence[Sample]) -> dict[str, Path]:
    faces = [sample.source for sample in listed if isinstance(sample.source, Path)]
    return {
        relative: file
        for relative, file in files_in(folder).items()
        if is_photograph(file) and not any(map(file.is_relative_to, faces))
    }
