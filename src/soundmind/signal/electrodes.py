"""Electrode names: one spelling for each, which channels are EEG, and where they lie.

Names follow the 10-5 system (Oostenveld and Praamstra 2001), which holds 10-10 and 10-20.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from soundmind.errors import InputError

# Each row's distance behind Cz, in tenths of the way from nasion to inion.
_ROWS_BY_REGION = {
    "frontal": {"N": -5, "Fp": -4, "AFp": -3.5, "AF": -3, "AFF": -2.5, "F": -2, "FFC": -1.5},
    "central": {"FC": -1, "FCC": -0.5, "C": 0, "CCP": 0.5},
    "temporal": {"FFT": -1.5, "FT": -1, "FTT": -0.5, "T": 0, "TTP": 0.5, "TP": 1, "TPP": 1.5},
    "parietal": {"CP": 1, "CPP": 1.5, "P": 2, "PPO": 2.5},
    "occipital": {"PO": 3, "POO": 3.5, "O": 4, "OI": 4.5, "I": 5},
}
REGIONS = tuple(_ROWS_BY_REGION)
_ROWS = {
    row.lower(): (row, depth, region)
    for region, rows in _ROWS_BY_REGION.items()
    for row, depth in rows.items()
}
_RENAMED = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
_EARS = {"A1", "A2", "M1", "M2"}
_OFF_THE_GRID = {name.lower(): name for name in (*_EARS, "T1", "T2", "CB1", "CB2")}
_STEP = 0.2
_RING = 4

_ON_THE_GRID = re.compile(r"([a-z]+?)(?:z|(10|[1-9])(h?))")
_DECORATION = re.compile(
    r"^(eeg|raw)[\s._:-]*|[\s_-]+(ref\d?|le|ar|av|avg|car)$|\s*[(\[].{1,3}[)\]]$|\.+$", re.I
)
# The last are the places of an equidistant cap: 1Z, 2L, 3RB.
_NUMBERED = re.compile(
    r"eeg.*|(ch|chan|channel|electrode|[a-i])?[\s._:-]*\d+|\d+(z|[lr][a-e]?)", re.I
)
_NOT_EEG = re.compile(
    r"e[ck]g|eog|emg|gyro|accel|counter|marker|trigger|timestamp|battery|quality|interpolated"
    r"|annotation|s[ap]o2|rawcq"
    r"|(?<![a-z])(acc[xyz]?|aux|cq|eq|hsi|pow|mot|mag|motion|status|sti|stim|trig|events?|sync"
    r"|time|times|date|index|samples?|packet|label|class|subject|id|epoch|trial|unnamed|pol|dc"
    r"|resp|temp|pulse|pleth|ppg|gsr|eda|erg|ergo|misc|photic|analog|digital|[hv]eo|loc|roc"
    r"|delta|theta|alpha|beta|gamma)(?![a-z])",
    re.I,
)


class _Site(NamedTuple):
    name: str
    region: str | None = None
    position: tuple[float, float] | None = None


def canonical(name: str) -> str:
    """The standard spelling: `EEG FP1-Ref`, `fp1-le`, `Fp1-A1` and `Fp1.` are Fp1; T3 is T7.

    A bipolar pair stays a pair, and a name that is no electrode's is only trimmed.
    """
    return "-".join(site.name for site in _sites(name)) or name.strip()


def is_electrode(name: str) -> bool:
    """Whether this is a standard electrode, or a pair of them."""
    return bool(_sites(name))


def eeg_indices(names: Sequence[str]) -> list[int]:
    """Which of a file's channels are EEG.

    Other sensors, counters and markers never are, nor is one ear against the other. A name that
    tells nothing, such as `Chin` or `left`, is EEG only where no channel but an ear is plainly so.
    """
    plain: list[int] = []
    possible: list[int] = []
    for index, name in enumerate(names):
        sites = _sites(name)
        between_ears = len(sites) == 2 and sites[0].name in _EARS and sites[1].name in _EARS
        if between_ears or _NOT_EEG.search(name):
            continue
        (plain if sites or _NUMBERED.fullmatch(name.strip()) else possible).append(index)
    only_ears = all(canonical(names[index]) in _EARS for index in plain)
    return sorted(plain + possible) if only_ears else plain


def position(name: str) -> tuple[float, float] | None:
    """Where an electrode lies on a head seen from above, or None if that is not known.

    The nose is at +y, the right ear at +x, Cz at the origin and the Fpz-T7-Oz ring at radius 0.8.
    A bipolar pair lies halfway between its electrodes.
    """
    points = [site.position for site in _sites(name) if site.position]
    if not points:
        return None
    xs, ys = zip(*points, strict=True)
    return sum(xs) / len(xs), sum(ys) / len(ys)


def select(channels: Sequence[str], wanted: Sequence[str]) -> tuple[str, ...]:
    """The channels that are named in `wanted` or lie in a region named there, in their own order.

    A bipolar pair lies in the region of its first electrode.
    """
    # BioSemi numbers its bundles A1-A32, B1-B32, ...: there C3 and F7 are not 10-20 places.
    has_places = "B1" not in channels
    chosen = set()
    for word in wanted:
        key = canonical(word).casefold()
        found = {
            channel
            for channel in channels
            if key == canonical(channel).casefold() or (has_places and key == _region(channel))
        }
        if not found:
            missing = f"in the {key} region" if key in REGIONS else f"named {word.strip()!r}"
            raise InputError(
                f"There is no channel {missing}. The channels are {', '.join(channels)}. "
                f"Choose from them, or with 10-20 names from the regions {', '.join(REGIONS)}."
            )
        chosen |= found
    return tuple(channel for channel in channels if channel in chosen)


def _region(name: str) -> str | None:
    sites = _sites(name)
    return sites[0].region if sites else None


def _sites(name: str) -> list[_Site]:
    """The one or two electrodes that a channel's name stands for, or none."""
    parts = _DECORATION.sub("", name.strip()).lower().split("-")
    sites = [site for part in parts if (site := _site(part.strip()))]
    if len(sites) != len(parts) or len(sites) > 2:
        return []
    referenced_to_ear = sites[0].name not in _EARS and sites[-1].name in _EARS
    return sites[:1] if referenced_to_ear else sites


def _site(word: str) -> _Site | None:
    if word in _OFF_THE_GRID:
        return _Site(_OFF_THE_GRID[word])
    word = _RENAMED.get(word, word)
    match = _ON_THE_GRID.fullmatch(word)
    if not match or match[1] not in _ROWS:
        return None
    row, depth, region = _ROWS[match[1]]
    number = int(match[2] or 0)
    x, y = _place(depth, math.ceil(number / 2) - (0.5 if match[3] else 0))
    return _Site(row + word[len(row) :], region, (-x if number % 2 else x, y))


def _place(depth: float, column: float) -> tuple[float, float]:
    """A point on the right half of the head, `column` steps from the midline."""
    radius = _STEP * max(abs(depth), column, _RING)
    if abs(depth) >= _RING:
        # The first and last rows run along their ring, 18 degrees at a step.
        angle = math.radians(18 * min(column, 1))
        return radius * math.sin(angle), -math.copysign(radius * math.cos(angle), depth)
    # The other rows bow from the midline to where they meet the ring.
    angle = math.radians(-18 * depth)
    along = min(column / _RING, 1)
    middle = -_STEP * depth
    return along * radius * math.cos(angle), middle + along**2 * (radius * math.sin(angle) - middle)
