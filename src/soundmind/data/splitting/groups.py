"""Groups: the items that must stay on one side of every split."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from math import ceil
from typing import Literal, TypeAlias, cast, get_args

import numpy as np

from soundmind.data.dataset import Dataset, Item
from soundmind.errors import InputError
from soundmind.recording import Array

Unseen: TypeAlias = Literal["subject", "source", "session", "recording", "block"]
ItemSets: TypeAlias = Sequence[Sequence[int]]
_MOST_NAMED = 8
_SHORTEST_PIECE_S = 2.0


def labels_are_people(items: Sequence[Item]) -> bool:
    return all(
        item.subject is not None and item.label.casefold() == item.subject.casefold()
        for item in items
        if item.label is not None
    )


def has_one_label_each(items: Sequence[Item]) -> bool:
    """Whether all labelled items name their person, and each person has a single label."""
    pairs = {(item.subject, item.label) for item in items if item.label is not None}
    people = {subject for subject, _ in pairs}
    return None not in people and len(people) == len(pairs)


def fewest_groups(unseen: Unseen, items: Sequence[Item]) -> int:
    """The groups that a class needs: one to test on, and two to choose settings between.

    Within one person, blocks of time can stand in for the second training group.
    """
    return 2 if unseen in ("session", "block") or labels_are_people(items) else 3


def choose_unseen(dataset: Dataset, asked: str | None, *, per_subject: bool) -> Unseen:
    """What the test folds hold out: the strongest claim that the data can support."""
    items = dataset.items
    if per_subject and (asked == "subject" or not all(item.subject for item in items)):
        raise InputError(
            "--per-subject needs a subject column, and holds out sessions, recordings or blocks "
            "of each person. Add the column or --pattern, and leave out --unseen subject."
        )
    if asked is not None:
        if asked not in get_args(Unseen):
            raise InputError(f"--unseen takes {', '.join(get_args(Unseen))}, not {asked!r}.")
        if asked not in ("recording", "block") and not all(getattr(i, asked) for i in items):
            raise InputError(
                f"--unseen {asked} needs the {asked} of every item. Add a {asked} column to the "
                f"table, or {{{asked}}} to --pattern."
            )
        return cast(Unseen, asked)
    subjects = {item.subject for item in items}
    if None in subjects:
        for column in ("source", "session"):
            if any(getattr(item, column) for item in items):
                return column
        several = len({item.path for item in items}) > 1 or len(subjects) > 1
        return "recording" if several else "block"
    if len(subjects) > 1 and not per_subject and not labels_are_people(items):
        return "subject"
    for unseen in ("session", "recording"):
        units = defaultdict(set)
        for item, kind in zip(items, dataset.kinds, strict=True):
            if kind is not None:
                units[item.subject if per_subject else None, kind].add(unit(item, unseen))
        known = unseen == "recording" or all(item.session for item in items)
        if known and min(map(len, units.values())) >= fewest_groups(unseen, items):
            return unseen
    return "block"


def unit(item: Item, unseen: Unseen) -> str:
    """The name of the person, source, session or recording that an item belongs to."""
    if unseen == "session" and item.session:
        return f"{item.subject}/{item.session}" if item.subject else item.session
    return {"subject": item.subject, "source": item.source}.get(unseen) or item.path


def named_units(items: Sequence[Item]) -> list[str]:
    """Each item's person, or else source, or else recording, for data that is scored unsplit."""
    unseen: Unseen = "subject" if items[0].subject else "source" if items[0].source else "recording"
    return [unit(item, unseen) for item in items]


def link_groups(
    items: Sequence[Item],
    units: Sequence[str],
    ties: Iterable[Sequence[int]],
    *,
    whole_files: bool,
    whole_sources: bool = True,
    in_blocks: Collection[str] = (),
) -> tuple[Array, tuple[str, ...]]:
    """Each item's group number, and the groups' names.

    Items are in one group if a chain of shared units, `ties` or, with `whole_files`, shared files
    and sources joins them. A file may hold the trials of several people or sessions. The files of
    the people `in_blocks` are not kept whole.
    """
    sharing: dict[Hashable, list[int]] = defaultdict(list)
    for index, (item, name) in enumerate(zip(items, units, strict=True)):
        sharing["unit", name].append(index)
        if whole_files and item.subject not in in_blocks:
            sharing["file", item.path, item.subject, item.session].append(index)
            if item.source and whole_sources:
                sharing["source", item.source].append(index)

    leaders = linked(len(items), [*sharing.values(), *ties])
    members = defaultdict(set)
    for leader, name in zip(leaders, units, strict=True):
        members[leader].add(name)
    # Numbered by name, so that the order of a table's rows does not change its folds.
    named = {key: _group_name(sorted(names)) for key, names in members.items()}
    order = sorted(named, key=named.__getitem__)
    numbers = {key: number for number, key in enumerate(order)}
    groups = np.array([numbers[leader] for leader in leaders])
    return groups, tuple(named[key] for key in order)


def _group_name(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return " + ".join([*names[:_MOST_NAMED], *([f"{more:,} more"] if more > 0 else [])])


def item_sets(keys: Iterable[int]) -> list[tuple[int, ...]]:
    """The positions of each key that occurs more than once."""
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)
    return [tuple(same) for same in positions.values() if len(same) > 1]


def linked(count: int, links: Iterable[Sequence[int]]) -> list[int]:
    """For each number below `count`, one that stands for all to which a chain of links joins it."""
    leaders = list(range(count))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    for first, *others in links:
        for other in others:
            leaders[leader(other)] = leader(first)
    return list(map(leader, range(count)))


def cut_into_blocks(
    items: Sequence[Item], kinds: Sequence[str | None], count: int
) -> tuple[list[Item], list[int]]:
    """Blocks of time, for data with no second person, session or recording to test on.

    Returns the items, cut into pieces where they are too few to fill the blocks, and their blocks.
    Each class in each file is divided by itself, so that every block holds every class even where
    the classes follow one another.
    """
    timelines = defaultdict(list)
    for item, kind in zip(items, kinds, strict=True):
        timelines[item.path, kind].append(item)

    pieces: list[Item] = []
    blocks: list[int] = []
    dealt: Counter[str | None] = Counter()
    for (_, label), timeline in timelines.items():
        timeline.sort(key=lambda item: item.recording.offset)
        cut = [piece for item in timeline for piece in _pieces(item, ceil(count / len(timeline)))]
        pieces += cut
        if len(cut) >= count:
            blocks += (index * count // len(cut) for index in range(len(cut)))
        else:
            blocks += ((dealt[label] + index) % count for index in range(len(cut)))
            dealt[label] += len(cut)
    return pieces, blocks


def _pieces(item: Item, wanted: int) -> list[Item]:
    duration_s = item.recording.duration_s
    count = min(wanted, int(duration_s / _SHORTEST_PIECE_S))
    if count < 2:
        return [item]
    origin_s = item.start or 0.0
    pieces = (
        replace(
            item,
            recording=item.recording.span(start_s, stop_s),
            start=round(origin_s + start_s, 6),
            stop=round(origin_s + stop_s, 6),
        )
        for start_s, stop_s in pairwise(np.linspace(0, duration_s, count + 1).tolist())
    )
    return [piece for piece in pieces if piece.recording.stretches()]
