"""Inner folds: a learner's own splits of its training windows, on which it stops and calibrates."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from soundmind.data.splits import deal_groups
from soundmind.errors import SplitError
from soundmind.frontend.sentences import has_text, without_sentences_of
from soundmind.frontend.windows import Windows
from soundmind.learn.networks.training import Training

Sides: TypeAlias = tuple[Windows, Windows]
"""Training and validation windows."""


def inner_sides(windows: Windows, folds: int, *, seed: int) -> list[Sides]:
    """Up to `folds` splits of labelled windows, which keep groups whole.

    Training keeps every class: groups that hold the last of one are not validated on.
    """
    fold_of_row = deal_groups(windows.group, windows.label, folds, seed=seed)
    sides = []
    for fold in np.unique(fold_of_row):
        held = fold_of_row == fold
        last_of_class = ~np.isin(windows.label, windows.label[~held])
        held &= ~np.isin(windows.group, windows.group[last_of_class])
        if held.any():
            sides.append((windows.take(~held), windows.take(held)))
    if not sides:
        raise SplitError(
            "A network needs a group to validate on, and every training group is the only one of "
            "its class. Add recordings of more people or sources, or use --model auto."
        )
    # A fold that lacks a class says little about when to stop, so it comes last.
    return sorted(sides, key=lambda pair: -len(np.unique(pair[1].label)))


def member_sides(windows: Windows, training: Training, *, seed: int) -> list[Sides]:
    """Another inner fold of the labelled windows for each of the networks to average."""
    labelled = windows.take(windows.label >= 0)
    return inner_sides(labelled, training.inner_fold_count, seed=seed)[: training.members]


def text_sides(windows: Windows, folds: int, *, seed: int) -> Iterator[Sides]:
    """`inner_sides`, of the rows with text, less the training rows whose sentence is judged.

    Those left with nothing to tell apart are passed over, so scripted speech may have none.
    """
    for train, validation in inner_sides(windows, folds, seed=seed):
        unseen = train.take(has_text(without_sentences_of(train, validation)))
        judged = validation.take(has_text(validation))
        if len(judged) and len(np.unique(unseen.label)) > 1:
            yield unseen.one_per_item(), judged
