"""`--pattern`: columns read from paths, as in `{label}_part{}/{subject}.mat`."""

import re
from string import Formatter

from soundmind.data.discovery.columns import column_key, match_columns
from soundmind.errors import InputError

_WIDTH = re.compile(r"(?:[0-9]*\.)?0*(?P<width>[1-9][0-9]{0,2})?(?P<kind>[dl])?")
_CHARACTERS = {None: "[^/]", "d": "[0-9]", "l": r"[^\W\d_]"}


class Pattern:
    """Matches the end of a path, with or without its suffix. No field crosses a slash.

    `{name}` takes as little as it can, `{name:2}` exactly two characters, `{name:d}` digits,
    `{name:l}` letters, and `{}` is passed over. Values stay text, so `007` is not 7.
    """

    def __init__(self, text: str) -> None:
        self.text = text.replace("\\", "/").removeprefix("./")
        self.depth = self.text.count("/") + 1
        """How many parts of a path it covers."""
        self._names: list[str] = []
        try:
            parts = [
                re.escape(literal) + ("" if name is None else self._field(name, width or ""))
                for literal, name, width, _ in Formatter().parse(self.text)
            ]
        except ValueError as error:
            raise InputError(
                f"--pattern '{text}' cannot be read: {error}. Write fields as {{label}}, "
                "{subject:2} for two characters, or {} for a part to pass over."
            ) from error
        self._regex = re.compile("".join(parts) + r"(?:\.[^./]+)?", re.IGNORECASE)
        self._places = {name: at for at, name in enumerate(self._names)}
        self._places |= match_columns(self._names, None, "--pattern")

    def cells(self, path: str) -> dict[str, str] | None:
        """The path's value for each field, or None if it does not match."""
        match = self._regex.fullmatch("/".join(path.split("/")[-self.depth :]))
        return match and {name: match[at + 1].strip() for name, at in self._places.items()}

    def _field(self, name: str, width: str) -> str:
        form = _WIDTH.fullmatch(width)
        if form is None:
            raise ValueError(f"{width} is not a width")
        repeat = f"{{{form['width']}}}" if form["width"] else "+" if form["kind"] else "+?"
        characters = _CHARACTERS[form["kind"]] + repeat
        key = column_key(name)
        if not key:
            return characters
        if key in self._names:
            return f"(?P=field{self._names.index(key)})"
        self._names.append(key)
        return f"(?P<field{len(self._names) - 1}>{characters})"
