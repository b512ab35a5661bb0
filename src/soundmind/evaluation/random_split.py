"""What shuffling all windows and testing on a fifth of them would claim.

An item's test windows are pooled into one prediction, as they are for the headline. Single windows
score lower than items do, which would hide a leak.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from soundmind.data.splits import FOLDS, deal_groups
from soundmind.evaluation.fit import Fit, Fitted
from soundmind.evaluation.intervals import balanced_accuracy
from soundmind.evaluation.scheduling import run_fits
from soundmind.evaluation.study import Study
from soundmind.frontend.windows import mean_by
from soundmind.runtime.decisions import log_of

# It is only an illustration, so it stops once its figure is good to a point or two.
_ENOUGH_WINDOWS = 400
_INNER_GROUPS = 20


class RandomSplit:
    def __init__(self, study: Study) -> None:
        wanted = min(int(np.ceil(FOLDS * _ENOUGH_WINDOWS / len(study.windows))), FOLDS)
        # A network is slow, so it gets the single 80:20 split of the papers.
        count = wanted if study.new_learner().fits_in_threads else 1
        self.fits, self._tested = [], []
        for cohort in study.plan.cohorts.values():
            windows = study.windows.of_items(cohort)
            windows = windows.take(windows.label >= 0)
            each = np.arange(len(windows))
            folds = deal_groups(each, windows.label, FOLDS, seed=study.seed)
            inner = np.random.default_rng(study.seed).permutation(each) % _INNER_GROUPS
            shuffled = replace(windows, item=each, group=inner)
            for fold in np.unique(folds)[:count]:
                train, test = shuffled.take(folds != fold), shuffled.take(folds == fold)
                self.fits.append(Fit.of(study, train, test, calibrates=False))
                self._tested.append(windows.take(folds == fold))

    def accuracy(self, done: Mapping[Fit, Fitted], *, by_window: bool = False) -> float:
        logs = log_of(np.vstack([done[fit].probabilities for fit in self.fits]))
        labels = np.concatenate([test.label for test in self._tested])
        if not by_window:
            items = np.concatenate([test.item for test in self._tested])
            logs, labels = mean_by(items, logs), labels[np.unique(items, return_index=True)[1]]
        return balanced_accuracy(labels, logs.argmax(axis=1))


def random_split_accuracy(study: Study, *, by_window: bool = False) -> float:
    """`by_window` scores each window alone, as most papers do."""
    split = RandomSplit(study)
    return split.accuracy(
        run_fits(study, split.fits, "Testing on a random split"), by_window=by_window
    )
