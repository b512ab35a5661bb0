"""Values at electrodes, on a head seen from above."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from soundmind.recording import Array
from soundmind.report.colours import Scale
from soundmind.report.svg import element, picture
from soundmind.signal.electrodes import position

_PIXELS = 48
_RADIUS, _CENTRE = 50, 57
# In head radii: about the distance between neighbours of the 10-20 system.
_REACH = 0.4
_FEWEST_PLACED = 2


def places(channels: Sequence[str]) -> dict[int, tuple[float, float]]:
    """The known positions by channel number, or none if they are too few for a map."""
    known = {number: at for number, name in enumerate(channels) if (at := position(name))}
    # Where most names are no electrodes', those like C3 are a cap's own numbering.
    return known if len(known) >= max(_FEWEST_PLACED, 0.75 * len(channels)) else {}


def scalp_map(channels: Sequence[str], values: Array, scale: Scale) -> Markup:
    """Values are interpolated, and fade to zero where no electrode is near."""
    known = places(channels)
    spots = np.array(list(known.values()))
    steps = (np.arange(_PIXELS) + 0.5) * 2 / _PIXELS - 1
    pixels = np.stack(np.meshgrid(steps, -steps), axis=-1).reshape(-1, 2)

    def nearness(points: Array) -> Array:
        squares = ((points[:, None] - spots) ** 2).sum(axis=-1)
        return np.exp(-squares / (2 * _REACH**2))

    strengths = np.linalg.solve(nearness(spots) + 0.03 * np.eye(len(spots)), values[list(known)])
    field = (nearness(pixels) @ strengths).reshape(_PIXELS, _PIXELS)
    corner, side = _CENTRE - _RADIUS, 2 * _RADIUS
    address = scale.png_address(field)
    parts = [
        element("image", href=address, x=corner, y=corner, width=side, height=side, class_="round"),
        element("circle", cx=_CENTRE, cy=_CENTRE, r=_RADIUS, class_="head"),
        element(
            "path", d="M50 7.5l7-6.5 7 6.5M7.5 49c-6-1-6 17 0 16m99-16c6-1 6 17 0 16", class_="head"
        ),
    ]
    for number, (x, y) in known.items():
        hint = element("title", f"{channels[number]}: {values[number]:.2f}")
        at = {"cx": _CENTRE + _RADIUS * x, "cy": _CENTRE - _RADIUS * y}
        parts.append(element("circle", hint, r=1.3, class_="electrode", **at))
    return picture("Scalp map, nose up", 2 * _CENTRE, 2 * _CENTRE - 4, parts)
