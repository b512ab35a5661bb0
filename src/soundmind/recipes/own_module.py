"""A recipe around a user's own torch module."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from soundmind.data.dataset import Dataset
from soundmind.errors import InputError, import_extra
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.recipes.network import EegNetworkRecipe, NetworkRecipe
from soundmind.recipes.sound import SoundRecipe
from soundmind.recording import Modality

if TYPE_CHECKING:
    from torch import nn

    from soundmind.nets.network import Shape


class _SoundNetworkRecipe(NetworkRecipe, SoundRecipe):
    def unused(self, dataset: Dataset) -> set[str]:
        return super().unused(dataset) | {"augment"}

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return self.conditioning(steps=versions("samples"))


def recipe_for(
    build: "Callable[[Shape], nn.Module]", modality: Modality = "eeg", *, name: str = "own-module"
) -> NetworkRecipe:
    """Make your own torch module a model that `train` and `compare` take.

    This needs the extra `networks`.

    Parameters
    ----------
    build : callable
        Takes a `Shape`, and makes a new module from (windows, channels, samples) to (windows,
        classes) logits. The windows reach it standardised, unless it is a `Network`, which does its
        own scaling.
    modality : {"eeg", "sound"}
        What the module takes.
    name : str
        What the report and the model file call it.

    Returns
    -------
    Recipe
        Pass it as `model`. It takes the `settings` of any network, such as `epochs`.

    Examples
    --------
    >>> from torch import nn
    >>> def build(shape):
    ...     inputs = shape.channels * shape.samples
    ...     return nn.Sequential(nn.Flatten(), nn.Linear(inputs, shape.classes))
    >>> recipe = soundmind.recipe_for(build, "eeg", name="linear")
    >>> recipe.name, recipe.modality
    ('linear', 'eeg')
    """
    import_extra("torch", "networks")
    from torch import nn

    from soundmind.nets.blocks import Standardise
    from soundmind.nets.network import Network

    if isinstance(build, nn.Module):
        raise InputError(
            "Every fold needs a new network, so pass a function that makes one, for example "
            "lambda shape: MyNetwork(shape.channels, shape.classes)."
        )
    if modality not in ("eeg", "sound"):
        raise InputError(f"The modality cannot be {modality}. Give eeg or sound.")
    title = name

    class OwnModule(NetworkRecipe):
        name: ClassVar[str] = title

        def network(self, shape: "Shape") -> nn.Module:
            module = build(shape)
            return module if isinstance(module, Network) else nn.Sequential(Standardise(), module)

    class OwnEegModule(OwnModule, EegNetworkRecipe): ...

    class OwnSoundModule(OwnModule, _SoundNetworkRecipe): ...

    return OwnEegModule() if modality == "eeg" else OwnSoundModule()
