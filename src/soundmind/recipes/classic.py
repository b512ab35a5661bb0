"""`classic`: features that people can read, and shallow learners. It downloads nothing."""

from typing import TYPE_CHECKING, ClassVar

from soundmind.data.dataset import Dataset
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.recipes.eeg import EegRecipe
from soundmind.recipes.recipe import Recipe
from soundmind.recipes.sound import RobustRecipe

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner


class _Classic(Recipe):
    name: ClassVar[str] = "classic"

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import RidgeEnsemble, View
        from soundmind.learn.robust import RobustEnsemble

        arrays = tuple(front_end.steps)
        views = [View(arrays, penalties=(0.2, 2.0)), View(arrays, penalties=(0.03,), gamma=0.7)]
        return (RobustEnsemble if self.modality == "sound" else RidgeEnsemble)(views, seed=seed)


class ClassicEeg(_Classic, EegRecipe):
    """Band powers and Hjorth parameters, into linear and kernel ridge regression."""

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return self.conditioning(dataset, steps=versions("rhythms"))


class ClassicSound(_Classic, RobustRecipe):
    """MFCC, spectral and pitch statistics, into linear and kernel ridge regression."""

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return self.conditioning(steps=versions("timbre"))


RECIPES = (ClassicEeg, ClassicSound)
