"""The colour scales, and images that use them."""

import base64
import struct
import zlib

import numpy as np

from soundmind.recording import Array

BLUE, ORANGE, GREY = "#1f6a9b", "#c9622b", "#8a949e"
SERIES = (BLUE, ORANGE, "#2e8b6f", "#8a5fb0", "#b8931a", "#c4507f")


def _scale(*stops: str) -> Array:
    known = np.array([list(bytes.fromhex(stop[1:])) for stop in stops])
    places = np.linspace(0, len(stops) - 1, 256)
    channels = [np.interp(places, np.arange(len(stops)), channel) for channel in known.T]
    return np.stack(channels, axis=1).round().astype(np.uint8)


SHARES = _scale("#f7f9fb", "#a9cbe2", "#3b85b5", "#124a70")
SIGNED = _scale("#175a87", "#85b6d6", "#f8f8f7", "#eeac82", "#a8460f")
LOUDNESS = _scale("#0b1226", "#1b3f73", "#2a7f9e", "#7cc4a4", "#f3e3a1", "#fffdf2")


def shade(scale: Array, level: float) -> tuple[str, bool]:
    """The colour at a level from 0 to 1, and whether text on it must be white."""
    red, green, blue = scale[round(255 * min(max(level, 0), 1))].tolist()
    return f"#{red:02x}{green:02x}{blue:02x}", 0.3 * red + 0.59 * green + 0.11 * blue < 125


def png_address(scale: Array, levels: Array) -> str:
    """A `data:` address of (rows, columns) levels from 0 to 1, as an indexed PNG."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        checked = kind + body
        return struct.pack(">I", len(body)) + checked + struct.pack(">I", zlib.crc32(checked))

    height, width = levels.shape
    # Each row starts with its filter type, which is none.
    rows = np.pad((255 * levels.clip(0, 1)).round().astype(np.uint8), [(0, 0), (1, 0)])
    png = (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0))
        + chunk(b"PLTE", scale.tobytes())
        + chunk(b"IDAT", zlib.compress(rows.tobytes()))
        + chunk(b"IEND", b"")
    )
    return "data:image/png;base64," + base64.b64encode(png).decode()
