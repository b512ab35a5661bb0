"""Gram matrices that are summed block by block, and their Cholesky factors.

The products are NumPy's, in strips that skip the empty triangle. SciPy has triangular ones, but
they hold the interpreter lock, and folds run in threads.
"""

import ctypes
from ctypes import byref, c_char_p, c_int, c_void_p, py_object
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, cython_lapack

from soundmind.recording import Array

_STRIP = 256
# Summing and factoring in double precision is cheap only for small systems.
_LARGEST_DOUBLE = 1024
_name_of = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_address_of = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Gram:
    """The sum of the outer products of rows. Only its lower triangle is filled in.

    Penalties are multiples of `overlap`, or else of the identity.
    """

    def __init__(
        self, size: int, precision: np.dtype[np.floating], overlap: Array | None = None
    ) -> None:
        self._precision, self._overlap = precision, overlap
        # Columns that overlap are nearly collinear, and single precision would not tell them apart.
        self.product_type = precision if overlap is None else np.dtype(float)
        sum_type = float if size <= _LARGEST_DOUBLE else self.product_type
        self._lower = np.zeros((size, size), sum_type, "F")

    @classmethod
    def given(cls, products: Array) -> Self:
        """From a symmetric matrix, which it takes over."""
        gram = cls(0, products.dtype)
        gram._lower = products.T
        return gram

    def add(self, rows: Array) -> None:
        for start in range(0, len(self._lower), _STRIP):
            strip, below = slice(start, start + _STRIP), slice(start + _STRIP, None)
            # NumPy computes only half of a matrix's product with itself.
            self._lower[strip, strip] += (rows[:, strip].T @ rows[:, strip]).T
            self._lower[below, strip] += (rows[:, strip].T @ rows[:, below]).T

    def become_rest_of(self, whole: Self) -> None:
        np.subtract(whole._lower, self._lower, out=self._lower)

    @property
    def rounding(self) -> float:
        """The least penalty that errors of rounding cannot outweigh."""
        diagonal = self._lower.diagonal()
        # With an overlap the sums are precise, and only the rows themselves were rounded.
        size = diagonal.sum() if self._overlap is None else diagonal.max()
        return float(np.finfo(self._precision).eps * size)

    def factor(self, penalty: float, *, overwrite: bool = False) -> "Factor":
        penalised = self._lower if overwrite else self._lower.copy("F")
        if self._overlap is None:
            penalised[np.diag_indices_from(penalised)] += penalty
        else:
            penalised += penalty * self._overlap.T
        cholesky(penalised)
        for start in range(0, len(penalised), _STRIP):
            strip = slice(start, start + _STRIP)
            penalised[:start, strip] = 0
            penalised[strip, strip] = np.tril(penalised[strip, strip])
        return Factor(penalised, self._precision)


class Factor:
    """The Cholesky factor of a penalised Gram matrix. It answers in the precision of the rows."""

    def __init__(self, lower: Array, precision: np.dtype[np.floating]) -> None:
        self._lower = lower
        self._precision = precision

    def solve(self, right: Array) -> Array:
        solution = cho_solve(
            (self._lower, True), right.astype(self._lower.dtype), check_finite=False
        )
        return solution.astype(self._precision)

    def into_root(self) -> Array:
        """The upper triangle U for which U U^T is the matrix's inverse. It replaces the factor."""
        inverse = self._lower
        invert_triangle(inverse)
        del self._lower
        return inverse.T.astype(self._precision, copy=False)


def times_upper(rows: Array, upper: Array) -> Array:
    product = np.empty_like(rows)
    for start in range(0, len(upper), _STRIP):
        stop = start + _STRIP
        np.matmul(rows[:, :stop], upper[:stop, start:stop], out=product[:, start:stop])
    return product


def cholesky(lower: Array) -> None:
    _call("potrf", lower, b"L")


def invert_triangle(lower: Array) -> None:
    _call("trtri", lower, b"L", b"N")


def _call(routine: str, matrix: Array, *flags: bytes) -> None:
    """LAPACK in place, on the lower triangle of a square matrix in Fortran order.

    SciPy's Python wrappers hold the interpreter lock, which would stall every other fold.
    """
    assert matrix.flags.f_contiguous
    assert matrix.shape == (len(matrix), len(matrix))
    capsule = cython_lapack.__pyx_capi__[{"f": "s", "d": "d"}[matrix.dtype.char] + routine]
    size, status = c_int(len(matrix)), c_int()
    arguments = (*flags, byref(size), matrix.ctypes.data, byref(size), byref(status))
    prototype = ctypes.CFUNCTYPE(None, *[c_void_p] * len(arguments))
    prototype(_address_of(capsule, _name_of(capsule)))(*arguments)
    if status.value:
        raise np.linalg.LinAlgError(f"{routine} failed with status {status.value}.")
