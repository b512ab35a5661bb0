"""Whether an uploaded MATLAB file holds nothing but arrays of numbers.

Version 7.3 is HDF5, which can link to other files. In the older versions, cells can claim any
amount of memory, and a wrong type code crashes SciPy's reader and the service with it.
"""

import struct
import zlib
from collections.abc import Iterator

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMBER_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13}
_NUMBER_CLASSES = range(6, 16)
_COMPLEX = 0x08
_MOST_VARIABLES = 1000


def is_plain_matlab(content: bytes, most_bytes: int) -> bool:
    """`most_bytes` limits what all its arrays unpack to."""
    is_version_5 = content.startswith(b"MATLAB") and content[124:128] == b"\0\1IM"
    if not is_version_5 or content[512:516] == b"\x89HDF":
        return False
    try:
        variables = _elements(memoryview(content)[_HEADER_BYTES:], padded=False)
        for count, (kind, body) in enumerate(variables):
            if kind == _COMPRESSED:
                unpacked = zlib.decompressobj().decompress(body, most_bytes + 8)
                kind, body = next(_elements(memoryview(unpacked), padded=False))
            most_bytes -= len(body)
            if (
                most_bytes < 0
                or count >= _MOST_VARIABLES
                or kind != _MATRIX
                or not _is_numbers(body)
            ):
                return False
    except (StopIteration, ValueError, struct.error, zlib.error):
        return False
    return True


def _is_numbers(matrix: memoryview) -> bool:
    (_, flags), _shape, _name, (kind, _) = _elements(matrix, padded=True)
    is_real = len(flags) == 8 and flags[0] in _NUMBER_CLASSES and not flags[1] & _COMPLEX
    return is_real and kind in _NUMBER_TYPES


def _elements(data: memoryview, *, padded: bool) -> Iterator[tuple[int, memoryview]]:
    """The type and content of each. Inside a matrix they are padded, and may be of a short form."""
    while data:
        kind, size = struct.unpack_from("<II", data)
        if padded and 0 < kind >> 16 <= 4:
            yield kind & 0xFFFF, data[4 : 4 + (kind >> 16)]
            size = 0
        elif kind >> 16 or size > len(data) - 8:
            raise ValueError("not an element")
        else:
            yield kind, data[8 : 8 + size]
        data = data[8 + size + (-size % 8 if padded else 0) :]
