"""What changes in a recipe when it is to find events. docs/detection.md gives the reasons."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from soundmind.data.dataset import Dataset
from soundmind.encoders.adapters import OWN_OUTPUT
from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.recipes.auto_sound import AutoSound
from soundmind.recipes.recipe import Encoders, Recipe

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

_DEFAULTS: dict[str, dict[str, Any]] = {
    "eeg": {"overlap": 0.5},
    # Soundscapes vary the sounds already, and a crop could lose the event of its label.
    "sound": {"window_s": 1.5, "overlap": 1 / 3, "crop_s": None, "interrupted_share": 0}
    | {"decoys": 0, "speeds": (1.0,)},
}
_WHISPER_VIEW = "whisper_early"
_UNUSED = {"copies": 0, "robustness": False, "full_band": False}


class AutoDetector(AutoSound):
    """Of Whisper only the first three layers, which detect as well as six in half the time."""

    def encoders(self) -> Encoders:
        import onnx

        encoders = super().encoders()
        whisper = onnx.utils.Extractor(onnx.load_from_string(encoders.graphs["whisper"]))
        early = whisper.extract_model(["samples"], [_WHISPER_VIEW]).SerializeToString()
        return replace(encoders, graphs={**encoders.graphs, "whisper": early})

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return super().front_end(dataset).model_copy(update={"steps": {}})

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import RidgeEnsemble, View

        outputs = (name for encoder in self._published.values() for name in encoder.outputs)
        names = [name for name in outputs if name == _WHISPER_VIEW or "whisper" not in name]
        names += [OWN_OUTPUT] * self._has_own_encoder
        return RidgeEnsemble([View((name,), penalties=(0.3,)) for name in names], seed=seed)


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
