"""`eeg-face`: who is this? See docs/reference/papers/eeg-face.md."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from soundmind.data.dataset import Dataset
from soundmind.encoders.encoder import Weights, frozen_encoder
from soundmind.encoders.mobilenet import MOBILENET
from soundmind.frontend import companions
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import step, versions
from soundmind.learn.networks.training import (
    BatchSize,
    Dropout,
    Epochs,
    LearningRate,
    Patience,
    Smoothing,
    Training,
)
from soundmind.recipes.eeg import EegRecipe
from soundmind.recipes.recipe import Encoders, Listed, WeightsName

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

Widths = Annotated[tuple[PositiveInt, ...], Listed, Field(min_length=1)]


class EegFaceRecipe(Training, EegRecipe):
    """Who is this? A CNN-LSTM on the scalp mesh, joined with a frozen MobileNet on the face."""

    name: ClassVar[str] = "eeg-face"
    tasks: ClassVar[tuple[str, ...]] = ("classes",)
    usual_window_s: ClassVar[float] = 10.0
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {
            "band_hz": (4, 45),
            "reference": "average",
            "overlap": 0,
            "repair": False,
            "interpolate": True,
            "filters": (128, 64, 32),
            "dense": 1024,
            "units": (512, 256),
            "matching": 0,
            "epochs": 30,
            "learning_rate": 1e-3,
            "label_smoothing": 0,
            "batch_size": 32,
            "augment": False,
        }
    }

    overlap: Annotated[float, Field(ge=0, le=0.9)] = 0.5
    """The share of a window that the next one repeats."""
    epochs: Epochs = 20
    batch_size: BatchSize = 16
    learning_rate: LearningRate = 2e-3
    label_smoothing: Smoothing = 0.1
    # The face settles the validation loss long before the EEG branch has learnt anything.
    patience: Patience = None
    interpolate: bool = False
    """Fill the mesh's empty cells from the electrodes around them."""
    filters: Widths = (16, 16, 8)
    """Of each 3x3 convolution."""
    dense: PositiveInt = 128
    """The width of the layer between the convolutions and the recurrence."""
    cell: Literal["lstm", "gru"] = "lstm"
    """lstm or gru, with ReLU in place of tanh."""
    units: Widths = (64, 32)
    """Of each recurrent layer."""
    head: Widths = (256, 64)
    """The dense layers that join EEG and face."""
    dropout: Dropout = 0.2
    """After each of those."""
    matching: NonNegativeFloat = 100.0
    """The weight of the gallery's template scores, added to the logits. 0 for the network alone."""
    find_faces: bool = True
    """Find and crop the face. Without it, every picture is taken to be one."""
    mobilenet: WeightsName = MOBILENET.default
    """Or a folder with model.safetensors."""

    def unused(self, dataset: Dataset) -> set[str]:
        has_faces = any(item.face for item in dataset.items)
        return super().unused(dataset) | (set() if has_faces else {"find_faces", "mobilenet"})

    def encoders(self) -> Encoders:
        weights = Weights(self.mobilenet, "mobilenet")
        graph = frozen_encoder(MOBILENET, weights)
        return Encoders({"mobilenet": graph}, (weights.credit(),))

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return self.conditioning(
            dataset,
            steps=versions("samples", *(["signature"] if self.matching else [])),
            side_steps=companions.versions("face"),
            step_settings={"find_faces": self.find_faces},
        )

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.networks.trainer import Trainer
        from soundmind.nets.eeg_augmentation import vary_phase
        from soundmind.papers.eeg_face.learner import EegFaceLearner
        from soundmind.papers.eeg_face.network import Sizes
        from soundmind.signal.mesh import mesh_weights

        matched = {"signature": step("signature").views(front_end), "face_bands": None}
        matched = matched if self.matching else {}
        return EegFaceLearner(
            front_end,
            mesh_weights(front_end.channels, interpolate=self.interpolate),
            Sizes(**{size.name: getattr(self, size.name) for size in fields(Sizes)}),
            Trainer(self, ("samples", "face", *matched), {"samples": vary_phase}),
            matched=matched,
            matching=self.matching,
            seed=seed,
        )


RECIPES = (EegFaceRecipe,)
