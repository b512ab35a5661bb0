"""Checks an array of signals and spreads a kernel over its rows.

Kernels are compiled with `nogil` and run on plain threads. Numba's own parallel loops are not
used: their fallback threading layer aborts the process when two threads enter it at once.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from soundmind.errors import InputError, import_extra
from soundmind.progress import free_cores
from soundmind.recording import Array

Function = TypeVar("Function", bound=Callable[..., Any])

CACHED_VALUES = 2**16
"""So many, and what is made of them, stay in the processor's cache from one pass to the next."""

# A smaller chunk is done before a thread has started.
_FEWEST_CHUNK_SAMPLES = 2**13


def compiled_kernel(**options: Any) -> Callable[[Function], Function]:
    """Numba's `njit` without the interpreter lock, keeping the machine code where it can."""
    njit = import_extra("numba", "features").njit

    def compiled(function: Function) -> Function:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # Neither the package's folder nor the home folder can be written.
            return njit(nogil=True, **options)(function)

    return compiled


def checked_signals(x: ArrayLike, purpose: str, *, min_samples: int) -> Array:
    """`x` as an array, once it is known to be real, finite and long enough for `purpose`."""
    signals = np.asarray(x)
    if signals.dtype.kind not in "biuf":
        raise InputError(f"{purpose} needs real numbers, not {signals.dtype}.")
    if signals.ndim == 0 or signals.shape[-1] < min_samples:
        raise InputError(
            f"{purpose} needs {min_samples} or more samples along the last axis, "
            f"but the shape is {signals.shape}."
        )
    finite = np.isfinite(signals)
    if np.count_nonzero(finite) < finite.size:
        first = np.unravel_index(finite.argmin(), signals.shape)
        raise InputError(
            f"{purpose} needs finite samples, but the one at {[int(i) for i in first]} is "
            f"{signals[first]}. Leave out or interpolate the lost stretch."
        )
    return signals


def map_rows(kernel: Callable[[Array], Array], signals: Array) -> Array:
    """Apply `kernel`, from (rows, samples) to (rows, ...), along the last axis of `signals`.

    The kernel gets its own C-ordered float64 copy of a few rows at a time. So it is compiled for
    one type, may overwrite its input, and needs scratch space for those rows alone.
    """
    rows = signals.reshape(-1, signals.shape[-1])
    if len(rows) <= 1 or rows.size < 2 * _FEWEST_CHUNK_SAMPLES:
        results = kernel(rows.astype(np.float64, order="C"))
    else:
        results = _map_chunks(kernel, rows)
    return results.reshape(signals.shape[:-1] + results.shape[1:])[()]


def _map_chunks(kernel: Callable[[Array], Array], rows: Array) -> Array:
    cores = free_cores()
    samples = min(max(rows.size // cores, _FEWEST_CHUNK_SAMPLES), CACHED_VALUES)
    step = -(-samples // rows.shape[1])
    starts = range(0, len(rows), step)
    # A run on no rows tells the shape of the result, and compiles before any thread starts.
    nothing = kernel(np.empty((0, rows.shape[1])))
    results = np.empty((len(rows), *nothing.shape[1:]), nothing.dtype)

    def fill(start: int) -> None:
        chunk = slice(start, start + step)
        results[chunk] = kernel(rows[chunk].astype(np.float64, order="C"))

    if cores == 1:
        for start in starts:
            fill(start)
    else:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(fill, starts))
    return results
