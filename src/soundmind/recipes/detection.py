"""What changes in a recipe when it is to find events."""

from typing import TYPE_CHECKING, Any

from soundmind.data.dataset import Dataset
from soundmind.encoders.convnext import EVENT_CONVNEXT, EVENT_SECOND_CONVNEXT
from soundmind.encoders.encoder import Encoder
from soundmind.encoders.whisper import EVENT_WHISPER
from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.recipes.auto_sound import AutoSound
from soundmind.recipes.recipe import Recipe

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

_DEFAULTS: dict[str, dict[str, Any]] = {
    "eeg": {"overlap": 0.5},
    # Soundscapes vary the sounds already, and a crop could lose the event of its label.
    "sound": {"window_s": 1.5, "overlap": 1 / 3, "crop_s": None, "interrupted_share": 0}
    | {"decoys": 0, "speeds": (1.0,)},
}
_ENCODERS = {
    "whisper": EVENT_WHISPER,
    "convnext": EVENT_CONVNEXT,
    "second_convnext": EVENT_SECOND_CONVNEXT,
}
_UNUSED = {"copies": 0, "robustness": False, "full_band": False}


class AutoDetector(AutoSound):
    """Its encoders weigh all of a window alike. Three layers of Whisper detect as well as six."""

    @property
    def _published(self) -> dict[str, Encoder]:
        return {name: _ENCODERS.get(name, usual) for name, usual in super()._published.items()}

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return super().front_end(dataset).model_copy(update={"steps": {}})

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import RidgeEnsemble, View

        views = [View((name,), penalties=(0.3,)) for name in self._embeddings]
        return RidgeEnsemble(views, seed=seed)


def for_events(recipe: Recipe) -> Recipe:
    """The recipe with a detector's defaults, in the settings that the user has left alone."""
    if "tags" not in recipe.tasks or recipe.starts_from():
        raise InputError(
            f"{recipe.name} cannot detect events with these settings. Use --model auto, classic "
            "or a network that starts from no earlier model."
        )
    kind = AutoDetector if type(recipe) is AutoSound else type(recipe)
    if idle := sorted(recipe.model_fields_set & _UNUSED.keys()):
        raise InputError(f"The setting {idle[0]} is not for a detector. Leave it out.")
    defaults = _DEFAULTS[recipe.modality] | _UNUSED
    defaults = {name: value for name, value in defaults.items() if name in kind.model_fields}
    return kind(**defaults | {name: getattr(recipe, name) for name in recipe.model_fields_set})
