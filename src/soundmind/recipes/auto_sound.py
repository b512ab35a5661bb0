"""`auto`, the default, for sound. docs/recipes.md gives the reasons for its parts."""

from typing import TYPE_CHECKING, ClassVar

from soundmind.data.dataset import Dataset
from soundmind.data.splits import FOLDS
from soundmind.frontend.description import FrontEnd
from soundmind.recipes.pretrained import Weights, frozen_encoder
from soundmind.recipes.recipe import Encoders, WeightsName
from soundmind.recipes.sound import SoundRecipe
from soundmind.recipes.text import text_fields

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner


class AutoSound(SoundRecipe):
    """Frozen Whisper and ConvNeXt embeddings, weighted on unseen groups. Downloads 305 MB once."""

    name: ClassVar[str] = "auto"

    whisper: WeightsName = "openai/whisper-base"
    """Also openai/whisper-tiny or openai/whisper-small, or a folder with model.safetensors."""
    convnext: WeightsName = "timm/convnext_atto.d2_in1k"
    """Or a folder with model.safetensors."""

    def uses_text(self, dataset: Dataset) -> bool:
        return dataset.has_text

    def encoders(self) -> Encoders:
        whisper, convnext = Weights(self.whisper, "whisper"), Weights(self.convnext, "convnext")
        graphs = {
            "whisper": frozen_encoder("WhisperEmbedding", whisper),
            "convnext": frozen_encoder("ConvNeXtEmbedding", convnext),
        }
        return Encoders(graphs, (whisper.credit(), convnext.credit()))

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return self.conditioning(**text_fields(dataset) if dataset.has_text else {})

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import RidgeEnsemble, View

        arrays = ("whisper_early", "whisper_late", "convnext")
        sound = RidgeEnsemble([View((name,), penalties=(0.1,)) for name in arrays], seed=seed)
        if not front_end.side_steps:
            return sound

        from soundmind.learn.ngrams import NgramRidge
        from soundmind.learn.text_fusion import TextFusion

        texts = {"n-grams": NgramRidge(folds=FOLDS, seed=seed)}
        return TextFusion(sound if front_end.encoders else None, texts, folds=FOLDS, seed=seed)


RECIPES = (AutoSound,)
