"""Blocks of time, for data with no second person, session or recording to test on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import ceil

import numpy as np

from soundmind.data.dataset import Item

_SHORTEST_PIECE_S = 2.0


def cut_into_blocks(
    items: Sequence[Item], kinds: Sequence[str | None], count: int
) -> tuple[list[Item], list[int]]:
    """The items, cut into pieces where they are too few to fill the blocks, and their blocks.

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
