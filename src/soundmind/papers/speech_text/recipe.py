"""`speech-text`: emotion from speech and its words. See docs/reference/papers/speech-text.md."""

from collections.abc import Callable, Mapping
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from soundmind.data.dataset import Dataset
from soundmind.errors import InputError
from soundmind.frontend.companions.text import MOST_WORDS, TEXT, text_fields
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.frontend.steps.mels import BANDS
from soundmind.learn.networks.training import (
    BatchSize,
    Dropout,
    Epochs,
    InnerFolds,
    LearningRate,
    Members,
    Patience,
    Smoothing,
    Training,
    WeightDecay,
)
from soundmind.recipes.recipe import Listed, WeightsName
from soundmind.recipes.sound import SoundRecipe

if TYPE_CHECKING:
    from soundmind.frontend.windows import Windows
    from soundmind.learn.learner import Learner
    from soundmind.learn.networks.trainer import Trainer
    from soundmind.papers.speech_text.network import SpeechTextNetwork, TextCNN

View = Literal["cepstrum", "spectrum"]

_PAPER_TRAINING = {"epochs": 50, "learning_rate": 1e-5, "weight_decay": 1e-3}
# Each has a twin, `text_...`, for a Text-CNN that is trained by itself.
_TRAINED_APART = ("epochs", "batch_size", "learning_rate", "weight_decay", "dropout")
_SOUND_SETTINGS = (
    *SoundRecipe.model_fields,
    *("label_smoothing", "coefficients", "views", "odconv", "cbam"),
)
_TEXT_SETTINGS = ("vectors", "vector_width", "max_words", "spans", "filters", "characters")


class SpeechText(Training, SoundRecipe):
    """MFCCs through ODConv and CBAM, and the words through Text-CNN (Wei, Sun 2025)."""

    name: ClassVar[str] = "speech-text"
    tasks: ClassVar[tuple[str, ...]] = ("classes",)
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {
            **_PAPER_TRAINING,
            **{f"text_{name}": value for name, value in _PAPER_TRAINING.items()},
            "optimiser": "adam",
            "dropout": 0,
            "text_dropout": 0,
            "schedule": "constant",
            "label_smoothing": 0,
            "balance": False,
            "augment": False,
            "patience": 50,
            "inner_folds": 9,
            "members": 1,
            "fusion": "joint",
            "views": ("cepstrum",),
            "cbam": "added",
            "characters": False,
            "ngrams": False,
            "vector_width": 300,
            "spans": (3, 4, 5),
        }
    }

    halves: Literal["both", "sound", "text"] = "both"
    """both takes whichever the data has. Or sound, or text, alone."""
    fusion: Literal["weighted", "joint"] = "weighted"
    """weighted trains sound and text apart, and weights the text on inner folds. Or joint."""

    epochs: Epochs = 90
    learning_rate: LearningRate = 6e-3
    weight_decay: WeightDecay = 1.0
    label_smoothing: Smoothing = 0.1
    patience: Patience = None
    inner_folds: InnerFolds = 8
    members: Members = 2
    dropout: Dropout = 0.3
    """Before the last layer of a network that takes sound."""
    coefficients: Annotated[int, Field(ge=2, le=BANDS)] = 40
    """MFCCs in a frame."""
    views: Annotated[tuple[View, ...], Listed, Field(min_length=1)] = ("cepstrum", "spectrum")
    """How the members see the MFCCs, in turn: as a cepstrum, or turned back into a spectrum."""
    odconv: bool = True
    """With false, and cbam=none, the sound branch is a plain CNN."""
    cbam: Literal["stacked", "added"] | None = "stacked"
    """How CBAM joins its two spatial maps: stacked or added. none leaves CBAM out."""

    text_epochs: Epochs = 4
    text_batch_size: BatchSize = 64
    text_learning_rate: LearningRate = 2e-3
    text_weight_decay: WeightDecay = 0.05
    text_dropout: Dropout = 0.5
    """Before the last layer of a network that takes text alone."""
    vectors: WeightsName | None = None
    """A word2vec file, text or binary. With none, vectors are trained on each training fold."""
    vocabulary: PositiveInt = 50_000
    """How many of that file's first words go into the model."""
    vector_width: PositiveInt = 100
    """Of the vectors that are trained."""
    max_words: Annotated[int, Field(ge=1, le=MOST_WORDS)] = 40
    """The rest of a longer text is cut off."""
    spans: Annotated[tuple[PositiveInt, ...], Listed, Field(min_length=1)] = (1, 2, 3)
    """How many tokens the filters cover."""
    filters: PositiveInt = 64
    """For each span."""
    characters: bool = True
    """A second Text-CNN reads Chinese character by character."""
    ngrams: bool = True
    """A regression on n-grams, which needs less text, is weighted in beside Text-CNN."""

    def unused(self, dataset: Dataset) -> set[str]:
        unused, (listens, reads) = super().unused(dataset), self._modalities(dataset)
        if not listens:
            unused |= {"fusion", *_SOUND_SETTINGS, *_TRAINED_APART}
        if not reads:
            unused |= {"fusion", *_TEXT_SETTINGS}
        if not reads or (listens and self.fusion == "joint"):
            unused |= {"ngrams", *(f"text_{name}" for name in _TRAINED_APART)}
        if not (reads and self.vectors):
            unused.add("vocabulary")
        elif not self.characters:
            unused.add("vector_width")
        if "weight_decay" in Training.unused(self._text_training(), dataset):
            unused.add("text_weight_decay")
        return unused

    def _modalities(self, dataset: Dataset) -> tuple[bool, bool]:
        """Whether it takes the sound, and whether the text."""
        return (
            self.halves != "text" and dataset.has_signals,
            self.halves != "sound" and dataset.has_text,
        )

    def _text_training(self) -> "SpeechText":
        own = {name: getattr(self, f"text_{name}") for name in _TRAINED_APART}
        return self.model_copy(update=own | {"balance": True, "label_smoothing": 0})

    def front_end(self, dataset: Dataset) -> FrontEnd:
        listens, reads = self._modalities(dataset)
        if not (listens or reads):
            raise InputError(
                f"{dataset.name} has no text. Add a text column or a .txt beside each clip, or "
                "run `soundmind transcribe`."
                if self.halves != "sound"
                else f"halves=sound needs recordings, and {dataset.name} has no path column."
            )
        text = text_fields(dataset, max_words=self.max_words) if reads else {}
        return self.conditioning(steps=versions("mels") if listens else {}, **text)

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.networks.learner import NetworkLearner
        from soundmind.learn.text.fusion import TextFusion
        from soundmind.learn.text.ngrams import NgramRidge
        from soundmind.papers.speech_text.learner import TextLearner

        sound = ("mels",) if front_end.steps else ()
        text = ("words", "units") if self.characters else ("words",)
        if not front_end.side_steps:
            return NetworkLearner(*self._parts(sound, self, seed), seed=seed)
        if sound and self.fusion == "joint":
            parts = self._parts((*sound, *text), self, seed)
            return NetworkLearner(*parts, companion=TEXT, seed=seed)

        # Both branches learn from even classes, and the fusion puts the true shares back.
        even = self.model_copy(update={"balance": True})
        folds = self.inner_fold_count
        texts: dict[str, Learner] = {
            "Text-CNN": TextLearner(*self._parts(text, self._text_training(), seed), seed=seed)
        }
        if self.ngrams:
            texts["n-grams"] = NgramRidge(folds=folds, seed=seed)
        listener = NetworkLearner(*self._parts(sound, even, seed), seed=seed) if sound else None
        return TextFusion(listener, texts, folds=folds, seed=seed, balance=self.balance)

    def _parts(
        self, inputs: tuple[str, ...], training: "SpeechText", seed: int
    ) -> tuple[Callable[["Windows"], "SpeechTextNetwork"], "Trainer"]:
        """A `NetworkLearner`'s `build` and `trainer`, for a network that takes these arrays."""
        from soundmind.learn.networks.trainer import Trainer
        from soundmind.papers.speech_text.network import SoundBranch, SpeechTextNetwork, vary_voice

        views = cycle(self.views)

        def build(train: "Windows") -> SpeechTextNetwork:
            sound = None
            if "mels" in inputs:
                sound = SoundBranch(
                    BANDS,
                    coefficients=self.coefficients,
                    view=next(views),
                    odconv=self.odconv,
                    cbam=self.cbam,
                    masks=self.augment,
                )
            texts = [self._text_cnn(train, name, seed) for name in inputs if name != "mels"]
            return SpeechTextNetwork(
                sound, texts, train.target.width, dropout=training.dropout, augment=self.augment
            )

        return build, Trainer(training, inputs, {"mels": vary_voice})

    def _text_cnn(self, train: "Windows", array: str, seed: int) -> "TextCNN":
        from soundmind.papers.speech_text.learner import read_vectors, train_vectors
        from soundmind.papers.speech_text.network import TextCNN, TokenVectors

        file = self.vectors if array == "words" else None
        known = (
            read_vectors(Path(file).expanduser(), self.vocabulary)
            if file
            else train_vectors(train.one_per_item()[array], self.vector_width, seed=seed)
        )
        # Training would move the user's words that it sees away from those that it does not.
        vectors = TokenVectors(
            known.numbers, known.vectors, frozen=bool(file), augment=self.augment
        )
        return TextCNN(vectors, spans=self.spans, filters=self.filters)


RECIPES = (SpeechText,)
