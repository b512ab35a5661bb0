"""NumPy's .npy, mapped a block at a time, and .npz, read whole. Neither is ever unpickled."""

import math
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from soundmind.io.arrays import from_stored
from soundmind.io.channels import Hints
from soundmind.io.limits import check_whole
from soundmind.io.readers.variables import Texts, Variables, from_variables
from soundmind.io.recent import parsed
from soundmind.io.refusals import Refusal, cut_short
from soundmind.recording import Array, Recording


def open_file(path: Path, hints: Hints) -> Recording:
    recording = _open_npz(path, hints) if zipfile.is_zipfile(path) else _open_npy(path, hints)
    return replace(recording, format="NumPy")


def _open_npy(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, is_fortran, dtype = np.lib.format.read_array_header_2_0(file)
        offset = file.tell()
    held = path.stat().st_size - offset
    if dtype.kind not in "iuf":
        raise Refusal(f"holds {dtype} values. Save the signal as one array of real numbers.")
    if held < math.prod(shape) * dtype.itemsize:
        raise cut_short(f"{math.prod(shape):,} values", f"{held // dtype.itemsize:,}")
    # A map that lasted would keep the file open, and every page that was read in memory.
    # Given a Path, NumPy would resolve its links for each block.
    mapped = partial(np.memmap, str(path), dtype, "r", offset, shape, "F" if is_fortran else "C")
    return from_stored(lambda part: mapped()[part], shape, hints)


def _open_npz(path: Path, hints: Hints) -> Recording:
    arrays = parsed(_load_npz, path)
    numbers = {name: array.shape for name, array in arrays.items() if array.dtype.kind in "iuf"}
    texts: Texts = {
        name: partial(_words, array) for name, array in arrays.items() if array.dtype.kind in "SU"
    }
    variables = Variables(numbers, texts, lambda name, part: parsed(_load_npz, path)[name][part])
    return from_variables(variables, hints)


def _words(array: Array) -> list[str]:
    return array.astype(str).ravel().tolist()


def _load_npz(path: Path) -> dict[str, Array]:
    with path.open("rb") as file, np.load(file) as archive:
        check_whole(sum(member.file_size for member in archive.zip.infolist()))
        try:
            return dict(archive)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise Refusal(
                "holds pickled Python objects, which could run code when loaded. "
                "Save plain arrays of numbers or strings."
            ) from None
