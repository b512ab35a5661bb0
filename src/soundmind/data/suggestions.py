"""Spots parts of the paths that look like a person or a class, and writes their `--pattern`."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from soundmind.data.columns import SPLITS
from soundmind.data.dataset import Item
from soundmind.data.listing import Listing
from soundmind.data.pattern import Pattern
from soundmind.data.people import PERSON
from soundmind.phrases import counted, examples

_COUNTER = re.compile(
    r"(.*[-_ ])?(clip|take|rec|recording|file|sample|trial|run|seg|segment|chunk|part|block|fold"
    r"|day|ses|sess|session|utt|audio|sound|eeg)[-_ ]?[0-9]+",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r"([-_ .]+)")


def suggest_person_pattern(items: Sequence[Item], given: str | None, listing: Listing) -> None:
    """Say so if a part of the paths that is not used repeats as a person's id would."""
    if all(item.subject or item.source for item in items):
        return
    label_of: dict[str, str | None] = {}
    for item in items:
        if label_of.setdefault(item.path, item.label) != item.label:
            label_of[item.path] = None
    paths, labels = list(label_of), list(label_of.values())
    is_sound = items[0].recording.modality == "sound"
    for pattern, ids in _repeating_parts(paths, given, "subject"):
        pairs = len(set(zip(ids, labels, strict=True)))
        if pairs == len(set(ids)) <= len(set(labels)):
            continue
        # Each class often numbers its clips anew at the end of the name. EEG files that are
        # named by a number alone more often number people.
        name = pattern.rpartition("/")[2]
        counts_clips = "{subject}." in name and (is_sound or not name.startswith("{subject}"))
        if counts_clips and pairs == len(ids) and all(map(str.isdecimal, ids)):
            continue
        listing.note(
            "pattern",
            f"A part of the paths repeats as a person's id would: {counted(len(set(ids)), 'value')}"
            f" ({examples(ids)}) in {len(paths):,} files. It is not used, so one person may be in "
            "both training and test.",
            next_step="If it names the person, pass --pattern "
            + shlex.quote(_with_class_folder(pattern, label_of)),
        )
        return


def guess_label_pattern(paths: Sequence[str], given: str | None) -> str | None:
    """The pattern that labels files by the part of their paths with the fewest values."""
    class_counts = {
        pattern: len(set(values))
        for pattern, values in _repeating_parts(paths, given, "label")
        if not any(map(PERSON.search, values))
    }
    return min(class_counts, key=class_counts.__getitem__, default=None)


def _repeating_parts(
    paths: Sequence[str], given: str | None, column: str
) -> Iterator[tuple[str, list[str]]]:
    """Each pattern under which most paths share their `column` with another, and the values."""
    for candidate in _additions(given, paths) if given else _candidates(paths):
        pattern = Pattern(candidate.replace("{?", "{" + column))
        values = [cells.get(column, "") for cells in map(pattern.cells, paths) if cells]
        counts = Counter(values)
        if (
            len(values) == len(paths)
            and len(counts) > 1
            and sum(count for count in counts.values() if count > 1) >= len(paths) / 2
            and not all(_COUNTER.fullmatch(name) or name.casefold() in SPLITS for name in counts)
        ):
            yield pattern.text, values


def _additions(given: str, paths: Sequence[str]) -> Iterator[str]:
    """The user's pattern with `{?}` for a folder above it, or for one part that it passes over."""
    for between in range(min(path.count("/") for path in paths) - given.count("/")):
        yield "{?}/" + "{}/" * between + given
    for gap in re.finditer(r"\{(?=[:}])", given):
        yield f"{given[: gap.end()]}?{given[gap.end() :]}"


def _candidates(paths: Sequence[str]) -> Iterator[str]:
    """Patterns with one `{?}`: a folder, a piece of the name, or the whole name."""
    suffixes = {PurePosixPath(path).suffix for path in paths}
    suffix = suffixes.pop() if len(suffixes) == 1 else ".{}"
    for depth in range(min(path.count("/") for path in paths), 0, -1):
        yield "{?}" + "/{}" * depth + suffix

    stems = [PurePosixPath(path).stem for path in paths]
    by_place = map(set, zip(*(_SEPARATOR.findall(stem) for stem in stems), strict=False))
    separators = [found.pop() for found in takewhile(lambda found: len(found) == 1, by_place)]
    before = ""
    for separator in separators:
        yield before + "{?}" + separator + "{}" + suffix
        before += "{}" + separator
    # With no separator, as in S001R04, an id ends where a run of digits does in every name.
    ends = [{run.end() for run in re.finditer("[0-9]+(?=[A-Za-z])", stem)} for stem in stems]
    for width in sorted(set.intersection(*ends)):
        yield f"{{?:{width}}}{{}}{suffix}"
    # As in ann1 and 12b.
    yield before + "{?:l}{:d}" + suffix
    yield before + "{?:d}{:l}" + suffix
    yield before + "{?}" + suffix


def _with_class_folder(pattern: str, label_of: dict[str, str | None]) -> str:
    """The pattern, reaching up to the folder that names the class if there is one."""
    parts = pattern.split("/")
    split = {path: path.split("/") for path in label_of}
    for depth in range(2, min(map(len, split.values())) + 1):
        if all(split[path][-depth] == label for path, label in label_of.items()):
            parts = ["{}"] * (depth - len(parts)) + parts
            parts[-depth] = "{label}"
            break
    return "/".join(parts)
