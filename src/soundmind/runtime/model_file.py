"""The model file: a zip of a manifest, ONNX graphs and plain arrays.

See docs/reference/model-file.md.
"""

import io
import json
import re
import shlex
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, computed_field

from soundmind.errors import ModelFileError
from soundmind.frontend import companions, steps
from soundmind.frontend.description import FrontEnd
from soundmind.phrases import listed, printable
from soundmind.recording import Array
from soundmind.runtime.correction import ScoreVariation, Variation
from soundmind.runtime.decisions import Calibration
from soundmind.runtime.novelty import Novelty
from soundmind.runtime.remembered import KnownIds, ReadingOptions
from soundmind.runtime.safety import contradiction, excess, hazard
from soundmind.storage import atomically
from soundmind.tasks import StoredTarget
from soundmind.tasks.events.target import Events
from soundmind.tasks.trials import Trials

FORMAT_VERSION = 2
MOST_UNPACKED_BYTES = 2**31
MOST_MANIFEST_BYTES = 2**24
# Someone may have zipped the file anew, but weights never shrink this much.
_MOST_GROWTH, _HARMLESS_BYTES = 20, 2**26
_LONGEST_QUOTE = 300
_MOMENTS, _VARIATION = "embedding_moments.npy", "variation.npy"
_MEMBER_NAME = re.compile(r"(encoders/)?(\w[\w.-]*)?")


class Credit(BaseModel):
    """Pretrained weights that are inside the model."""

    model_config = ConfigDict(frozen=True)

    name: str
    revision: str
    licence: str


class Adaptation(BaseModel):
    """One sample that the model was adapted to."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    items: int
    labelled: int
    windows: int
    variety: float
    """How varied its labels are, or seem to be: 0 for a single class, and 1 for the usual mix."""
    digests: str = ""
    """As `Manifest.training_digests`."""

    @property
    def caution(self) -> str:
        """A sentence to add, if the sample is lopsided."""
        if self.variety >= 0.5:
            return ""
        return (
            " The sample seems to hold little but one class or value, so it was given less weight."
            " A more varied one would help more."
        )


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    soundmind_version: str
    model: str
    settings: dict[str, Any]
    target: StoredTarget
    front_end: FrontEnd
    trials: Trials | None = None
    calibration: Calibration
    scores: dict[str, Any]
    pretrained: tuple[Credit, ...] = ()
    training_digests: str = ""
    """Short hashes of the training items, with spaces between, by which `score` knows them."""
    people: tuple[KnownIds, ...] = ()
    """Whom `score` leaves out. Empty for a model that is meant for the people that it knows."""
    reading: ReadingOptions = ReadingOptions()
    variation: ScoreVariation | None = None
    """With `ModelFile.variation_table`, what adapting needs. None if it cannot be adapted."""
    one_label_each: bool = False
    """Whether the label is a trait of the person, such as a diagnosis or an age."""
    adaptations: tuple[Adaptation, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes or tags, in the order of the probabilities."""
        return self.target.classes

    @property
    def detects(self) -> bool:
        """Whether it was trained with `--detect`."""
        return isinstance(self.target, Events)

    def summary(self) -> dict[str, Any]:
        """What a program that uses the model needs to know, as plain data."""
        signal = {"modality", "rate", "channels", "window_s", "hop_s"}
        own = self.model_dump(mode="json", include={"model", "classes", "scores", "pretrained"})
        own["task"] = self.target.task
        return own | self.front_end.model_dump(mode="json", include=signal)


@dataclass(frozen=True)
class ModelFile:
    manifest: Manifest
    learner: bytes
    """An ONNX graph from the front end's arrays to the target's `output` and `embedding`."""
    encoders: Mapping[str, bytes]
    novelty: Novelty
    variation_table: Array | None = None

    @property
    def variation(self) -> Variation | None:
        scores, table = self.manifest.variation, self.variation_table
        return None if scores is None or table is None else Variation(scores, table)


def write_model_file(path: Path, model: ModelFile) -> None:
    tables = {_MOMENTS: model.novelty.table, _VARIATION: model.variation_table}
    members = {
        "manifest.json": model.manifest.model_dump_json(indent=1).encode(),
        "learner.onnx": model.learner,
        **{name: _saved(table) for name, table in tables.items() if table is not None},
        **{f"encoders/{name}.onnx": graph for name, graph in model.encoders.items()},
    }
    # Weights hardly compress, and unpacking them would slow every start. The fixed date makes
    # equal models equal files.
    with atomically(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def _saved(table: Array) -> bytes:
    content = io.BytesIO()
    np.save(content, np.ascontiguousarray(table), allow_pickle=False)
    return content.getvalue()


def model_path(path: str | PathLike[str]) -> Path:
    """A model file, or the one in a run's folder."""
    location = Path(path).expanduser()
    return location / "model.smind" if location.is_dir() else location


def read_model_file(path: Path) -> ModelFile:
    """The file may be a stranger's: docs/reference/model-file.md lists what is refused."""
    if not path.is_file() and path.with_name("models").is_dir():
        raise ModelFileError(
            f"{path.parent} has a model for each person. Give one of {path.with_name('models')}."
        )
    if not path.is_file():
        raise ModelFileError(f"There is no model file at {path}. Give a run's model.smind.")
    try:
        with zipfile.ZipFile(path) as archive:
            _check_members(path, archive)
            manifest = _manifest(path, json.loads(_read(archive, "manifest.json")))
            encoders = manifest.front_end.encoders
            file = ModelFile(
                manifest,
                _graph(path, archive, "learner.onnx"),
                {name: _graph(path, archive, f"encoders/{name}.onnx") for name in encoders},
                Novelty(_table(archive, _MOMENTS)),
                _table(archive, _VARIATION) if manifest.variation else None,
            )
            if file.variation and not file.variation.suits(manifest.target.width):
                raise ValueError("its statistics for adapting do not fit it")
            return file
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise damaged(path, f"its manifest has a bad {field}") from error
    except PermissionError:
        raise
    except _DAMAGE as error:
        raise damaged(path, str(error).strip("\"'")) from error


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError),
    *(KeyError, RuntimeError, TypeError, ValueError),
)


def damaged(path: Path | str, cause: str) -> ModelFileError:
    return ModelFileError(
        f"{path} is damaged or is not a soundmind model ({printable(cause[:_LONGEST_QUOTE])}). "
        "Copy it again, or retrain."
    )


def _unsafe(path: Path, cause: str) -> ModelFileError:
    return ModelFileError(
        f"{path} is not safe to open: {printable(cause[:_LONGEST_QUOTE])}. soundmind writes no "
        "such model, so do not use it."
    )


def _check_members(path: Path, archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    for member in members:
        if not _MEMBER_NAME.fullmatch(member.filename):
            raise _unsafe(path, f"it holds the path {member.filename!r}")
        # Python unpacks the other methods without a limit, whatever size the zip states.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise _unsafe(path, f"{member.filename} is compressed by a method other than deflate")
    if len({member.filename for member in members}) < len(members):
        raise _unsafe(path, "it holds two files of one name")
    unpacked = sum(member.file_size for member in members)
    if unpacked > MOST_UNPACKED_BYTES:
        raise _unsafe(path, f"it unpacks to over {MOST_UNPACKED_BYTES >> 30} GB")
    if unpacked > max(_HARMLESS_BYTES, _MOST_GROWTH * path.stat().st_size):
        raise _unsafe(path, f"it unpacks to over {_MOST_GROWTH} times its size")
    if archive.getinfo("manifest.json").file_size > MOST_MANIFEST_BYTES:
        raise _unsafe(path, f"its manifest unpacks to over {MOST_MANIFEST_BYTES >> 20} MB")


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    # Without a size, a gigabyte is unpacked before the stated size is applied.
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def _graph(path: Path, archive: zipfile.ZipFile, name: str) -> bytes:
    serialised = _read(archive, name)
    if cause := hazard(serialised):
        raise _unsafe(path, f"{name} {cause}")
    return serialised


def _table(archive: zipfile.ZipFile, name: str) -> Array:
    """`np.load` would set aside whatever memory the header asks for."""
    content = _read(archive, name)
    header = re.match(
        rb"\x93NUMPY\x01\x00..\{'descr': '(<f[48])', 'fortran_order': False, "
        rb"'shape': \((\d{1,9}), (\d{1,9})\), \} *\n",
        content,
        re.S,
    )
    if header and (rows := int(header[2])) >= 2:
        values = np.frombuffer(content, header[1].decode(), offset=header.end())
        if len(values) == rows * int(header[3]):
            return values.reshape(rows, -1)
    raise ValueError(f"{name} is not two or more rows of numbers")


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """It knew classes alone, and held the reading options as they were typed."""
    words = shlex.split(str(content.pop("reading_options", "")))
    typed = dict(zip(words[::2], words[1::2], strict=True))
    reading = {"rate": typed.get("--rate"), "channel_names": listed(typed.get("--channel-names"))}
    decider = content["calibration"] | {"task": "classes"}
    limits = {f"{level}_novelty": decider[level].pop("novelty") for level in ("item", "window")}
    return content | {
        "format_version": FORMAT_VERSION,
        "target": {"task": "classes", "classes": content["classes"]},
        "calibration": {"decider": decider, **limits},
        "reading": reading,
    }


def _manifest(path: Path, content: dict[str, Any]) -> Manifest:
    def newer(need: str) -> ModelFileError:
        return ModelFileError(
            f"{path} was made by a newer soundmind: it {printable(need[:_LONGEST_QUOTE])}. "
            "Upgrade soundmind."
        )

    if (version := content["format_version"]) > FORMAT_VERSION:
        raise newer(f"has format version {version}, and this one reads up to {FORMAT_VERSION}")
    content = _from_format_1(content) if version == 1 else content
    classes = content.pop("classes")
    manifest = Manifest.model_validate(content)
    front_end = manifest.front_end
    for kind, named in (steps, front_end.steps), (companions, front_end.side_steps):
        for name, version in named.items():
            if not kind.exists(name, version):
                raise newer(f"needs version {version} of the front-end step {name}")
    if cause := excess(front_end):
        raise _unsafe(path, f"its front end {cause}")
    if cause := contradiction(front_end):
        raise ValueError(f"its front end {cause}")
    if len(set(manifest.classes)) < len(manifest.classes):
        raise ValueError("it names a class twice")
    decider, target = manifest.calibration.decider, manifest.target
    if classes != list(target.classes) or decider.task != target.task:
        raise ValueError("its classes contradict its target")
    if not decider.suits(target.width):
        raise ValueError("its calibration does not fit its classes")
    return manifest
