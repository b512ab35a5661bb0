"""Inner folds: a learner's own splits of its training windows, on which it stops and calibrates."""

import numpy as np

from soundmind.data.splitting.splits import deal_groups
from soundmind.errors import SplitError
from soundmind.frontend.windows import FoldWindows, Windows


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
