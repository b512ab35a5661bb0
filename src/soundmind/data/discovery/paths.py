"""What the paths say where the rows do not: classes, people, sessions, splits and folds."""

import re
from collections.abc import Callable, Sequence
from string import Formatter

from soundmind.data.discovery.columns import SPLITS, column_key, match_columns
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.layouts.file_names import apply_naming_schemes
from soundmind.data.names.people import PERSON, PERSON_CODE, SESSION, people_in, session_in
from soundmind.errors import InputError
from soundmind.phrases import counted, examples

_WIDTH = re.compile(r"(?:[0-9]*\.)?0*(?P<width>[1-9][0-9]{0,2})?(?P<kind>[dl])?")
_CHARACTERS = {None: "[^/]", "d": "[0-9]", "l": r"[^\W\d_]"}
_FOLD = re.compile(r"fold[-_ ]?([0-9]+)", re.IGNORECASE)
_PART = re.compile(r"[-_ ]+part[-_ ]?[0-9]+$", re.IGNORECASE)


class Pattern:
    """`--pattern`: columns read from paths, as in `{label}_part{}/{subject}.mat`.

    It matches the end of a path, with or without its suffix, and no field crosses a slash.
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


def fill_from_paths(listing: Listing, pattern: Pattern | None, *, from_table: bool) -> None:
    """Fill the columns that are missing. What a table or the pattern says is never replaced."""
    if pattern:
        _apply_pattern(listing, pattern, from_table)
    rows = listing.rows
    parts = [row.path.split("/") for row in rows]
    if from_table:
        # The folders above the data, such as /home/user1, say nothing about it.
        while all(len(path) > 1 and path[0] == parts[0][0] for path in parts):
            parts = [path[1:] for path in parts]
    has_labels = any("label" in row.cells for row in rows)
    has_people = any(row.cells.get("subject") for row in rows)

    folders = [path[: -pattern.depth if pattern else -1] for path in parts]
    if not from_table:
        _take_level(listing, folders, "split", lambda name: SPLITS.get(name.casefold()))
        _take_level(listing, folders, "fold", lambda name: (m := _FOLD.fullmatch(name)) and m[1])
    coded = [] if has_people else _take_coded_people(folders, parts)
    if not has_labels:
        _label_by_folder(listing, folders)
        listing.guessed.add("label")
    apply_naming_schemes(listing, keep_labels=has_labels, folds=not from_table)
    if not has_people:
        _name_people(listing, ["/".join(path) for path in parts], coded)
    name_sessions(rows, ["/".join(path) for path in parts])
    for row, names in zip(rows, folders, strict=True):
        if row.cells.get("subject") and (coded or any(map(PERSON.search, names))):
            row.fallback_label = row.cells["subject"]


def name_sessions(rows: Sequence[Row], paths: Sequence[str]) -> None:
    """Give the rows of known people the session in their path, unless a column has it."""
    if not any("session" in row.cells for row in rows):
        for row, path in zip(rows, paths, strict=True):
            if row.cells.get("subject") and (session := session_in(path)):
                row.cells["session"] = session


def _take_coded_people(folders: Sequence[list[str]], paths: Sequence[list[str]]) -> list[str]:
    """Take out a level of folders such as p01/ and p02/, unless the paths name people outright."""
    names = [next(filter(PERSON_CODE.fullmatch, path), "") for path in folders]
    if not all(names) or len(set(names)) < 2 or any(PERSON.search("/".join(p)) for p in paths):
        return []
    for path, name in zip(folders, names, strict=True):
        path.remove(name)
    return names


def _apply_pattern(listing: Listing, pattern: Pattern, from_table: bool) -> None:
    matched: list[Row] = []
    unmatched: list[Row] = []
    for row in listing.rows:
        cells = pattern.cells(row.path)
        (unmatched if cells is None else matched).append(row)
        for name, value in (cells or {}).items():
            if name not in row.cells:
                row.cells[name] = value
                listing.pattern_is_used = True
    paths = [row.path for row in unmatched]
    if paths and (from_table or not matched):
        raise InputError(
            f"--pattern '{pattern.text}' does not match {examples(paths)}. It must spell out the "
            "end of each path, with {} for each part to pass over."
        )
    if paths:
        listing.pattern_is_used = True
        listing.note(
            "skipped",
            f"Left out {counted(len(paths), 'recording')} that --pattern does not match: "
            f"{examples(paths)}.",
            paths,
        )
    listing.rows = matched


def _take_level(
    listing: Listing, folders: Sequence[list[str]], column: str, value: Callable[[str], str | None]
) -> None:
    """Move a level of folders such as train/ and test/ into a column, if every file is in one."""
    names = [next(filter(value, path), "") for path in folders]
    if not all(names):
        return
    for path, name in zip(folders, names, strict=True):
        path.remove(name)
    if len(set(map(value, names))) > 1:
        for row, name in zip(listing.rows, names, strict=True):
            row.cells.setdefault(column, value(name) or "")
        listing.note("layout", f"The folders {examples(names)} give the {column}.")


def _label_by_folder(listing: Listing, folders: Sequence[list[str]]) -> None:
    """The class is the outermost folder that differs between files and is no person or session."""
    paths = [[n for n in path if not (PERSON.search(n) or SESSION.match(n))] for path in folders]
    while len({path[0] for path in paths if path}) == 1 and any(path[1:] for path in paths):
        paths = [path[1:] for path in paths]
    names = list(dict.fromkeys(path[0] for path in paths if path))
    classes = {name: name for name in names}
    if 1 < len({_PART.sub("", name) for name in names}) < len(names):
        classes = {name: _PART.sub("", name) for name in names}
        listing.note(
            "merged",
            f"The folders {examples(names, 4)} are read as parts of the classes "
            f"{examples(classes.values())}.",
            next_step="To keep them apart, pass --pattern '{label}/{}'.",
        )
    for row, path in zip(listing.rows, paths, strict=True):
        if path and len(names) == 1:
            row.fallback_label = path[0]
        elif len(names) > 1 and row.events is None:
            row.cells["label"] = classes[path[0]] if path else ""


def _name_people(listing: Listing, paths: Sequence[str], coded: Sequence[str]) -> None:
    unnamed = [at for at, row in enumerate(listing.rows) if not row.cells.get("subject")]
    people = [coded[at] for at in unnamed] if coded else people_in([paths[at] for at in unnamed])
    named = [person for person in people if person]
    # speaker/speaker_01.wav beside radio/radio_01.wav counts clips, not people.
    if not named or len(set(named)) == len(named) < len(people):
        return
    for at, person in zip(unnamed, people, strict=True):
        if person:
            listing.rows[at].cells["subject"] = person
    listing.guessed.add("subject")
    nameless = [row.path for row in listing.rows if not row.cells.get("subject")]
    message = f"The paths name {counted(len(set(named)), 'subject')}: {examples(named)}."
    if nameless:
        message += f" Nobody is named by {counted(len(nameless), 'path')}: {examples(nameless)}."
    listing.note("layout", message, nameless, "To read them otherwise, pass --pattern.")
