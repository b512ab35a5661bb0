"""Spots a part of the paths that repeats as a person's id would, and writes its `--pattern`."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from soundmind.data.columns import SPLITS
from soundmind.data.dataset import Item
from soundmind.data.listing import Listing, counted, examples
from soundmind.data.pattern import Pattern

_COUNTS_SOMETHING_ELSE = re.compile(
    r"(.*[-_ ])?(clip|take|rec|recording|file|sample|trial|run|seg|segment|chunk|part|block|fold|day"
    r"|ses|sess|session|utt|audio|sound|eeg)[-_ ]?[0-9]+",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r"([-_ .]+)")


def suggest_pattern(items: Sequence[Item], listing: Listing) -> None:
    if all(item.subject or item.source for item in items):
        return
    labels = {item.path: item.label for item in items}
    paths = list(labels)
    is_sound = items[0].recording.modality == "sound"
    for parts in _candidates(paths):
        pattern = Pattern("/".join(parts))
        matches = [pattern.cells(path) for path in paths]
        ids = [cells["subject"] for cells in matches if cells]
        if len(ids) < len(paths) or not _repeat_like_people(ids, list(labels.values())):
            continue
        # Sound clips are commonly numbered anew in each class, where EEG files number people.
        ends_name = parts[-1].rpartition(".")[0].endswith("{subject}")
        if ends_name and _count_up(ids, list(labels.values())) and (is_sound or "{}" in parts[-1]):
            continue
        listing.note(
            "pattern",
            f"A part of the paths repeats as a person's id would: {counted(len(set(ids)), 'value')}"
            f" ({examples(ids)}) in {len(paths):,} files. It is not used, so one person may be in "
            "both training and test.",
            next_step=f"If it names the person, pass --pattern "
            f"{shlex.quote(_with_label(parts, labels))}",
        )
        return


def _candidates(paths: Sequence[str]) -> Iterator[list[str]]:
    """Patterns with one `{subject}`, as their parts: folders first, then pieces of the name."""
    suffixes = {PurePosixPath(path).suffix for path in paths}
    suffix = suffixes.pop() if len(suffixes) == 1 else ".{}"
    for depth in range(min(path.count("/") for path in paths), 0, -1):
        yield ["{subject}", *["{}"] * (depth - 1), "{}" + suffix]

    stems = [PurePosixPath(path).stem for path in paths]
    pieces = [_SEPARATOR.split(stem) for stem in stems]
    separators = [
        shared.pop()
        for shared in takewhile(
            lambda found: len(found) == 1, map(set, zip(*(p[1::2] for p in pieces), strict=False))
        )
    ]
    for at in range(len(separators) + 1):
        before = "".join("{}" + separator for separator in separators[:at])
        after = separators[at] + "{}" if at < len(separators) else ""
        yield [before + "{subject}" + after + suffix]
    if separators:
        yield ["{}" + separators[0] + "{subject}" + suffix]

    # With no separator, as in S001R04, an id ends where a run of digits does in every name.
    ends = [{run.end() for run in re.finditer("[0-9]+(?=[^0-9])", stem)} for stem in stems]
    for width in sorted(set.intersection(*ends)):
        yield [f"{{subject:{width}}}{{}}{suffix}"]


def _repeat_like_people(ids: Sequence[str], labels: Sequence[str | None]) -> bool:
    counts = Counter(ids)
    pairs = set(zip(ids, labels, strict=True))
    return (
        len(counts) > 1
        and sum(count for count in counts.values() if count > 1) >= len(ids) / 2
        and not len(pairs) == len(counts) <= len(set(labels))
        and not all(_COUNTS_SOMETHING_ELSE.fullmatch(name) for name in counts)
        and not all(name.casefold() in SPLITS for name in counts)
    )


def _count_up(ids: Sequence[str], labels: Sequence[str | None]) -> bool:
    """Whether the ids are bare numbers that each class uses once."""
    return all(map(str.isdecimal, ids)) and len(set(zip(ids, labels, strict=True))) == len(ids)


def _with_label(parts: list[str], labels: dict[str, str | None]) -> str:
    """The pattern, reaching up to the folder that names the class if there is one."""
    split = {path: path.split("/") for path in labels}
    for depth in range(2, min(map(len, split.values())) + 1):
        if all(split[path][-depth] == label for path, label in labels.items()):
            parts = ["{}"] * (depth - len(parts)) + parts
            parts[-depth] = "{label}"
            break
    return "/".join(parts)
