"""`fatigue-crbm`: Dong and Gao 2025.

docs/reference/papers/fatigue-crbm.md says where it departs from the paper.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from soundmind.data.dataset import Dataset
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.frontend.windows import FoldWindows
from soundmind.learn.networks.training import Epochs, LearningRate
from soundmind.learn.settings import Settings
from soundmind.phrases import listed
from soundmind.recipes.eeg import EegRecipe

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

CLEANING_OPENING_S = 30.0
# The paper writes PE for fuzzy entropy.
ABBREVIATIONS = {
    "HA": "hjorth_activity",
    "HM": "hjorth_mobility",
    "HC": "hjorth_complexity",
    "PSD": "welch_power",
    "AE": "approximate_entropy",
    "SE": "sample_entropy",
    "FE": "fuzzy_entropy",
    "PE": "fuzzy_entropy",
    "WE": "wavelet_entropy",
}
_PAPER_FEATURES = "HA,HM,PSD,delta_energy,theta_energy,alpha_energy,beta_energy,AE,SE,FE,WE"
_CLASSIFIER_SETTINGS = {
    "svm": {"svm_c", "svm_gamma"},
    "forest": {"trees", "depth"},
    "knn": {"neighbours"},
}


def _count_or_names(value: Any) -> int | tuple[str, ...]:
    """Names are put in the order of the map's columns."""
    # Not at the top, since listing the recipes must not load Numba.
    from soundmind.features.fatigue import FATIGUE_FEATURES

    if str(value).strip().isdecimal():
        if not 1 <= int(value) <= len(FATIGUE_FEATURES):
            raise ValueError(f"there are 1 to {len(FATIGUE_FEATURES)} features to keep")
        return int(value)
    given = value if isinstance(value, list | tuple) else listed(str(value).replace("+", ","))
    names = {ABBREVIATIONS.get(str(name).upper(), str(name).lower()) for name in given or ()}
    if not names or names - set(FATIGUE_FEATURES):
        raise ValueError(f"the features are {', '.join(FATIGUE_FEATURES)}")
    return tuple(name for name in FATIGUE_FEATURES if name in names)


class FatigueSettings(Settings):
    features: Annotated[int | tuple[str, ...], BeforeValidator(_count_or_names)] = 11
    """How many of a channel's 13 features the selection keeps. Or their names, as in HM,PSD,FE."""
    crbm_filters: Annotated[int, Field(ge=0, le=256)] = 16
    """The C-RBM's filters. With 0 there is no C-RBM."""
    crbm_kernel: Annotated[int, Field(ge=1, le=13)] = 5
    """How many channels and features a filter spans."""
    crbm_epochs: PositiveInt = 5
    """The C-RBM's passes over the training windows."""
    hide_labels: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of training items to treat as unlabelled, such as 0.7."""
    rounds: Annotated[int, Field(ge=0, le=100)] = 3
    """The most rounds of self-training. With 0 no label is adopted."""
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """The probability above which the CNN's prediction is adopted as a label."""
    adopt: Literal["items", "windows"] = "items"
    """items adopts all windows of an item on their mean probability; windows, each by itself."""
    epochs: Epochs = 15
    learning_rate: LearningRate = 1e-3
    classifier: Literal["svm", "forest", "knn", "cnn"] = "svm"
    """svm, forest, knn, or cnn for the self-trained network itself."""
    svm_c: PositiveFloat = 6.0
    """The SVM's penalty on errors."""
    svm_gamma: PositiveFloat = 0.01
    """Of the SVM's kernel, as if its input were 11 standardised features."""
    trees: Annotated[int, Field(ge=1, le=2000)] = 30
    """In the forest."""
    depth: Annotated[int, Field(ge=1, le=50)] = 10
    """The most levels of a tree."""
    neighbours: Annotated[int, Field(ge=1, le=200)] = 15
    """The k of k-NN."""


class FatigueCrbm(FatigueSettings, EegRecipe):
    """13 features for each channel, a convolutional RBM, and self-training on unlabelled rows."""

    name: ClassVar[str] = "fatigue-crbm"
    tasks: ClassVar[tuple[str, ...]] = ("classes",)
    uses_unlabelled: ClassVar[bool] = True
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {
            "clean": True,
            "repair": False,
            "features": _PAPER_FEATURES,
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

    def unused(self, dataset: Dataset) -> set[str]:
        unused = super().unused(dataset)
        if not self.crbm_filters:
            unused |= {"crbm_kernel", "crbm_epochs"}
        has_pool = self.hide_labels or any(item.label is None for item in dataset.items)
        if not (has_pool and self.rounds):
            unused |= {"confidence", "adopt"} if has_pool else {"confidence", "adopt", "rounds"}
            if self.classifier != "cnn" and not (self.study and self.crbm_filters):
                unused |= {"epochs", "learning_rate"}
        if not self.study:
            others = (own for name, own in _CLASSIFIER_SETTINGS.items() if name != self.classifier)
            unused.update(*others)
        return unused

    def front_end(self, dataset: Dataset) -> FrontEnd:
        opening_s = CLEANING_OPENING_S if self.clean else None
        return self.conditioning(dataset, steps=versions("fatigue"), cleaning_opening_s=opening_s)

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.papers.fatigue_crbm.learner import FatigueLearner

        return FatigueLearner(self, seed=seed)

    def tables(
        self, front_end: FrontEnd, folds: Sequence[FoldWindows], people: Sequence[str], seed: int
    ) -> list[dict[str, Any]]:
        if not self.study:
            return []
        from soundmind.papers.fatigue_crbm.study import RegionStudy, regions_of

        study = RegionStudy(self, regions_of(front_end.channels), folds, people, seed)
        return [study.features_table(), *study.crbm_tables(), study.correlations_table()]


RECIPES = (FatigueCrbm,)
