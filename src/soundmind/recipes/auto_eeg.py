"""`auto`, the default, for EEG. docs/recipes.md gives the reasons for its parts."""

from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import model_validator

from soundmind.data.dataset import Dataset
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.recipes.eeg import EegRecipe, trial_length_s
from soundmind.recipes.effort import Effort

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
# The links between channels are measured better in a longer window.
_HIGH_WINDOW_S, _HIGH_OVERLAP = 8.0, 0.5


class AutoEeg(EegRecipe):
    """Band powers, links between channels and the waveform of trials, weighted on unseen groups."""

    name: ClassVar[str] = "auto"

    effort: Effort = "normal"
    """high: windows of 8 s that overlap by half, unless those are set. Trials stay whole."""

    @model_validator(mode="before")
    @classmethod
    def _overlap_by_effort(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return ({"overlap": _HIGH_OVERLAP} if settings.get("effort") == "high" else {}) | settings

    def front_end(self, dataset: Dataset) -> FrontEnd:
        steps = versions(*chain(*_KERNEL_VIEWS))
        if self.window_s:
            return self.conditioning(dataset, steps=steps)
        if trial_length_s(dataset):
            return self.conditioning(dataset, steps=steps | versions("waveform"))
        window_s = _HIGH_WINDOW_S if self.effort == "high" else None
        return self.model_copy(update={"window_s": window_s}).conditioning(dataset, steps=steps)

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import RidgeEnsemble, View

        views = [View(("rhythms",), penalties=(1.0,))]
        views += [View(arrays, penalties=(0.003,), gamma=1.5) for arrays in _KERNEL_VIEWS]
        if "waveform" in front_end.steps:
            views += [
                View(("waveform",), penalties=(0.3, 3.0)),
                View(("coupling", "synchrony"), penalties=(0.3, 3.0)),
            ]
        return RidgeEnsemble(views, seed=seed)


RECIPES = (AutoEeg,)
