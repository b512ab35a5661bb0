"""What shuffling all windows and testing on a fifth of them would claim.

An item's test windows are pooled into one prediction, as they are for the headline. Single windows
score lower than items do, which would hide a leak.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from soundmind.data.splitting.plan import FOLDS
from soundmind.data.splitting.splits import deal_groups
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import Fit, Fitted
from soundmind.rows import rows_by
from soundmind.tasks.target import Tested

# It is only an illustration, so it stops once its figure is good to a few points.
_ENOUGH_WINDOWS = 100
_INNER_GROUPS = 20


class RandomSplit:
    def __init__(self, experiment: Experiment) -> None:
        wanted = min(int(np.ceil(FOLDS * _ENOUGH_WINDOWS / len(experiment.windows))), FOLDS)
        # A network is slow, so it gets the single 80:20 split of the papers.
        count = wanted if experiment.new_learner().fits_in_threads else 1
        self._experiment, self.fits, self._tested = experiment, [], []
        for cohort in experiment.plan.cohorts.values():
            windows = experiment.windows.of_items(cohort).labelled()
            each = np.arange(len(windows))
            folds = deal_groups(each, windows.target.strata(windows.y), FOLDS, seed=experiment.seed)
            inner = np.random.default_rng(experiment.seed).permutation(each) % _INNER_GROUPS
            shuffled = replace(windows, item=each, group=inner)
            for fold in np.unique(folds)[:count]:
                train, test = shuffled.take(folds != fold), shuffled.take(folds == fold)
                self.fits.append(
                    Fit.of(experiment, experiment.trainable(train), test, calibrates=False)
                )
                self._tested.append(windows.take(folds == fold))

    def score(self, done: Mapping[Fit, Fitted], *, by_window: bool = False) -> float:
        """The headline figure. `by_window` scores each window alone, as most papers do."""
        target = self._experiment.windows.target
        deciders = [
            done[fit].decider.at(target.classes, self._experiment.point) for fit in self.fits
        ]
        outputs = np.vstack([done[fit].outputs for fit in self.fits])
        fit_of_row = np.repeat(range(len(deciders)), [len(test) for test in self._tested])
        items = np.concatenate([test.item for test in self._tested])
        pooled, verdicts = rows_by(np.arange(len(items)) if by_window else items), []
        for rows in pooled:
            decider = deciders[fit_of_row[rows[0]]]
            own = decider.pool(outputs[rows])[None]
            verdicts += decider.verdicts(target.classes, own, pooled=True)
        y = np.concatenate([test.y for test in self._tested])[[rows[0] for rows in pooled]]
        return target.score(Tested(y, verdicts, (), np.arange(len(y)), cross_validated=False))
