"""`auto`, the default, for sound. docs/recipes.md gives the reasons for its parts."""

from typing import TYPE_CHECKING, ClassVar

from soundmind.data.dataset import Dataset
from soundmind.data.splitting.splits import FOLDS
from soundmind.frontend.description import FrontEnd
from soundmind.recipes.effort import Effort
from soundmind.recipes.pretrained import Weights, frozen_encoder
from soundmind.recipes.recipe import Encoders, WeightsName
from soundmind.recipes.sound import SoundRecipe
from soundmind.recipes.text import text_fields

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

# The class of `nets.pretrained.embeddings` that each setting's weights go into.
_EMBEDDINGS = {
    "normal": {"whisper": "WhisperEmbedding", "convnext": "ConvNeXtEmbedding"},
    "high": {
        "whisper": "DeepWhisperEmbedding",
        "convnext": "ConvNeXtEmbedding",
        "second_convnext": "SecondConvNeXtEmbedding",
    },
}
_NORMAL_VIEWS = ("whisper_early", "whisper_middle", "convnext")
_NEURON_VIEWS = ("whisper_neurons_4", "whisper_neurons_5", "whisper_neurons_6")
_VIEWS = {
    "normal": _NORMAL_VIEWS,
    "high": (*_NORMAL_VIEWS, "whisper_late", *_NEURON_VIEWS, "second_convnext"),
}


class AutoSound(SoundRecipe):
    """Frozen Whisper and ConvNeXt embeddings, weighted on unseen groups. Downloads 198 MB once."""

    name: ClassVar[str] = "auto"

    effort: Effort = "normal"
    """high: more of Whisper, and a second ConvNeXt. It helps most where groups are few."""
    whisper: WeightsName = "openai/whisper-small"
    """Also openai/whisper-tiny or openai/whisper-base, or a folder with model.safetensors."""
    convnext: WeightsName = "timm/convnext_atto.d2_in1k"
    """Or a folder with model.safetensors."""
    second_convnext: WeightsName = "timm/convnext_tiny.in12k_ft_in1k"
    """The one that high effort adds, or a folder with model.safetensors."""

    def uses_text(self, dataset: Dataset) -> bool:
        return dataset.has_text

    def encoders(self) -> Encoders:
        graphs, credits = {}, []
        for setting, embedding in _EMBEDDINGS[self.effort].items():
            weights = Weights(getattr(self, setting), setting)
            graphs[setting] = frozen_encoder(embedding, weights)
            credits.append(weights.credit())
        return Encoders(graphs, tuple(credits))

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return self.conditioning(**text_fields(dataset) if dataset.has_text else {})

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import RidgeEnsemble, View

        views = [View((name,), penalties=(0.1,)) for name in _VIEWS[self.effort]]
        sound = RidgeEnsemble(views, seed=seed)
        if not front_end.side_steps:
            return sound

        from soundmind.learn.text.fusion import TextFusion
        from soundmind.learn.text.ngrams import NgramRidge

        texts = {"n-grams": NgramRidge(folds=FOLDS, seed=seed)}
        return TextFusion(sound if front_end.encoders else None, texts, folds=FOLDS, seed=seed)


RECIPES = (AutoSound,)
