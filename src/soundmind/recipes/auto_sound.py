"""`auto`, the default, for sound. docs/recipes.md gives the reasons for its parts."""

from typing import TYPE_CHECKING, ClassVar

from soundmind.data.dataset import Dataset
from soundmind.data.splitting.splits import FOLDS
from soundmind.encoders.convnext import CONVNEXT, SECOND_CONVNEXT
from soundmind.encoders.encoder import Weights, frozen_encoder
from soundmind.encoders.whisper import DEEP_WHISPER, WHISPER
from soundmind.frontend.description import FrontEnd
from soundmind.recipes.effort import Effort
from soundmind.recipes.recipe import Encoders, WeightsName
from soundmind.recipes.sound import SoundRecipe
from soundmind.recipes.text import text_fields

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

# By the setting that names their weights.
_ENCODERS = {
    "normal": {"whisper": WHISPER, "convnext": CONVNEXT},
    "high": {"whisper": DEEP_WHISPER, "convnext": CONVNEXT, "second_convnext": SECOND_CONVNEXT},
}


class AutoSound(SoundRecipe):
    """Frozen Whisper and ConvNeXt embeddings, weighted on unseen groups. Downloads 198 MB once."""

    name: ClassVar[str] = "auto"

    effort: Effort = "normal"
    """high: more of Whisper, and a second ConvNeXt. It helps most where groups are few."""
    whisper: WeightsName = WHISPER.default
    """Also openai/whisper-tiny or openai/whisper-base, or a folder with model.safetensors."""
    convnext: WeightsName = CONVNEXT.default
    """Or a folder with model.safetensors."""
    second_convnext: WeightsName = SECOND_CONVNEXT.default
    """The one that high effort adds, or a folder with model.safetensors."""

    def uses_text(self, dataset: Dataset) -> bool:
        return dataset.has_text

    def encoders(self) -> Encoders:
        graphs, credits = {}, []
        for setting, encoder in _ENCODERS[self.effort].items():
            weights = Weights(getattr(self, setting), setting)
            graphs[setting] = frozen_encoder(encoder, weights)
            credits.append(weights.credit())
        return Encoders(graphs, tuple(credits))

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return self.conditioning(**text_fields(dataset) if dataset.has_text else {})

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import RidgeEnsemble, View

        encoders = _ENCODERS[self.effort].values()
        views = [View((name,), penalties=(0.1,)) for each in encoders for name in each.outputs]
        sound = RidgeEnsemble(views, seed=seed)
        if not front_end.side_steps:
            return sound

        from soundmind.learn.text.fusion import TextFusion
        from soundmind.learn.text.ngrams import NgramRidge

        texts = {"n-grams": NgramRidge(folds=FOLDS, seed=seed)}
        return TextFusion(sound if front_end.encoders else None, texts, folds=FOLDS, seed=seed)


RECIPES = (AutoSound,)
