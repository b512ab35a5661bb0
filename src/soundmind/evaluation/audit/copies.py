"""The `duplicate` finding."""

from collections.abc import Iterator, Sequence

from soundmind.data.dataset import Item
from soundmind.evaluation.audit.naming import files_of, place
from soundmind.findings import Finding
from soundmind.phrases import counted, examples


def copies(items: Sequence[Item], duplicates: Sequence[Sequence[int]]) -> Iterator[Finding]:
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


def _listed(sets: Sequence[Sequence[Item]]) -> str:
    return examples(
        " = ".join(map(place, same[:3])) + (f" = {len(same) - 3} more" if len(same) > 3 else "")
        for same in sets
    )
