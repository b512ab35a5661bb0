"""`fatigue-crbm`: Dong and Gao 2025. docs/fatigue.md says where it departs from the paper."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from soundmind.data.dataset import Dataset
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.frontend.windows import Windows
from soundmind.learn.fatigue.settings import FatigueSettings
from soundmind.recipes.eeg import EegRecipe

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

CLEANING_OPENING_S = 30.0


class FatigueCrbm(FatigueSettings, EegRecipe):
    """13 features for each channel, a convolutional RBM, and self-training on unlabelled rows."""

    name: ClassVar[str] = "fatigue-crbm"
    tasks: ClassVar[tuple[str, ...]] = ("classes",)
    uses_unlabelled: ClassVar[bool] = True
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {
            "clean": True,
            "hide_labels": 0.7,
            "adopt": "windows",
            "svm_c": 10,
            "svm_gamma": 0.02,
        }
    }

    clean: bool = False
    """Remove blinks and muscle bursts with ICA and EMD, calibrated on the first 30 s."""
    study: bool = True
    """Compare regions, feature sets and classifiers in the report. That takes most of the time."""

    def front_end(self, dataset: Dataset) -> FrontEnd:
        opening_s = CLEANING_OPENING_S if self.clean else None
        return self.conditioning(dataset, steps=versions("fatigue"), cleaning_opening_s=opening_s)

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.fatigue.learner import FatigueLearner

        return FatigueLearner(self, seed=seed)

    def tables(
        self, front_end: FrontEnd, folds: Sequence[tuple[Windows, Windows]], seed: int
    ) -> list[dict[str, Any]]:
        if not self.study:
            return []
        from soundmind.learn.fatigue.study import RegionStudy, regions_of

        study = RegionStudy(self, regions_of(front_end.channels), folds, seed)
        return [study.features_table(), *([study.crbm_table()] if self.crbm_filters else [])]


RECIPES = (FatigueCrbm,)
