"""`auto`, the default, for sound. docs/explanation/auto.md gives the reasons for its parts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, model_validator

from soundmind.data.dataset import Dataset
from soundmind.data.splitting.plan import FOLDS
from soundmind.encoders.adapters import OWN_OUTPUT, OwnEncoder
from soundmind.encoders.convnext import CONVNEXT, SECOND_CONVNEXT
from soundmind.encoders.encoder import Encoder, Weights, all_encoders, frozen_encoder
from soundmind.encoders.whisper import DEEP_WHISPER, WHISPER
from soundmind.frontend.companions.text import text_fields
from soundmind.frontend.description import MOST_RATE_HZ, FrontEnd
from soundmind.frontend.steps import versions
from soundmind.recipes.effort import Effort
from soundmind.recipes.recipe import Encoders, WeightsName
from soundmind.recipes.sound import RobustRecipe

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

# By the setting that names their weights.
_ENCODERS = {
    "normal": {"whisper": WHISPER, "convnext": CONVNEXT},
    "high": {"whisper": DEEP_WHISPER, "convnext": CONVNEXT, "second_convnext": SECOND_CONVNEXT},
}
_USUAL_RATE = 16_000
# Whisper's deeper layers tell speakers apart, which calls for more smoothing than textures do.
_DEEP_LAYERS = ("whisper_neurons", "whisper_middle", "whisper_late")
_PENALTY, _DEEP_PENALTY = 0.05, 0.3
# The rates of recorders are multiples of it, and the graphs resample such a rate exactly.
_RATE_STEP = 50


class AutoSound(RobustRecipe):
    """Frozen Whisper and ConvNeXt embeddings, weighted on unseen groups. Downloads 198 MB once."""

    name: ClassVar[str] = "auto"

    effort: Effort = "normal"
    """high: more of Whisper, and a second ConvNeXt. It helps most where groups are few."""
    full_band: bool = True
    """Whether to use what lies above 8 kHz, where inner folds show that it helps."""
    encoder: WeightsName | None = None
    """One more view: an ONNX file from a waveform to an embedding, or a known encoder's name."""
    encoder_rate: Annotated[int, Field(ge=4000, le=MOST_RATE_HZ)] = _USUAL_RATE
    """The sampling rate that this ONNX file takes."""
    whisper: WeightsName = WHISPER.default
    """Also openai/whisper-tiny or openai/whisper-base, or a folder with model.safetensors."""
    convnext: WeightsName = CONVNEXT.default
    """Or a folder with model.safetensors."""
    second_convnext: WeightsName = SECOND_CONVNEXT.default
    """The one that high effort adds, or a folder with model.safetensors."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.encoder_rate != _USUAL_RATE and not self._has_own_encoder:
            raise ValueError("encoder_rate is for encoder=FILE.onnx")
        if len(set(self._embeddings)) < len(self._embeddings):
            raise ValueError(f"this effort has the views of the encoder {self.encoder} already")
        return self

    def unused(self, dataset: Dataset) -> set[str]:
        if not dataset.has_signals:
            return set(type(self).model_fields)
        has_effect = {
            "second_convnext": self.effort == "high",
            "encoder_rate": self._has_own_encoder,
            "full_band": _shared_rate(dataset) > _USUAL_RATE,
        }
        return super().unused(dataset) | {name for name in has_effect if not has_effect[name]}

    def encoders(self) -> Encoders:
        graphs, credits = {}, []
        # First, so that a wrong file is refused before any download.
        if own := self._own_encoder():
            graphs["encoder"] = own.graph()
            credits.append(own.credit())
        for setting, encoder in self._published.items():
            source = encoder.default if setting == "encoder" else getattr(self, setting)
            weights = Weights(source, setting)
            graphs[setting] = frozen_encoder(encoder, weights)
            credits.append(weights.credit())
        return Encoders(graphs, tuple(credits), self._rates)

    def front_end(self, dataset: Dataset) -> FrontEnd:
        text = text_fields(dataset) if dataset.has_text else {}
        if not dataset.has_signals:
            return self.conditioning(**text)
        shared = _shared_rate(dataset)
        is_wide = self.full_band and shared > _USUAL_RATE
        own = self._own_encoder()
        fitted = (
            self.model_copy(update={"window_s": min(self.window_s, own.longest_s)}) if own else self
        )
        return fitted.conditioning(
            rate=shared if is_wide else min(shared, max(self._rates.values())),
            steps=versions("level", "fullband") if is_wide else versions("level"),
            **text,
        )

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import View
        from soundmind.learn.robust import RobustEnsemble

        def linear_and_kernel(step: str) -> list[View]:
            views = [View((step,), (0.03,)), View((step,), (0.02,), gamma=0.5)]
            return views if step in front_end.steps else []

        views = [
            View((name,), (_DEEP_PENALTY if name.startswith(_DEEP_LAYERS) else _PENALTY,))
            for name in self._embeddings
        ]
        sound = RobustEnsemble(
            [*views, View(("whisper_middle", "convnext"), (_PENALTY,))],
            full_band=linear_and_kernel("fullband"),
            level=linear_and_kernel("level"),
            usual_rate=max(self._rates.values()),
            seed=seed,
        )
        if not front_end.side_steps:
            return sound

        from soundmind.learn.text.fusion import TextFusion
        from soundmind.learn.text.ngrams import NgramRidge

        texts = {"n-grams": NgramRidge(folds=FOLDS, seed=seed)}
        return TextFusion(sound if front_end.encoders else None, texts, folds=FOLDS, seed=seed)

    @property
    def _published(self) -> dict[str, Encoder]:
        named = all_encoders().get(self.encoder or "")
        return _ENCODERS[self.effort] | ({"encoder": named} if named and named.rate else {})

    @property
    def _embeddings(self) -> list[str]:
        """The names of the arrays that the encoders give."""
        names = [name for encoder in self._published.values() for name in encoder.outputs]
        return [*names, OWN_OUTPUT] if self._has_own_encoder else names

    @property
    def _has_own_encoder(self) -> bool:
        return bool(self.encoder) and "encoder" not in self._published

    def _own_encoder(self) -> OwnEncoder | None:
        path = Path(self.encoder or "").expanduser()
        return OwnEncoder(path, self.encoder_rate) if self._has_own_encoder else None

    @property
    def _rates(self) -> dict[str, float]:
        rates = {setting: float(each.rate or 0) for setting, each in self._published.items()}
        return rates | ({"encoder": self.encoder_rate} if self._has_own_encoder else {})


def _shared_rate(dataset: Dataset) -> float:
    """The lowest, so that no recording is heard in a band that tells it from the others."""
    lowest = min(MOST_RATE_HZ, *(item.recording.rate for item in dataset.items))
    return max(lowest // _RATE_STEP * _RATE_STEP, _USUAL_RATE)


RECIPES = (AutoSound,)
