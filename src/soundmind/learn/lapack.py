"""Two routines of SciPy's LAPACK, called so that other threads go on meanwhile.

SciPy's Python wrappers hold the interpreter lock, which would stall every other fold. Both work in
place on the lower triangle of a square matrix in Fortran order.
"""

import ctypes
from ctypes import byref, c_char_p, c_int, c_void_p, py_object

import numpy as np
from scipy.linalg import cython_lapack

from soundmind.recording import Array

_name_of = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_address_of = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def cholesky(lower: Array) -> None:
    _call("potrf", lower, b"L")


def invert_triangle(lower: Array) -> None:
    _call("trtri", lower, b"L", b"N")


def _call(routine: str, matrix: Array, *flags: bytes) -> None:
    assert matrix.flags.f_contiguous
    assert matrix.shape == (len(matrix), len(matrix))
    capsule = cython_lapack.__pyx_capi__[{"f": "s", "d": "d"}[matrix.dtype.char] + routine]
    size, status = c_int(len(matrix)), c_int()
    arguments = (*flags, byref(size), matrix.ctypes.data, byref(size), byref(status))
    prototype = ctypes.CFUNCTYPE(None, *[c_void_p] * len(arguments))
    prototype(_address_of(capsule, _name_of(capsule)))(*arguments)
    if status.value:
        raise np.linalg.LinAlgError(f"{routine} failed with status {status.value}.")
