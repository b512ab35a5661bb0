"""Checks and repairs that every listing gets, wherever its rows came from."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from soundmind.cells import read_numbers, spelling_key
from soundmind.data.discovery.columns import SPLITS
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.names.people import id_key
from soundmind.phrases import counted, examples

_MISSING = frozenset({"na", "nan", "n/a", "#n/a", "<na>"})


def clean_rows(listing: Listing) -> None:
    _check_cells(listing)
    drop_missing_labels(listing)
    _require_subjects(listing)
    for column in ("label", "subject", "session", "source", "fold"):
        merge_spellings(listing, column)
    _merge_repeats(listing)


def _check_cells(listing: Listing) -> None:
    """Bring times, trials and splits to one form, and set aside the rows where that fails."""
    rows = listing.rows
    numbers = read_numbers(
        row.cells.get(column, "") for row in rows for column in ("start", "stop", "duration")
    )
    listing.rows = []
    for row in rows:
        problems = [*_check_times(row.cells, numbers), *_check_choices(row.cells)]
        for problem in problems:
            listing.reject(row, f"{row.path} {problem}")
        if not problems:
            listing.rows.append(row)


def merge_spellings(listing: Listing, column: str) -> None:
    """Give values that are spellings of one label, or of one id, their commonest spelling."""
    key = spelling_key if column == "label" else id_key
    counts = Counter(value for row in listing.rows if (value := row.cells.get(column)))
    alike = defaultdict(list)
    for value, _ in counts.most_common():
        alike[key(value)].append(value)
    merged = {value: values[0] for values in alike.values() for value in values[1:]}
    changed = [row for row in listing.rows if row.cells.get(column) in merged]
    for row in changed:
        if column == "subject" and key(row.cells.get("label", "")) == key(row.cells[column]):
            row.cells["label"] = merged[row.cells[column]]
        row.cells[column] = merged[row.cells[column]]
    if merged:
        listing.note(
            "merged",
            f"Each {column} written in several ways is read as one: "
            f"{examples((f'{old!r} as {new!r}' for old, new in merged.items()), 5)}.",
            (row.path for row in changed),
        )


def _merge_repeats(listing: Listing) -> None:
    """Give each file one path however the rows spell it, and each item one row."""
    paths: dict[object, str] = {}
    kept: dict[tuple[str | None, ...], Row] = {}
    repeats = []
    for row in listing.rows:
        if isinstance(row.origin, Path):
            row.path = paths.setdefault(os.path.normpath(row.origin.absolute()), row.path)
        key = (row.path, *map(row.cells.get, ("trial", "start", "stop")))
        first = kept.setdefault(key, row)
        if first is row:
            continue
        repeats.append(row.path)
        if listing.task == "tags":
            both = filter(None, (first.cells.get("label"), row.cells.get("label")))
            first.cells["label"] = row.cells["label"] = ";".join(both)
        for column in ("label", "subject", "fold", "split"):
            if (one := first.cells.get(column)) != (other := row.cells.get(column)):
                why = " If it has both, pass --task tags." if column == "label" else ""
                listing.reject(
                    row,
                    f"{row.path} is listed twice, with the {column}s {one!r} and {other!r}.{why} "
                    "Keep one row, or give each its own start and stop.",
                )
    listing.rows = list(kept.values())
    if repeats:
        listing.note(
            "merged",
            f"{'Joined the tags of' if listing.task == 'tags' else 'Left out'} "
            f"{counted(len(repeats), 'row')} repeating an earlier one: {examples(repeats)}.",
            repeats,
        )


def drop_missing_labels(listing: Listing) -> None:
    """Empty the labels that are what R, pandas and Excel write for a missing value."""
    missing = [
        row
        for row in listing.rows
        if spelling_key(label := row.cells.get("label", "")) in _MISSING
        # A folder called NA was given that name by someone.
        and (row.place or label not in row.path)
    ]
    if missing:
        listing.note(
            "skipped",
            f"The label is missing for {counted(len(missing), 'item')}, where it reads "
            f"{examples(row.cells['label'] for row in missing)}.",
            (row.path for row in missing),
            "If that is a class, give it another name.",
        )
    for row in missing:
        row.cells["label"] = ""


def _require_subjects(listing: Listing) -> None:
    """Refuse a labelled row with an empty subject: its person may well be in another row."""
    if not any(row.cells.get("subject") for row in listing.rows):
        return
    for row in listing.rows:
        cells = row.cells
        if cells.get("subject") == "" and cells.get("label") != "" and not cells.get("source"):
            listing.reject(
                row,
                f"{row.path} has no subject, so its person could be in both training and test. "
                "Fill it in; someone unknown needs a name of their own.",
            )


def _check_times(cells: dict[str, str], numbers: dict[str, float]) -> Iterator[str]:
    has_stop = "stop" in cells
    for column in ("start", "stop"):
        text = cells.pop(column, "")
        if text in numbers:
            cells[column] = str(numbers[text])
        elif text:
            yield f"has the {column} {text!r}. Give seconds as a plain number, such as 1500 or 1.5."
    if "start" in cells and not has_stop and numbers.get(cells.get("duration", "")):
        cells["stop"] = str(round(float(cells["start"]) + numbers[cells["duration"]], 9))


def _check_choices(cells: dict[str, str]) -> Iterator[str]:
    if trial := cells.pop("trial", ""):
        cells["trial"] = spelling_key(trial)
    if split := cells.get("split"):
        cells["split"] = SPLITS.get(spelling_key(split), "")
        if not cells["split"]:
            yield f"has the split {split!r}. Use train, validation or test."
