"""The gallery file: a zip of a manifest and plain arrays, which only its owner may read."""

import glob
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from filelock import FileLock
from pydantic import BaseModel, ConfigDict

from soundmind.errors import InputError
from soundmind.frontend import steps
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array
from soundmind.runtime.model_file import Credit
from soundmind.runtime.safety import contradiction, excess, hazard
from soundmind.storage import atomically

FORMAT_VERSION = 2

Trait: TypeAlias = Literal["eeg", "face", "voice"]
Rows: TypeAlias = Mapping[Trait, Mapping[str, Array]]
"""By trait and person: (windows or pictures, features)."""
Strangers: TypeAlias = Mapping[tuple[Trait, ...], Array]
"""For each set of traits, what `scoring.stranger_scores` gives."""

_OWNER_ONLY = 0o600


class Embedding(BaseModel):
    """How one trait becomes rows of features. It is fixed by the trait's first enrolment."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    front_end: FrontEnd | None = None
    """The default for EEG or a voice. With a model, it only judges the signal's quality."""
    model: str | None = None
    """The path of a trained model. A copy would keep what it learnt of forgotten people."""
    model_sha256: str | None = None
    model_knows: tuple[str, ...] = ()
    """The enrolled people whom it was trained on, who cannot stand in for strangers."""
    weights: Credit | None = None
    """Those of the face encoder."""
    find_faces: bool = True


class _Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    embeddings: dict[Trait, Embedding]
    row_counts: dict[Trait, dict[str, int]]
    calibrated: list[tuple[Trait, ...]]


@dataclass(frozen=True)
class Contents:
    embeddings: Mapping[Trait, Embedding] = field(default_factory=dict)
    rows: Rows = field(default_factory=dict)
    strangers: Strangers | None = None
    """None where they must be worked out from the rows, as for format 1's older kind of score."""
    face_encoder: bytes | None = None

    @property
    def people(self) -> list[str]:
        return sorted({person for people in self.rows.values() for person in people})


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Wait for other writers. The system frees the lock of one that is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock"), mode=_OWNER_ONLY):
        # What a killed writer left behind may hold somebody who is about to be forgotten.
        for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial"):
            leftover.unlink()
        yield


def write_gallery(path: Path, contents: Contents) -> None:
    assert contents.strangers is not None
    manifest = _Manifest(
        embeddings=dict(contents.embeddings),
        row_counts={
            trait: {person: len(rows) for person, rows in people.items()}
            for trait, people in contents.rows.items()
        },
        calibrated=list(contents.strangers),
    )
    arrays = {f"rows/{trait}": np.vstack([*own.values()]) for trait, own in contents.rows.items()}
    arrays |= {f"strangers/{'+'.join(key)}": scores for key, scores in contents.strangers.items()}
    with atomically(path) as partial:
        partial.touch(_OWNER_ONLY)
        with partial.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo("manifest.json"), manifest.model_dump_json())
                for name, array in arrays.items():
                    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                        np.save(member, array.astype(np.float32), allow_pickle=False)
                if contents.face_encoder:
                    archive.writestr(zipfile.ZipInfo("face.onnx"), contents.face_encoder)
            # Unlike a model, a gallery cannot be made again after a power cut.
            file.flush()
            os.fsync(file.fileno())


def read_gallery(path: Path) -> Contents:
    if not path.is_file():
        found = "is a folder, and a gallery is one file" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {found}. Give the file that `soundmind enroll` writes.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _manifest(path, archive.read("manifest.json"))
            strangers = {
                key: _array(archive, f"strangers/{'+'.join(key)}") for key in manifest.calibrated
            }
            return Contents(
                manifest.embeddings,
                {
                    trait: _by_person(_array(archive, f"rows/{trait}"), counts)
                    for trait, counts in manifest.row_counts.items()
                },
                strangers if manifest.format_version > 1 else None,
                _face_encoder(path, archive) if "face" in manifest.embeddings else None,
            )
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or is not a soundmind gallery. Restore it from a copy, or enrol "
            "everybody in a new one."
        ) from error


def _manifest(path: Path, text: bytes) -> _Manifest:
    newer = InputError(f"{path} was made by a newer soundmind. Upgrade soundmind.")
    if json.loads(text)["format_version"] > FORMAT_VERSION:
        raise newer
    manifest = _Manifest.model_validate_json(text)
    if manifest.embeddings.keys() != manifest.row_counts.keys():
        raise ValueError("a trait lacks its embedding or its rows")
    for front_end in filter(None, (own.front_end for own in manifest.embeddings.values())):
        if not all(steps.exists(name, version) for name, version in front_end.steps.items()):
            raise newer
        if cause := excess(front_end):
            raise _unsafe(path, f"its front end {cause}")
        if cause := contradiction(front_end):
            raise ValueError(f"its front end {cause}")
    return manifest


def _face_encoder(path: Path, archive: zipfile.ZipFile) -> bytes:
    serialised = archive.read("face.onnx")
    if cause := hazard(serialised):
        raise _unsafe(path, f"face.onnx {cause}")
    return serialised


def _unsafe(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is not safe to open: {cause}. soundmind writes no such gallery, so do not use it."
    )


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(f"{name}.npy") as member:
        return np.load(member, allow_pickle=False)


def _by_person(rows: Array, counts: Mapping[str, int]) -> dict[str, Array]:
    if rows.ndim != 2 or len(rows) != sum(counts.values()):
        raise ValueError("the rows do not match the manifest")
    return dict(zip(counts, np.split(rows, np.cumsum([*counts.values()])[:-1]), strict=True))
