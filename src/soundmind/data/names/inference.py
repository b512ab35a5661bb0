"""Classes, people and sources read from what repeats, or a command for each possible reading."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from soundmind.cells import as_text
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.paths import name_sessions
from soundmind.data.names.parts import (
    Form,
    NamePart,
    nests,
    path_parts,
    without_suffix,
    write_pattern,
)
from soundmind.data.names.ties import Names
from soundmind.data.options import DataOptions
from soundmind.data.splitting.groups import linked
from soundmind.phrases import counted, examples

_TURN_OFF = "If these are not people or sources, pass --unseen recording."


def label_by_names(listing: Listing, options: DataOptions) -> bool:
    """Label the rows by the one part of their paths that reads like classes, if there is one."""
    parts = Names(listing, options).possible_classes()
    if len(parts) != 1 or parts[0].form != Form.CLASS:
        return False
    for row, label in zip(listing.rows, parts[0].values, strict=True):
        row.cells["label"] = label
    listing.note(
        "layout",
        f"The names give the classes: {examples(parts[0].values, 8)}.",
        next_step="To read them otherwise, pass --pattern.",
    )
    return True


def offer_classes(listing: Listing, options: DataOptions, data: Path | None) -> str | None:
    """A command for each part of the paths that could be the class."""
    names = Names(listing, options, data)
    return _class_readings(names, names.possible_classes())


def infer_people_and_sources(listing: Listing, options: DataOptions, data: Path | None) -> None:
    """Fill in subjects and sources from the rows' paths and columns, or leave a question."""
    names = Names(listing, options, data)
    if not listing.is_known_layout:
        if "label" in listing.guessed and (rivals := names.rival_classes()):
            listing.questions["label"] = "More than one part of the paths could be the class. " + (
                _class_readings(names, rivals) or "List the files in a table with path and label."
            )
        chosen, contenders = names.choose()
        if contenders:
            listing.questions["subject"] = _ask_about(names, contenders)
        elif chosen:
            _use(chosen, names, listing)
        elif not listing.questions and not any(names.stated.values):
            _note_pairs(names, listing)
    _join_families(names, listing)


def _use(chosen: Sequence[NamePart], names: Names, listing: Listing) -> None:
    """Fill in the first part as the person, if it may be one, and the others as sources."""
    first, *others = chosen
    # The people are AL and BO, if AL1 to AL4 lie together.
    stem = next((part for part in others if part.is_stem), None)
    if stem and nests(first.groups, stem.groups):
        first, others = stem, [part for part in others if part is not stem]
    elif first is not names.stated and any(names.stated.values):
        first, others = names.stated, list(chosen)
    for part in (first, *others):
        if part is names.stated:
            continue
        is_person = part is first and (names.role(part) == "subject" or any(names.stated.values))
        spelled = [part.values[group] for group in part.groups]
        if is_person:
            for row, person in zip(listing.rows, spelled, strict=True):
                row.cells["subject"] = person
            name_sessions(listing.rows, names.paths)
        else:
            _add_sources(listing.rows, spelled)
        role = "subject" if is_person else "source"
        listing.inferred.add(role)
        where = _describe(names, part)
        listing.note(
            "pattern",
            f"{where[0].upper()}{where[1:]} repeats as a {role} would, so items that share it stay "
            "on one side of every split.",
            next_step=f"To name another, pass --column {role}=NAME or --pattern. {_TURN_OFF}",
        )


def _note_pairs(names: Names, listing: Listing) -> None:
    """Two people are too few to hold out, but the user should know that they were not."""
    for part in names.parts:
        if part.count == 2 and part.form >= Form.WORD and names.could_tie(part):
            command = _command(names, {"subject": part})
            listing.note(
                "pattern",
                f"Too few values to hold any out: {_describe(names, part)}. If these are people, "
                "the score is for them alone.",
                next_step="\n".join(["If so, name them and pass --per-subject.", *command]),
            )
            return


def _add_sources(rows: Sequence[Row], ties: Sequence[str]) -> None:
    """Give one source to the rows that share a tie, or that share the source that they have."""
    own = [row.cells.get("source", "") for row in rows]
    sharing = defaultdict(list)
    for at, pair in enumerate(zip(own, ties, strict=True)):
        for key in enumerate(pair):
            if key[1]:
                sharing[key].append(at)
    for row, leader in zip(rows, linked(len(rows), sharing.values()), strict=True):
        if source := own[leader] or ties[leader]:
            row.cells["source"] = source


def _join_families(names: Names, listing: Listing) -> None:
    if not (originals := names.originals):
        return
    rows = listing.rows
    heads = set(originals.values())
    _add_sources(rows, [originals.get(r.path, r.path if r.path in heads else "") for r in rows])
    people = {row.path: row.cells["subject"] for row in rows if row.cells.get("subject")}
    for row in rows:
        if not row.cells.get("subject") and (person := people.get(originals.get(row.path, ""))):
            row.cells["subject"] = person
    listing.inferred.add("source")
    variant, original = next(iter(originals.items()))
    listing.note(
        "pattern",
        f"The names of {counted(len(originals), 'file')} extend another's, as {variant} does "
        f"{original}, so each stays on one side of every split with its original.",
        next_step="If they have nothing in common, pass --unseen recording.",
    )


def _class_readings(names: Names, classes: Sequence[NamePart]) -> str | None:
    """A command for each part as the class, with the people that would go with it."""
    lines = []
    for label in classes[:4]:
        reading = replace(names, relabelled=label)
        chosen, contenders = reading.choose()
        people = [part for part in contenders or chosen[:1] if part.span]
        fields = [{"label": label, reading.role(part): part} for part in people]
        found = [line for named in fields for line in _command(names, named)]
        lines += found or _command(names, {"label": label})
    return "\n".join(["Run the one that you mean:", *lines]) if lines else None


def _ask_about(names: Names, contenders: Sequence[NamePart]) -> str:
    lines = [line for part in contenders for line in _command(names, {"subject": part})]
    described = "; ".join(_describe(names, part) for part in contenders)
    return "\n".join(
        [
            "More than one thing could name the person, and they cannot all be held out: "
            f"{described}. Run the one that you mean, or pass --unseen recording if none does.",
            *(lines or ["List the files in a table with path, label and subject."]),
        ]
    )


def _command(names: Names, fields: Mapping[str, NamePart]) -> list[str]:
    """The lines that say what a reading is and give its command, if one can be written."""
    options = names.options
    columns = {name: _header(names, part) for name, part in fields.items() if part.column}
    if columns:
        options = replace(options, columns={**(options.columns or {}), **columns})
    else:
        kept = set(names.pattern_fields)
        kept |= {"label"} & names.listing.guessed
        # The new pattern must still read what the user's, or the class folders, gave.
        for name in sorted(kept - fields.keys()):
            wanted = NamePart(names.cells(name), Form.WORD).groups
            whole = path_parts(list(map(without_suffix, names.paths)), [""] * len(names.paths))
            if same := next((part for part in whole if part.groups == wanted), None):
                fields = {name: same, **fields}
        if not (pattern := write_pattern(names.paths, fields)):
            return []
        options = replace(options, pattern=pattern)
    meaning = "; ".join(f"{name}: {examples(part.values)}" for name, part in fields.items())
    if names.data is None:
        given = f"columns={options.columns!r}" if columns else f"pattern={options.pattern!r}"
    else:
        given = shlex.join(["soundmind", "train", str(names.data), *_flags(options), "-o", "run"])
    return [f"  {meaning}", f"    {given}"]


def _header(names: Names, part: NamePart) -> str:
    """The name of a column in the user's table, where ours may stand for it."""
    cells = names.listing.rows[0].cells
    others = (name for name in cells if name != "subject" and name not in ("label", "fold"))
    alias = (n for n in others if NamePart(names.cells(n), part.form).groups == part.groups)
    return next(alias, "subject") if part is names.stated else part.column or ""


def _describe(names: Names, part: NamePart) -> str:
    where = "a level of folders" if part.is_folder else "a part of the names"
    where = f"the column {_header(names, part)}" if part.column else where
    return f"{where} ({counted(part.count, 'value')}: {examples(filter(None, part.values))})"


def _flags(options: DataOptions) -> Iterator[str]:
    """The data options as the command takes them."""
    for name, value in vars(options).items():
        flag = "--" + name.replace("_", "-")
        if name == "columns":
            for ours, theirs in (value or {}).items():
                yield from ("--column", f"{ours}={theirs}")
        elif name == "rename":
            for old, new in (value or {}).items():
                yield from (flag, f"{old}={new}")
        elif name == "trials" and value is not None:
            yield flag if value else "--no-trials"
        elif isinstance(value, Mapping):
            yield from (flag, ",".join(f"{code}={label}" for code, label in value.items()))
        # `inspect` always skips unreadable files, and `train` must not do so unasked.
        elif name not in ("name", "skip_unreadable") and value is not None:
            values = value if isinstance(value, list | tuple) else [value]
            yield from (flag, ",".join(map(as_text, values)))
