"""What shuffling all windows and testing on a fifth of them would claim, window by window."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from soundmind.data.splits import FOLDS, deal_groups
from soundmind.evaluation.fit import Fit, Fitted
from soundmind.evaluation.intervals import balanced_accuracy
from soundmind.evaluation.scheduling import run_fits
from soundmind.evaluation.study import Study

# It is only an illustration, so it stops once its figure is good to a point or two.
_ENOUGH_WINDOWS = 400
_INNER_GROUPS = 20


class RandomSplit:
    def __init__(self, study: Study) -> None:
        wanted = min(int(np.ceil(FOLDS * _ENOUGH_WINDOWS / len(study.windows))), FOLDS)
        # A network is slow, so it gets the single 80:20 split of the papers.
        count = wanted if study.new_learner().fits_in_threads else 1
        self.fits, self._labels = [], []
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
                self._labels.append(test.label)

    def accuracy(self, done: Mapping[Fit, Fitted]) -> float:
        predicted = [done[fit].probabilities.argmax(axis=1) for fit in self.fits]
        return balanced_accuracy(np.concatenate(self._labels), np.concatenate(predicted))


def random_split_accuracy(study: Study) -> float:
    split = RandomSplit(study)
    return split.accuracy(run_fits(study, split.fits, "Testing on a random split"))
