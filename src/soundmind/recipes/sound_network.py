"""The settings that every sound network takes. A recipe of one writes only `body`."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from soundmind.data.dataset import Dataset
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.learn.networks.training import BatchSize, Dropout, InnerFolds, Patience, Smoothing
from soundmind.recipes.network import NetworkRecipe
from soundmind.recipes.recipe import Encoders, Listed, WeightsName
from soundmind.recipes.sound import SoundRecipe
from soundmind.recipes.transfer import EarlierModel
from soundmind.runtime.model_file import Manifest

if TYPE_CHECKING:
    from torch import Tensor, nn

    from soundmind.learn.networks.trainer import Trainer
    from soundmind.nets.network import Shape
    from soundmind.nets.sound.network import Body

Share = Annotated[float, Field(ge=0, le=1)]
# Named, so that a recipe can change a default and keep the limits and the help.
Rate = Annotated[int, Field(ge=8000, le=96_000, description="The rate that the network hears.")]
Frame = Annotated[
    int, Field(ge=64, le=8192, multiple_of=32, description="Samples in a spectrogram's frame.")
]
FrameStep = Annotated[int, Field(ge=16, le=8192, description="Samples from a frame to the next.")]
Crop = Annotated[
    Annotated[float, Field(ge=0.1)] | None,
    Field(description="Augmentation: train on crops this long. With none, on whole windows."),
]
Bands = Annotated[int, Field(ge=8, le=512, description="Mel bands.")]

PAPER_TRAINING: Mapping[str, Any] = {
    "features": ("spectrogram",),
    "frame": 512,
    "frame_step": 160,
    "resample_hz": 16_000,
    "window_s": 4,
    "epochs": 60,
    "batch_size": 32,
    "learning_rate": 1e-3,
    "optimiser": "adam",
    "weight_decay": 1e-5,
    "schedule": "constant",
    "label_smoothing": 0,
    "crop_s": None,
    "interrupted_share": 0,
    "noisy_share": 1,
    "dropout": 0,
    "decoys": 0,
}
"""How Zhu 2025 trains every network of its first table. It does not say how much weight decay."""
_AUGMENTATIONS = ("crop_s", "interrupted_share", "speeds", "snr_db", "noisy_share", "decoys")


class SoundNetworkRecipe(NetworkRecipe, SoundRecipe):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": PAPER_TRAINING}
    extends: ClassVar[tuple[str, ...]] = ()
    """Other recipes whose models it can start from."""

    batch_size: BatchSize = 16
    label_smoothing: Smoothing = 0.1
    patience: Patience = None
    inner_folds: InnerFolds = 8
    features: Annotated[
        tuple[Literal["spectrogram", "mel", "mfcc"], ...], Listed, Field(min_length=1)
    ] = ("mel",)
    """spectrogram, mel or mfcc; or several, as in spectrogram,mfcc, joined along frequency."""
    resample_hz: Rate = 16_000
    frame: Frame = 512
    frame_step: FrameStep = 160
    bands: Bands = 80
    coefficients: Annotated[int, Field(ge=2)] = 40
    """MFCCs, at most as many as bands."""
    start_from: WeightsName | None = None
    """An earlier model.smind of this recipe, trained on other recordings, to fine-tune."""
    pretrained_rate: Share = 0.2
    """The share of the learning rate that pretrained weights get."""
    crop_s: Crop = 2.56
    interrupted_share: Share = 0.25
    """Augmentation: the share of sounds that start late or stop early in their window."""
    speeds: Annotated[
        tuple[Annotated[float, Field(ge=0.5, le=2)], ...], Listed, Field(min_length=1)
    ] = (0.9, 1.0, 1.1)
    """Augmentation: the speeds to play a sound at."""
    gain_db: Annotated[float, Field(ge=0, le=60)] = 15
    """Augmentation: the most gain, up or down."""
    snr_db: Annotated[tuple[PositiveFloat, PositiveFloat], Listed] = (10, 50)
    """Augmentation: how far added noise lies below the sound, as LEAST,MOST."""
    noisy_share: Share = 0.5
    """Augmentation: the share of windows that get noise."""
    decoys: Share = 0.06
    """Augmentation: windows of mere noise for each real one, on which it learns to be unsure."""
    dropout: Dropout = 0.2
    """The share of the embedding that training drops."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if "mfcc" in self.features and self.coefficients > self.bands:
            raise ValueError(f"{self.bands} bands give fewer than {self.coefficients} coefficients")
        if self.frame > min(self.window_s, self.crop_s or self.window_s) * self.resample_hz:
            raise ValueError(f"a frame of {self.frame} samples is longer than window_s or crop_s")
        if self.snr_db[0] > self.snr_db[1]:
            raise ValueError("snr_db takes the lower number first")
        return self

    @abstractmethod
    def body(self, rows: int) -> "Body":
        """A new one, for pictures of so many rows."""

    @cached_property
    def earlier(self) -> EarlierModel | None:
        return (
            EarlierModel.read(self.start_from, self.name, *self.extends)
            if self.start_from
            else None
        )

    @property
    def is_pretrained(self) -> bool:
        return bool(self.start_from)

    def inherited(self, body: "Body") -> dict[str, "Tensor"]:
        """The body's weights that the earlier model must supply."""
        return body.state_dict(keep_vars=True)

    def unused(self, dataset: Dataset) -> set[str]:
        # The picture is standardised, which cancels any gain.
        unused = super().unused(dataset) | {"gain_db"}
        if "mfcc" not in self.features:
            unused |= {"coefficients"} if "mel" in self.features else {"coefficients", "bands"}
        if not self.is_pretrained:
            unused.add("pretrained_rate")
        if not self.augment:
            unused.update(_AUGMENTATIONS)
        if not self.noisy_share:
            unused.add("snr_db")
        elif self.augment:
            unused.discard("background")
        if dataset.target.task != "classes":
            unused.add("decoys")
        return unused

    def starts_from(self) -> Manifest | None:
        return self.earlier.file.manifest if self.earlier else None

    def encoders(self) -> Encoders:
        return Encoders(credits=self.earlier.credits() if self.earlier else ())

    def front_end(self, dataset: Dataset) -> FrontEnd:
        return self.conditioning(rate=self.resample_hz, steps=versions("samples"))

    def network(self, shape: "Shape") -> "nn.Module":
        from soundmind.nets.sound.network import SoundNetwork
        from soundmind.nets.sound.picture import SoundPicture

        picture = SoundPicture(
            self.features,
            self.resample_hz,
            frame=self.frame,
            hop=self.frame_step,
            bands=self.bands,
            coefficients=self.coefficients,
        )
        body = self.body(picture.rows)
        if self.earlier:
            inherited = self.inherited(body)
            self.earlier.load_into(inherited, self.model_dump(mode="json"))
            body.pretrained = [own for name, own in body.named_parameters() if name in inherited]
        decoys = self.decoys if self.augment else 0
        return SoundNetwork(picture, body, shape.classes, dropout=self.dropout, decoys=decoys)

    def trainer(self, front_end: FrontEnd) -> "Trainer":
        import torch

        from soundmind.learn.networks.trainer import Trainer
        from soundmind.nets.sound.augmentation import VarySound

        length = round(min(self.crop_s, self.window_s) * front_end.rate) if self.crop_s else None
        noises = None
        if backgrounds := self.backgrounds:
            noises = torch.from_numpy(backgrounds.bank(front_end.window_samples, front_end.rate))
        vary = VarySound(
            length,
            self.interrupted_share,
            self.speeds,
            self.gain_db,
            self.snr_db,
            self.noisy_share,
            noises,
        )
        return Trainer(self, augmentations={"samples": vary}, pretrained_rate=self.pretrained_rate)
