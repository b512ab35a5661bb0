"""Finds what a stranger's ONNX graph could abuse, before onnxruntime sees it.

This walks the protobuf wire format and steps over the weights. Importing `onnx` and parsing them
would take longer than all the rest of a prediction.
"""

from collections.abc import Iterator

# Where onnx.proto nests one message in another, by field number.
_CHILDREN = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph"},
    "tensor": {},
}
_EXTERNAL = "keeps a tensor in another file"
_SPARSE = "holds a sparse tensor, which can unpack to any size"
_FORBIDDEN = {
    ("model", 20): "holds training graphs",
    ("model", 25): "defines functions of its own",
    ("graph", 15): _SPARSE,
    ("attribute", 22): _SPARSE,
    ("attribute", 23): _SPARSE,
    ("tensor", 13): _EXTERNAL,
}
_DATA_LOCATION, _OPERATOR, _DOMAIN = ("tensor", 14), ("node", 4), ("node", 7)
_STANDARD_DOMAINS = (b"", b"ai.onnx", b"ai.onnx.ml")
_MOST_FIELDS = 2_000_000
_VARINT, _DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


def hazard(serialised: bytes) -> str | None:
    """What makes the graph unsafe, worded to follow its name. ValueError if it is no graph."""
    pending, seen = [("model", 0, len(serialised))], 0
    while pending:
        kind, first, last = pending.pop()
        for number, start, stop in _fields(serialised, first, last):
            field = kind, number
            if (seen := seen + 1) > _MOST_FIELDS:
                return f"has over {_MOST_FIELDS:,} parts"
            if child := _CHILDREN[kind].get(number):
                pending.append((child, start, stop))
            elif field in _FORBIDDEN:
                return _FORBIDDEN[field]
            elif field == _DATA_LOCATION and serialised[start:stop] != b"\0":
                return _EXTERNAL
            elif field == _DOMAIN and serialised[start:stop] not in _STANDARD_DOMAINS:
                return "needs operators from outside the ONNX standard"
            elif field == _OPERATOR and serialised[start:stop] == b"Loop":
                return "holds a loop, which might never end"
    return None


def _fields(data: bytes, position: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The number of each field of one message, and where its content starts and stops."""
    while position < end:
        tag, start = _varint(data, position, end)
        # protobuf drops a tag's higher bits, so it would see another field than we do.
        if tag >> 32:
            raise ValueError("a graph has a field number past the limit")
        if tag & 7 == _VARINT:
            position = _varint(data, start, end)[1]
        elif tag & 7 == _DELIMITED:
            length, start = _varint(data, start, end)
            position = start + length
        elif tag & 7 in _FIXED_SIZES:
            position = start + _FIXED_SIZES[tag & 7]
        else:
            raise ValueError("a graph is not in the ONNX format")
        if position > end:
            raise ValueError("a graph is cut short")
        yield tag >> 3, start, position


def _varint(data: bytes, position: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while position < end and shift < 70:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
    raise ValueError("a graph is cut short")
