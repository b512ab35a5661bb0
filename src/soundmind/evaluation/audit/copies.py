"""The `duplicate` and `linked` findings."""

from collections.abc import Iterator, Sequence

from soundmind.data.dataset import Dataset, Item
from soundmind.data.screening.linking import Ties
from soundmind.data.splitting.groups import ItemSets
from soundmind.evaluation.audit.naming import files_of, place
from soundmind.findings import Finding
from soundmind.phrases import counted, examples


def copies(items: Sequence[Item], duplicates: ItemSets) -> Iterator[Finding]:
    sets = [[items[number] for number in numbers] for numbers in duplicates]
    if not sets:
        return
    message = (
        f"Found {counted(len(sets), 'signal')} in more than one item: {_listed(sets)}. "
        "The copies are kept in one group, so they cannot leak into the score."
    )
    next_step = "Keep one copy of each, so that it does not count twice."
    for column, plural in ("label", "labels"), ("subject", "people"):
        at_odds = [same for same in sets if len({getattr(i, column) for i in same} - {None}) > 1]
        if at_odds:
            which = "They" if len(at_odds) == len(sets) else f"The copies {_listed(at_odds)}"
            message += f" {which} carry different {plural}."
            next_step = "Find out which copy is filed rightly, and remove the others."
    yield Finding("duplicate", message, files_of(i for same in sets for i in same), next_step)


def links(dataset: Dataset, ties: Ties) -> Iterator[Finding]:
    """What the signals tie together without being copies, and what was not held together."""
    is_eeg = dataset.modality == "eeg"
    origin = "of one person" if is_eeg else "slices or variants of one recording"
    naming = f"Name the {'people in a subject' if is_eeg else 'origins in a subject or source'}"
    naming += " column or with --pattern"
    for numbers, what, next_step in (
        (
            ties.alike,
            f"look, by their signals, to be {origin}: {{}}. Each set is kept on one side of every "
            "split. This is a guess made without the labels, and it can miss some.",
            f"{naming}, which is surer. --unseen recording turns this off.",
        ),
        (
            ties.classlike,
            "are very alike, and make up too much of a class to be kept on one side: {}. If each "
            f"set is {origin}, the score is too high.",
            f"{naming}.",
        ),
        (
            ties.related,
            "share part of a waveform but are not copies: {}. They may have been recorded at one "
            "time or mixed with one noise, so each set is kept on one side of every split.",
            "Keep them all. --unseen recording lets them be split.",
        ),
        (
            ties.background,
            "share a background, such as one added noise: {}. They are not copies, and are not "
            "kept together for it.",
            "Check that a background is not confined to one class.",
        ),
    ):
        if sets := [[dataset.items[number] for number in same] for same in numbers]:
            files = files_of(item for same in sets for item in same)
            shown = _listed([list({i.path: i for i in same}.values()) for same in sets], "+")
            opening = f"{counted(len(files), 'recording')} in {counted(len(sets), 'set')}"
            yield Finding("linked", f"{opening} {what.format(shown)}", files, next_step)


def _listed(sets: Sequence[Sequence[Item]], sign: str = "=") -> str:
    return examples(
        f" {sign} ".join([*map(place, same[:3]), *[f"{len(same) - 3} more"] * (len(same) > 3)])
        for same in sets
    )
