"""The preprocessed files of DEAP (Koelstra et al. 2012): Python 2 pickles, or MATLAB files."""

import pickle
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.io.arrays import Slicer, from_slices
from soundmind.io.channels import Hints
from soundmind.io.limits import check_whole
from soundmind.io.recent import parsed
from soundmind.io.refusals import Refusal, naming
from soundmind.recording import Array, Recording

_RATE_HZ = 128.0
BASELINE_S = 3.0
"""Each trial starts with this much rest before its video."""
RATINGS = ("valence", "arousal", "dominance", "liking")
_CHANNELS = (
    "Fp1 AF3 F3 F7 FC5 FC1 C3 T7 CP5 CP1 P3 P7 PO3 O1 Oz Pz "
    "Fp2 AF4 Fz F4 F8 FC6 FC2 Cz C4 T8 CP6 CP2 P4 P8 PO4 O2 "
    "hEOG vEOG zEMG tEMG GSR Resp Pleth Temp"
)
_NOT_DEAP = (
    "is not one of DEAP's preprocessed files, with 'data' of 40 trials and 40 channels and "
    "'labels' of 40 by 4. For BrainVision give the .vhdr; name a text table .csv or .txt."
)


def open_file(path: Path, hints: Hints) -> Recording:
    shape = parsed(_unpickle, path)["data"].shape
    return from_trials(lambda part: parsed(_unpickle, path)["data"][part], shape, hints)


def ratings(path: str | Path) -> Array:
    """One person's ratings from 1 to 9, as (40 trials, 4) in the order of `RATINGS`."""
    with naming(str(path)):
        file = Path(path).absolute()
        if file.suffix.lower() == ".mat":
            from scipy.io import loadmat

            labels = loadmat(file, variable_names=["labels"]).get("labels")
        else:
            labels = parsed(_unpickle, file)["labels"]
        if np.shape(labels) != (40, len(RATINGS)):
            raise Refusal(_NOT_DEAP)
        return np.array(labels, dtype=float)


def has_its_shapes(shapes: Mapping[str, tuple[int, ...]]) -> bool:
    """Whether a file with arrays of these names and shapes is DEAP's."""
    return shapes.get("data", ())[:-1] == (40, 40) and shapes.get("labels") == (40, len(RATINGS))


def from_trials(take: Slicer, shape: tuple[int, ...], hints: Hints) -> Recording:
    stated = Hints(_RATE_HZ, tuple(_CHANNELS.split()), channels=hints.channels)
    recording = from_slices(take, shape, range(3), stated)
    return replace(recording, format="DEAP")


class _ArraysOnly(pickle.Unpickler):
    """A pickle runs whatever it names, so it may name only what rebuilds an array."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) not in {
            ("numpy", "ndarray"),
            ("numpy", "dtype"),
            ("numpy._core.multiarray", "_reconstruct"),
            ("numpy._core.numeric", "_frombuffer"),
            # How Python 3 writes an array's bytes in Python 2's protocol.
            ("_codecs", "encode"),
        }:
            raise Refusal(
                f"is a pickle that would run {module}.{name}, which DEAP's files never do. "
                "It was not loaded. Download it again from DEAP's makers."
            )
        return super().find_class(module, name)


def _unpickle(path: Path) -> dict[str, Array]:
    check_whole(path.stat().st_size)
    with path.open("rb") as file:
        if file.peek(1)[:1] not in (b"\x80", b"(", b"}"):
            raise Refusal(_NOT_DEAP)
        content = _ArraysOnly(file, encoding="latin-1").load()
    if not isinstance(content, dict):
        raise Refusal(_NOT_DEAP)
    if not has_its_shapes({name: np.shape(value) for name, value in content.items()}):
        raise Refusal(_NOT_DEAP)
    return content
