"""`fatigue-crbm`: Dong and Gao 2025. docs/fatigue.md says where it departs from the paper."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from soundmind.data.dataset import Dataset
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.frontend.windows import Windows
from soundmind.learn.networks.training import Epochs, LearningRate
from soundmind.learn.settings import Settings
from soundmind.recipes.eeg import EegRecipe

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

CLEANING_OPENING_S = 30.0


class FatigueSettings(Settings):
    features: Annotated[int, Field(ge=1, le=13)] = 11
    """How many of a channel's 13 features the selection keeps."""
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
        from soundmind.papers.fatigue_crbm.learner import FatigueLearner

        return FatigueLearner(self, seed=seed)

    def tables(
        self, front_end: FrontEnd, folds: Sequence[tuple[Windows, Windows]], seed: int
    ) -> list[dict[str, Any]]:
        if not self.study:
            return []
        from soundmind.papers.fatigue_crbm.study import RegionStudy, regions_of

        study = RegionStudy(self, regions_of(front_end.channels), folds, seed)
        return [study.features_table(), *([study.crbm_table()] if self.crbm_filters else [])]


RECIPES = (FatigueCrbm,)
