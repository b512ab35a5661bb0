"""The text of a cell: making it from a value, comparing it, and reading a number from it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from numbers import Integral, Real

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_GROUPED_BY_COMMAS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?")
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+,[0-9]*")
_CLOCK = re.compile(
    # pandas and Python write a duration with its days: 0 days 00:00:01.
    r"(?:([0-9]+)days?,?)?(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:[.,][0-9]+)?)"
)


def as_text(value: object) -> str:
    """A value from Excel, pandas or NumPy as its author would write it: 7.0 is `7`, NaN empty."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    return "" if value is None else str(value).strip()


@lru_cache(maxsize=1024)
def spelling_key(text: str) -> str:
    """Equal for texts that differ only by case, spaces, Unicode form, a last period or a `.0`."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$|(\w)[.。]$", r"\1\2", _compact(text))


def read_numbers(texts: Iterable[str]) -> dict[str, float]:
    """The value of each text that is a number or a time such as `1:30`.

    The texts are read together because `1,500` alone could be either of two numbers. It has a
    value only where the others show whether their decimal mark is a comma or a point.
    """
    plain = {text: _compact(text).replace("\N{MINUS SIGN}", "-") for text in set(texts)}
    has_points = any("." in text and NUMBER.fullmatch(text) for text in plain.values())
    has_commas = any(
        "," in text and NUMBER.fullmatch(text.replace(",", "."))
        for text in plain.values()
        if not _GROUPED_BY_COMMAS.fullmatch(text)
    )
    values = {}
    for text, digits in plain.items():
        if clock := _CLOCK.fullmatch(digits):
            days, hours, minutes, seconds = clock.groups("0")
            whole_minutes = (24 * int(days) + int(hours)) * 60 + int(minutes)
            values[text] = 60 * whole_minutes + float(seconds.replace(",", "."))
            continue
        if _GROUPED_BY_POINTS.fullmatch(digits):
            digits = digits.replace(".", "")
        elif _GROUPED_BY_COMMAS.fullmatch(digits):
            if "." in digits or (has_points and not has_commas):
                digits = digits.replace(",", "")
            elif has_points == has_commas:
                continue
        if NUMBER.fullmatch(digits := digits.replace(",", ".")):
            values[text] = float(digits)
    return values


def _compact(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())
