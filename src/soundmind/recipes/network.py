"""What every network's recipe shares.

A recipe inherits from `NetworkRecipe` and from `EegRecipe` or `SoundRecipe`, asks its front end
for the `samples` step, and writes `network`:

    class Small(NetworkRecipe, SoundRecipe):
        name: ClassVar[str] = "small"

        epochs: Epochs = 20  # The types in `learn.networks.training` keep the limits and help.

        def front_end(self, dataset):
            return self.conditioning(steps=versions("samples"))

        def network(self, shape):
            from soundmind.nets.small import SmallNetwork  # See `nets.network.Network`.

            return SmallNetwork(shape)

It may override `trainer` for augmentation, other inputs or the rate of pretrained weights, and
`learner` where the network depends on the training windows. `Trainer.fit` goes on from a network's
present weights, and `NetworkLearner.fit_on` takes the caller's own inner split.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING

from soundmind.data.dataset import Dataset
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.learn.networks.training import Training
from soundmind.recipes.eeg import EegRecipe
from soundmind.recipes.recipe import Recipe

if TYPE_CHECKING:
    from torch import nn

    from soundmind.frontend.windows import Windows
    from soundmind.learn.learner import Learner
    from soundmind.learn.networks.trainer import Trainer
    from soundmind.nets.network import Shape


class NetworkRecipe(Training, Recipe):
    @abstractmethod
    def network(self, shape: "Shape") -> "nn.Module":
        """A new one, from (windows, channels, samples) to logits."""

    def trainer(self, front_end: FrontEnd) -> "Trainer":
        from soundmind.learn.networks.trainer import Trainer

        return Trainer(self)

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.networks.learner import NetworkLearner
        from soundmind.nets.network import Shape

        def build(train: "Windows") -> "nn.Module":
            samples = front_end.window_samples
            return self.network(Shape(front_end.width, samples, train.target.width, front_end.rate))

        return NetworkLearner(build, self.trainer(front_end), seed=seed)


class EegNetworkRecipe(NetworkRecipe, EegRecipe):
    augment: bool = False
    """Silence a tenth of the electrodes in each training window."""
    timed: bool | None = None
    """Whether windows are locked to events, as ERPs are. By default if the band starts at 0."""

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        if self.timed is None:
            keeps_slow_waves = front_end.band_hz is not None and front_end.band_hz[0] == 0
            return self.model_copy(update={"timed": keeps_slow_waves}).learner(front_end, seed)
        return super().learner(front_end, seed)

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return self.conditioning(dataset, steps=versions("samples"))

    def trainer(self, front_end: FrontEnd) -> "Trainer":
        from soundmind.learn.networks.trainer import Trainer
        from soundmind.nets.eeg_augmentation import lose_electrodes

        return Trainer(self, augmentations={"samples": lose_electrodes})
