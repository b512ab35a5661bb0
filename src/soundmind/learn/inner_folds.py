"""Inner folds: a learner's own splits of its training windows, on which it stops and calibrates."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from soundmind.data.splitting.splits import deal_groups
from soundmind.errors import SplitError
from soundmind.frontend.sentences import has_text, without_sentences_of
from soundmind.frontend.windows import Windows
from soundmind.learn.networks.training import Training

FoldWindows: TypeAlias = tuple[Windows, Windows]
"""Training and validation windows."""


def inner_folds(windows: Windows, folds: int, *, seed: int) -> list[FoldWindows]:
    """Up to `folds` splits of labelled windows, which keep groups whole.

    Training keeps every class: groups that hold the last of one are not validated on.
    """
    strata, essential = windows.target.strata(windows.y), windows.target.essential(windows.y)
    fold_of_row = deal_groups(windows.group, strata, folds, seed=seed)
    validations = []
    for fold in np.unique(fold_of_row):
        held = fold_of_row == fold
        last_of_class = ~np.isin(essential, essential[~held])
        held &= ~np.isin(windows.group, windows.group[last_of_class])
        if held.any():
            validations.append(held)
    if not validations:
        raise SplitError(
            "A network needs a group to validate on, and every training group is the only one of "
            "its class. Add recordings of more people or sources, or use --model auto."
        )
    # A fold that lacks a class says little about when to stop, so it comes last.
    validations.sort(key=lambda held: -len(np.unique(strata[held])))
    return [(windows.take(~held), windows.take(held)) for held in validations]


def member_folds(windows: Windows, training: Training, *, seed: int) -> list[FoldWindows]:
    """Another inner fold of the labelled windows for each of the networks to average."""
    return inner_folds(windows.labelled(), training.inner_fold_count, seed=seed)[: training.members]


def text_folds(windows: Windows, folds: int, *, seed: int) -> Iterator[FoldWindows]:
    """`inner_folds`, of the rows with text, less the training rows whose sentence is judged.

    Those left with nothing to tell apart are passed over, so scripted speech may have none.
    """
    for train, validation in inner_folds(windows, folds, seed=seed):
        unseen = train.take(has_text(without_sentences_of(train, validation)))
        judged = validation.take(has_text(validation))
        if len(judged) and len(np.unique(unseen.y)) > 1:
            yield unseen.one_per_item(), judged
