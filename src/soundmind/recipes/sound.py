"""The settings that every sound recipe takes."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from soundmind.data.dataset import Dataset
from soundmind.frontend.augmentation import Augmentation, Backgrounds
from soundmind.frontend.description import FrontEnd
from soundmind.recipes.recipe import Recipe, WeightsName
from soundmind.recording import Modality


class SoundRecipe(Recipe):
    modality: ClassVar[Modality] = "sound"

    window_s: Annotated[float, Field(ge=0.1, le=29)] = 5.0
    """A shorter clip is one window of its own length."""
    overlap: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    """The share of a window that the next one repeats."""
    background: WeightsName | None = None
    """A folder of the noise where the model will be used, to train and to test in."""
    robustness: bool = True
    """Whether to score held-out clips in noise, in a room and over a phone too."""

    @property
    def backgrounds(self) -> Backgrounds | None:
        return Backgrounds.read(self.background) if self.background else None

    def augmentation(self, dataset: Dataset) -> Augmentation:
        return Augmentation(0, self.robustness, self.backgrounds)

    def unused(self, dataset: Dataset) -> set[str]:
        needs_noise = self.robustness or self.augmentation(dataset).copies
        return super().unused(dataset) | (set() if needs_noise else {"background"})

    def conditioning(self, *, rate: float = 16_000, **more: Any) -> FrontEnd:
        """The front end that these settings describe, with `more` of its fields filled in."""
        hop_s = self.window_s * (1 - self.overlap)
        return FrontEnd(modality="sound", rate=rate, window_s=self.window_s, hop_s=hop_s, **more)


class RobustRecipe(SoundRecipe):
    """For those whose learner is a `RobustEnsemble`."""

    copies: Annotated[int, Field(ge=0)] = 800
    """The most copies in noise, rooms and narrow channels to train on. With 0 it is quickest."""

    def augmentation(self, dataset: Dataset) -> Augmentation:
        return Augmentation(self.copies, self.robustness, self.backgrounds)
