"""What is predicted: choosing the column, and reading its cells as classes, numbers or tags."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import median

from soundmind.cells import as_text, read_numbers, spelling_key
from soundmind.data.dataset import Dataset
from soundmind.data.discovery.cleaning import drop_missing_labels, merge_spellings
from soundmind.data.discovery.columns import column_key
from soundmind.data.discovery.items import own_label_column
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.options import DataOptions
from soundmind.errors import InputError, LabelError
from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.tasks import Classes, Quantity, Tags, Target
from soundmind.tasks.tags import NO_TAGS, SEPARATOR, tag_cell, tags_in
from soundmind.tasks.target import label_type, typed

_YES, _NO = ("1", "true", "yes", "y", "x"), ("0", "false", "no", "n")
_BRACKETED = re.compile(r"\[.*\]|\{.*\}|\(['\"].*\)|\(\)|set\(\)")


def choose_target(listing: Listing, options: DataOptions) -> None:
    """Make the named column the label, unless it is one of the events or of signal tables."""
    rows, column = listing.rows, options.label_column or ""
    key = column_key(column)
    names = dict.fromkeys(name for row in rows for name in row.cells if name not in ("", "path"))
    if key not in names and all(column_key(part) in names for part in column.split(",")):
        _join_tag_columns(listing, column)
    if any(key in row.cells for row in rows):
        for row in rows:
            row.cells["label"] = row.cells.get(key, "")
        return
    if key in ("label", listing.event_column) or any(own_label_column(r, options) for r in rows):
        return
    names |= dict.fromkeys(listing.event_columns)
    fix = f"Choose one of: {', '.join(names)}. " if names else ""
    raise LabelError(
        f"--label {column}: the data has no such column. {fix}"
        "Labels inside a recording are used without --label."
    )


def _join_tag_columns(listing: Listing, columns: str) -> None:
    """Make one column of tags from several that each say yes or no."""
    keys = {name.strip(): column_key(name) for name in columns.split(",")}
    marks = [
        {name: spelling_key(row.cells.get(key, "")) for name, key in keys.items()}
        for row in listing.rows
    ]
    used = {mark for own in marks for mark in own.values()}
    if others := sorted(used - {*_YES, *_NO, "", "na", "nan"}):
        raise InputError(
            f"--label {columns} names several columns, so each must be a tag with 1 or 0 in it, "
            f"not {examples(others)}. For classes or numbers, train one model for each column."
        )
    # Where nobody wrote a no, an empty cell is one. Otherwise it is a missing answer.
    answers = {*_YES, *_NO} if used & {*_NO} else {*_YES, ""}
    for row, own in zip(listing.rows, marks, strict=True):
        cell = tag_cell(name for name, mark in own.items() if mark in _YES)
        row.cells[column_key(columns)] = cell if answers.issuperset(own.values()) else ""
    listing.has_lists = True


def settle_labels(listing: Listing, options: DataOptions) -> None:
    """Decide `listing.task`, and bring the labels to the one form that its target reads."""
    # Labels from inside the recordings have not been cleaned yet.
    drop_missing_labels(listing)
    merge_spellings(listing, "label")
    if options.cut is not None:
        scores = _scores(listing, f"--cut {options.cut:g}")
        _relabel(
            listing, {text: "high" if x >= options.cut else "low" for text, x in scores.items()}
        )
        listing.task, listing.label_type = "classes", "str"
    listing.task = listing.task or _guess_task(listing, options.label_column or "label")
    if listing.task == "regression":
        _rename(listing, options)
        scores = _scores(listing, "Regression")
        _relabel(listing, {text: as_text(score) for text, score in scores.items()})
        if time := next((text for text in sorted(scores) if ":" in text), None):
            listing.note("layout", f"Times are read as seconds: {time} is {scores[time]:g}.")
    elif listing.task == "tags":
        _settle_tags(listing)
    listing.raise_problems()
    listing.strata = _strata(listing)


def final_target(listing: Listing, options: DataOptions) -> Target:
    """Classes and tags are renamed only here, once the paths have been read by their old names."""
    if listing.task == "regression":
        return Quantity(column=options.label_column)
    _rename(listing, options)
    if listing.task == "tags":
        return Tags(column=options.label_column, type=listing.label_type)
    return Classes(column=options.label_column, cut=options.cut, type=listing.label_type)


def as_quantity(dataset: Dataset) -> Dataset | None:
    """The same data for regression, if its classes are numbers that nobody said were classes."""
    scores = read_numbers(dataset.classes)
    are_numbers = len(scores) == len(dataset.classes) and not _are_ids(scores)
    if not (dataset.task_is_guessed and dataset.target.task == "classes" and are_numbers):
        return None
    if len(set(scores.values())) < 3:
        return None
    column = dataset.asked.column
    finding = Finding(
        "layout",
        f"The target {column or 'label'} has {_span(scores)}, and some have too few groups to be "
        "classes, so it is predicted as a number (regression).",
        next_step="If the numbers only name classes, pass --task classes.",
    )
    items = (replace(i, label=i.label and as_text(scores[i.label])) for i in dataset.items)
    findings = (finding, *dataset.findings)
    return replace(dataset, items=tuple(items), asked=Quantity(column=column), findings=findings)


def _labels(rows: Iterable[Row]) -> list[str]:
    return [label for row in rows if (label := row.cells.get("label"))]


def _relabel(listing: Listing, labels: Mapping[str, str]) -> None:
    for row in listing.rows:
        if (label := row.cells.get("label", "")) in labels:
            row.cells["label"] = labels[label]


def _guess_task(listing: Listing, column: str) -> str:
    if all(row.cells.get("label") in (None, "", row.cells.get("subject")) for row in listing.rows):
        return "classes"
    counts = Counter(_labels(listing.rows))
    scores = read_numbers(counts)
    lists = _lists_of_classes([label for label in counts if label not in scores])
    if listing.has_lists or lists:
        listing.note(
            "layout",
            f"The target {column} gives items lists such as "
            f"{examples(map(repr, lists or counts))}, so each name in them is predicted as a tag.",
            next_step="To take each different list as one class, pass --task classes.",
        )
        return "tags"
    if _is_continuous(counts, scores):
        middle = median(scores[label] for label in counts.elements() if label in scores)
        listing.note(
            "layout",
            f"The target {column} is continuous, with {_span(scores)}, so it is predicted as a "
            "number (regression).",
            next_step=f"For classes, pass --task classes, or split it as with --cut {middle:g}.",
        )
        return "regression"
    return "classes"


def _span(scores: Mapping[str, float]) -> str:
    values = set(scores.values())
    return f"{len(values):,} different numbers from {min(values):g} to {max(values):g}"


def _are_ids(labels: Iterable[str]) -> bool:
    return any(re.fullmatch(r"0[0-9]+", label) for label in labels)


def _is_continuous(counts: Counter[str], scores: dict[str, float]) -> bool:
    """Classes may be numbers, even 40 flicker frequencies, but then few of them are rare."""
    if _are_ids(scores) or len(scores) < 0.8 * len(counts):
        return False
    are_whole = all(score.is_integer() for score in scores.values())
    if not are_whole and len(scores) > 50:
        return True
    rare = sum(counts[label] == 1 for label in scores)
    return len(scores) > (10 if are_whole else 3) and rare > len(scores) / 4


def _scores(listing: Listing, reader: str) -> dict[str, float]:
    """The number that each label is. Rows with any other label are rejected."""
    labels = _labels(listing.rows)
    scores = read_numbers(labels)
    if not scores:
        raise LabelError(
            f"{reader} needs a score, but the labels are {examples(labels) or 'empty'}. "
            "Name a column of plain numbers with --label.",
            "cut",
        )
    for row in listing.rows:
        if (text := row.cells.get("label")) and text not in scores:
            listing.reject(
                row,
                f"{row.path} has the score {text!r}, which is not clearly one number. Write a "
                "plain number such as 4.5, or leave it empty.",
            )
    return scores


def _lists_of_classes(labels: Sequence[str]) -> list[str]:
    """A comma may be part of a name, so it counts only if each part is used elsewhere too."""
    parts = {label: set(_split(label, "[;|,]")) for label in labels}
    uses = Counter(part for found in parts.values() for part in map(spelling_key, found))
    return [
        label
        for label, found in parts.items()
        if len(found) > 1
        and (all if re.fullmatch(r"[^;|\[]*", label) else any)(
            uses[spelling_key(part)] > 1 for part in found
        )
    ]


def _split(cell: str, separators: str) -> list[str]:
    """The names in a cell, which may be a list as pandas saves it: `['dog', 'rain']`."""
    parts = re.split(separators, cell)
    if _BRACKETED.fullmatch(cell):
        quoted = [text for _, text in re.findall(r"""(['"])(.*?)\1""", cell)]
        parts = quoted or re.split("[;|,]", cell.removeprefix("set")[1:-1])
    return [name for part in parts if (name := part.strip())]


def _settle_tags(listing: Listing) -> None:
    cells = list(dict.fromkeys(_labels(listing.rows)))
    by_commas = not re.search("[;|]", "".join(cells)) and _lists_of_classes(cells)
    separators = SEPARATOR if listing.has_lists else "," if by_commas else "[;|]"
    lists = {cell: _split(cell, separators) for cell in cells}
    # Among semicolons, a comma separates only what are tags elsewhere.
    known = {spelling_key(tag) for tags in lists.values() for tag in tags}
    for cell, tags in lists.items():
        parts = [_split(tag, ",") for tag in tags]
        lists[cell] = [
            name
            for tag, own in zip(tags, parts, strict=True)
            for name in (own if known.issuperset(map(spelling_key, own)) else [tag])
            if spelling_key(name) != NO_TAGS
        ]

    uses = Counter(tag for cell in _labels(listing.rows) for tag in lists[cell])
    usual = {spelling_key(tag): tag for tag, _ in reversed(uses.most_common())}
    spelled = {tag: usual[spelling_key(tag)] for tag in uses}
    _relabel(listing, {cell: tag_cell(map(spelled.__getitem__, lists[cell])) for cell in cells})
    if merged := [f"{old!r} as {new!r}" for old, new in spelled.items() if old != new]:
        listing.note(
            "merged", f"Each tag written in several ways is read as one: {examples(merged, 5)}."
        )
    if empty := [row.path for row in listing.rows if not row.cells.get("label")]:
        listing.note(
            "skipped",
            f"The label is empty for {counted(len(empty), 'item')}, which means that the tags are "
            f"not known: {examples(empty)}.",
            empty,
            f"For an item that has no tags, write {NO_TAGS}, or [] in Python.",
        )


def _rename(listing: Listing, options: DataOptions) -> None:
    if not options.rename:
        return
    new = {spelling_key(as_text(old)): value for old, value in options.rename.items()}
    are_tags = listing.task == "tags"
    parts = {cell: tags_in(cell) if are_tags else [cell] for cell in _labels(listing.rows)}
    names = {spelling_key(name): name for own in parts.values() for name in own}
    if absent := [
        as_text(old) for old in options.rename if spelling_key(as_text(old)) not in names
    ]:
        raise InputError(
            f"--rename names {examples(absent)}, which no item has. The data's own name comes "
            f"first, and is one of: {examples(sorted(names.values()), 20)}."
        )
    kept = {key: typed(name, listing.label_type) for key, name in names.items() if key not in new}
    # A class that is merged into another takes that one's spelling.
    values = kept | {key: kept.get(spelling_key(as_text(to)), to) for key, to in new.items()}
    renamed = {
        cell: [as_text(values[spelling_key(name)]) for name in own] for cell, own in parts.items()
    }
    _relabel(listing, {c: tag_cell(own) if are_tags else own[0] for c, own in renamed.items()})
    listing.label_type = label_type(values.values())


def _strata(listing: Listing) -> list[str] | None:
    """Two kinds of item, which stand in for classes while people are looked for in the names."""
    cells, labels = [row.cells.get("label", "") for row in listing.rows], _labels(listing.rows)
    if listing.task == "classes" or not labels:
        return None
    if listing.task == "regression":
        middle = median(map(float, labels))
        above = {label for label in labels if float(label) > middle}
    else:
        uses = Counter(tag for label in labels for tag in tags_in(label))
        evenest = min(uses, key=lambda tag: abs(2 * uses[tag] - len(labels)), default="")
        above = {label for label in labels if evenest in tags_in(label)}
    return [cell and f"<{cell in above}>" for cell in cells]
