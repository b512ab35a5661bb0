"""`auto`, the default, for EEG. docs/recipes.md gives the reasons for its parts."""

from itertools import chain
from typing import TYPE_CHECKING, ClassVar

from soundmind.data.dataset import Dataset
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.recipes.eeg import EegRecipe, trial_length_s

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

_KERNEL_VIEWS = (
    ("coupling", "rhythms"),
    ("synchrony",),
    ("partial",),
    ("lags",),
    ("lags", "partial"),
    ("influence",),
)


class AutoEeg(EegRecipe):
    """Band powers, links between channels and the waveform of trials, weighted on unseen groups."""

    name: ClassVar[str] = "auto"

    def front_end(self, dataset: Dataset) -> FrontEnd:
        timed = ["waveform"] if trial_length_s(dataset) and not self.window_s else []
        return self.conditioning(dataset, steps=versions(*chain(*_KERNEL_VIEWS), *timed))

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import RidgeEnsemble, View

        views = [View(arrays, penalties=(0.003,), gamma=1.5) for arrays in _KERNEL_VIEWS]
        if "waveform" in front_end.steps:
            views += [
                View(("waveform",), penalties=(0.3, 3.0)),
                View(("coupling", "synchrony"), penalties=(0.3, 3.0)),
            ]
        return RidgeEnsemble(views, seed=seed)


RECIPES = (AutoEeg,)
