"""The column to predict: choosing it, splitting a score, and refusing what is not a class."""

import re
from collections import Counter
from collections.abc import Sequence

from soundmind.cells import read_numbers
from soundmind.data.discovery.columns import column_key
from soundmind.data.discovery.items import own_label_column
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.phrases import examples


def choose_target(listing: Listing, options: DataOptions) -> None:
    """Make the named column the label, unless it is one of the events or of signal tables."""
    rows, column = listing.rows, options.label_column or ""
    key = column_key(column)
    if any(key in row.cells for row in rows):
        for row in rows:
            row.cells["label"] = row.cells.get(key, "")
        return
    if key in ("label", listing.event_column) or any(own_label_column(r, options) for r in rows):
        return
    names = dict.fromkeys(name for row in rows for name in row.cells if name not in ("", "path"))
    names |= dict.fromkeys(listing.event_columns)
    if "," in column and all(column_key(part) in names for part in column.split(",")):
        raise InputError(
            f"--label {column} names several columns. Multi-label targets are not supported: "
            "train one model for each."
        )
    fix = f"Choose one of: {', '.join(names)}. " if names else ""
    raise InputError(
        f"--label {column}: the data has no such column. {fix}"
        "Labels inside a recording are used without --label."
    )


def cut_scores(listing: Listing, cut: float) -> None:
    """Turn scores into `low` and, from the cut up, `high`."""
    labelled = [row for row in listing.rows if row.cells.get("label")]
    scores = read_numbers(row.cells["label"] for row in labelled)
    if not scores:
        raise InputError(
            f"--cut {cut:g} needs a score, but the labels are "
            f"{examples(row.cells['label'] for row in labelled) or 'empty'}. "
            "Name a column of numbers with --label."
        )
    for row in labelled:
        text = row.cells["label"]
        if text in scores:
            row.cells["label"] = "high" if scores[text] >= cut else "low"
        else:
            listing.reject(
                row,
                f"{row.path} has the score {text!r}, which --cut cannot read. Write a plain "
                "number such as 4.5, or leave it empty.",
            )


def refuse_non_classes(rows: Sequence[Row], column: str) -> None:
    """Raise if the labels are measurements, or lists of classes."""
    labelled = [row.cells for row in rows if row.cells.get("label")]
    if all(cells["label"] == cells.get("subject") for cells in labelled):
        return
    counts = Counter(cells["label"] for cells in labelled)
    scores = read_numbers(counts)
    if _is_continuous(counts, scores):
        values = sorted(scores[label] for label in counts.elements() if label in scores)
        raise InputError(
            f"The target {column} is continuous: {len(scores)} different numbers from "
            f"{values[0]:g} to {values[-1]:g}. Regression is not supported. Split it into two "
            f"classes with, for example, --cut {values[len(values) // 2]:g}."
        )
    if lists := _lists_of_classes([label for label in counts if label not in scores]):
        raise InputError(
            f"The target {column} is multi-label: {examples(map(repr, lists))}. Multi-label "
            "targets are not supported. Give each item one class, or train a model for each."
        )


def _is_continuous(counts: Counter[str], scores: dict[str, float]) -> bool:
    """Classes may be numbers, even 40 flicker frequencies, but then few of them are rare."""
    is_id = any(re.fullmatch(r"0[0-9]+", label) for label in scores)
    if is_id or len(scores) < 0.8 * len(counts):
        return False
    are_whole = all(score.is_integer() for score in scores.values())
    if not are_whole and len(scores) > 50:
        return True
    rare = sum(counts[label] == 1 for label in scores)
    return len(scores) > (10 if are_whole else 3) and rare > len(scores) / 4


def _lists_of_classes(labels: Sequence[str]) -> list[str]:
    """A comma may be part of a name, so it counts only if each part is used elsewhere too."""
    parts = {
        label: {part.strip(" '\"[]()") for part in re.split("[;|,]", label)} - {""}
        for label in labels
    }
    uses = Counter(part for found in parts.values() for part in found)
    return [
        label
        for label, found in parts.items()
        if len(found) > 1
        and (all if re.fullmatch(r"[^;|\[]*", label) else any)(uses[part] > 1 for part in found)
    ]
