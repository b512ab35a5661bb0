"""The learners of the networks that read text. No sentence is on both sides of an inner fold."""

from dataclasses import replace
from typing import Self

from soundmind.frontend.sentences import without_sentences_of
from soundmind.frontend.windows import Windows
from soundmind.learn.inner_folds import FoldWindows, member_folds, text_folds
from soundmind.learn.networks.learner import NetworkLearner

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
        sides: list[FoldWindows] = []
        for pair in few or text_folds(windows, training.inner_fold_count, seed=self._seed):
            sides.append(pair)
            judged = sum(len(validation) for _, validation in sides)
            if len(sides) >= training.members and judged >= _ENOUGH_JUDGED:
                break
        stretch = min(max(_FEWEST_SHOWN // (training.epochs * len(sides[0][0])), 1), _MOST_STRETCH)
        longer = training.model_copy(update={"epochs": stretch * training.epochs})
        self._trainer = replace(self._trainer, training=longer)
        return self.fit_on(sides)


class JointLearner(NetworkLearner):
    """For one network that takes both sound and text."""

    def fit(self, windows: Windows) -> Self:
        sides = member_folds(windows, self._trainer.training, seed=self._seed)
        return self.fit_on([(without_sentences_of(train, held), held) for train, held in sides])
