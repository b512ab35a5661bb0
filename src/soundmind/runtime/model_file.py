"""The model file: a zip of a manifest, ONNX graphs and plain arrays. See docs/model-file.md."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from soundmind.errors import ModelFileError
from soundmind.frontend import steps
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array
from soundmind.runtime.decisions import Calibration
from soundmind.storage import atomically

FORMAT_VERSION = 1
MOST_UNPACKED_BYTES = 2**31


class Credit(BaseModel):
    """Pretrained weights that are inside the model."""

    model_config = ConfigDict(frozen=True)

    name: str
    revision: str
    licence: str


class Trials(BaseModel):
    """How the training items were cut around events, so that new recordings are cut alike."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    epoch: tuple[float, float]
    events: dict[str, str] | None = None


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    soundmind_version: str
    model: str
    settings: dict[str, Any]
    classes: tuple[str, ...] = Field(min_length=2)
    front_end: FrontEnd
    trials: Trials | None = None
    calibration: Calibration
    scores: dict[str, Any]
    pretrained: tuple[Credit, ...] = ()
    training_digests: str = ""
    """Short hashes of the training items, with spaces between, by which `score` knows them."""


@dataclass(frozen=True)
class ModelFile:
    manifest: Manifest
    learner: bytes
    """An ONNX graph from the front end's arrays to `probabilities` and `embedding`."""
    encoders: Mapping[str, bytes]
    embedding_moments: Array
    """The mean and the variance of the training embeddings, as two rows."""


def write_model_file(path: Path, model: ModelFile) -> None:
    moments = io.BytesIO()
    np.save(moments, model.embedding_moments, allow_pickle=False)
    members = {
        "manifest.json": model.manifest.model_dump_json(indent=1).encode(),
        "learner.onnx": model.learner,
        "embedding_moments.npy": moments.getvalue(),
        **{f"encoders/{name}.onnx": graph for name, graph in model.encoders.items()},
    }
    # Weights hardly compress, and unpacking them would slow every start. The fixed date makes
    # equal models equal files.
    with atomically(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def read_model_file(path: Path) -> ModelFile:
    if not path.is_file():
        raise ModelFileError(f"There is no model file at {path}. Give a run's model.smind.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise ModelFileError(
                    f"{path} unpacks to over {MOST_UNPACKED_BYTES >> 30} GB, more than any model "
                    "that soundmind writes. Do not use it."
                )
            manifest = _manifest(path, json.loads(archive.read("manifest.json")))
            return ModelFile(
                manifest,
                archive.read("learner.onnx"),
                {
                    name: archive.read(f"encoders/{name}.onnx")
                    for name in manifest.front_end.encoders
                },
                np.load(io.BytesIO(archive.read("embedding_moments.npy")), allow_pickle=False),
            )
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise damaged(path, f"its manifest has a bad {field}") from error
    except _DAMAGE as error:
        raise damaged(path, str(error).strip("\"'")) from error


_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError)


def damaged(path: Path, cause: str) -> ModelFileError:
    return ModelFileError(
        f"{path} is damaged or is not a soundmind model ({cause}). Copy it again, or retrain."
    )


def _manifest(path: Path, content: dict[str, Any]) -> Manifest:
    def newer(need: str) -> ModelFileError:
        return ModelFileError(
            f"{path} was made by a newer soundmind: it {need}. Upgrade soundmind."
        )

    if (version := content["format_version"]) > FORMAT_VERSION:
        raise newer(f"has format version {version}, and this one reads up to {FORMAT_VERSION}")
    manifest = Manifest.model_validate(content)
    for name, version in (manifest.front_end.steps | manifest.front_end.side_steps).items():
        if name not in steps.NAMES or version != steps.step(name).VERSION:
            raise newer(f"needs version {version} of the front-end step {name}")
    return manifest
