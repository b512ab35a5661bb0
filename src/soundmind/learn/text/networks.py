"""The learners of the networks that read text. No sentence is on both sides of an inner fold."""

from dataclasses import replace
from typing import Self

from soundmind.frontend.companions.text import TEXT
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.learn.inner_folds import member_folds
from soundmind.learn.networks.learner import NetworkLearner
from soundmind.learn.text.ngrams import text_folds

_ENOUGH_JUDGED = 1000
_SMALL, _FEW_FOLDS = 4000, 4
_FEWEST_SHOWN, _MOST_STRETCH = 3000, 4


class TextLearner(NetworkLearner):
    """A small data set gets more members, to judge the text by, and more epochs."""

    def fit(self, windows: Windows) -> Self:
        training = self._trainer.training
        # All of a small data set is judged, and that takes a member for each fold.
        few = (
            list(text_folds(windows, _FEW_FOLDS, seed=self._seed)) if len(windows) < _SMALL else []
        )
        folds: list[FoldWindows] = []
        for pair in few or text_folds(windows, training.inner_fold_count, seed=self._seed):
            folds.append(pair)
            judged = sum(len(validation) for _, validation in folds)
            if len(folds) >= training.members and judged >= _ENOUGH_JUDGED:
                break
        stretch = min(max(_FEWEST_SHOWN // (training.epochs * len(folds[0][0])), 1), _MOST_STRETCH)
        longer = training.model_copy(update={"epochs": stretch * training.epochs})
        self._trainer = replace(self._trainer, training=longer)
        return self.fit_on(folds)


class JointLearner(NetworkLearner):
    """For one network that takes both sound and text."""

    def fit(self, windows: Windows) -> Self:
        folds = member_folds(windows, self._trainer.training, seed=self._seed)
        return self.fit_on([TEXT.separate(*pair) for pair in folds])
