"""The colour scales, and images that use them."""

import base64
import struct
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from soundmind.recording import Array

BLUE, ORANGE, GREY = "#1f6a9b", "#c9622b", "#8a949e"
SERIES = (BLUE, ORANGE, "#2e8b6f", "#8a5fb0", "#b8931a", "#c4507f")


@dataclass(frozen=True)
class Scale:
    """Evenly spaced colours for the values from `low` to `high`."""

    stops: tuple[str, ...]
    low: float = 0
    high: float = 1

    def between(self, low: float, high: float) -> Self:
        return type(self)(self.stops, low, high)

    def shade(self, value: float) -> tuple[str, bool]:
        """The value's colour, and whether text on it must be white.

        It is a translucent ink that gives the colour on white. A browser that darkens the page
        against its wishes would invert the pale shades alone, but leaves these in their order.
        """
        colour = self._palette[self._indices(value)].astype(int)
        opacity = max(255 - colour.min(), 1)
        ink = 255 - (255 - colour) * 255 // opacity
        return f"#{bytes([*ink, opacity]).hex()}", bool(colour @ (0.3, 0.59, 0.11) < 125)

    def png_address(self, values: Array) -> str:
        """(rows, columns) values as the `data:` address of an indexed PNG."""
        height, width = values.shape
        # Each row starts with its filter type, which is none.
        rows = np.pad(self._indices(values), [(0, 0), (1, 0)])
        png = (
            b"\x89PNG\r\n\x1a\n"
            + _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0))
            + _chunk(b"PLTE", self._palette.tobytes())
            + _chunk(b"IDAT", zlib.compress(rows.tobytes()))
            + _chunk(b"IEND", b"")
        )
        return "data:image/png;base64," + base64.b64encode(png).decode()

    def _indices(self, values: ArrayLike) -> Array:
        levels = np.interp(np.asarray(values, float), (self.low, self.high), (0, 255))
        return levels.round().astype(np.uint8)

    @cached_property
    def _palette(self) -> Array:
        known = np.array([list(bytes.fromhex(stop[1:])) for stop in self.stops])
        places = np.linspace(0, len(known) - 1, 256)
        channels = [np.interp(places, np.arange(len(known)), channel) for channel in known.T]
        return np.stack(channels, axis=1).round().astype(np.uint8)


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


SHARES = Scale(("#f7f9fb", "#a9cbe2", "#3b85b5", "#124a70"))
SIGNED = Scale(("#175a87", "#85b6d6", "#f8f8f7", "#eeac82", "#a8460f"), -1, 1)
STRENGTH = Scale(("#f8f8f7", "#a5d2bd", "#3a9678", "#12553f"))
LOUDNESS = Scale(("#0b1226", "#1b3f73", "#2a7f9e", "#7cc4a4", "#f3e3a1", "#fffdf2"))
