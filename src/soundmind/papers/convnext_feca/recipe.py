"""`convnext-feca` (Zhu 2025), and `convnext` without its attention.

See docs/reference/papers/convnext-feca.md.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from soundmind.data.dataset import Dataset
from soundmind.encoders.encoder import Weights
from soundmind.errors import WeightsError
from soundmind.learn.networks.training import Epochs
from soundmind.recipes.recipe import Encoders, Listed, WeightsName
from soundmind.recipes.sound_network import (
    PAPER_TRAINING,
    Bands,
    Crop,
    Frame,
    FrameStep,
    Rate,
    SoundNetworkRecipe,
)

if TYPE_CHECKING:
    from torch import Tensor, nn

    from soundmind.nets.sound.network import Body
    from soundmind.papers.convnext_feca.convnext import ConvNeXt

_PAPER = {**PAPER_TRAINING, "blocks": "residual"}


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("a size must be odd")
    return size


class ConvNeXtRecipe(SoundNetworkRecipe):
    """An ImageNet ConvNeXt, fine-tuned on spectrograms. Downloads 15 MB once."""

    name: ClassVar[str] = "convnext"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": _PAPER}

    epochs: Epochs = 20
    resample_hz: Rate = 32_000
    frame: Frame = 2048
    frame_step: FrameStep = 512
    crop_s: Crop = 3.6
    bands: Bands = 128
    blocks: Literal["convnext", "residual"] = "convnext"
    """convnext; or residual, the paper's two convolutions, which have no pretrained weights."""
    weights: WeightsName | None = "timm/convnext_atto.d2_in1k"
    """For convnext blocks. Or a folder with model.safetensors, or none to start from scratch."""
    frozen_stages: Annotated[int, Field(ge=0, le=3)] = 1
    """The first of a pretrained ConvNeXt's four stages that stay as they are, which is quicker."""
    channels: Annotated[int, Field(ge=2, le=256)] = 32
    """In the first stage of residual blocks. Each later stage has twice as many."""

    def attention(self, channels: int, shrink: int) -> "nn.Module":
        from torch import nn

        return nn.Identity()

    @property
    def is_pretrained(self) -> bool:
        return super().is_pretrained or (self.blocks == "convnext" and bool(self.weights))

    def unused(self, dataset: Dataset) -> set[str]:
        unused = super().unused(dataset)
        if self.blocks == "residual":
            return unused | {"weights", "frozen_stages"}
        if not self.weights:
            unused.add("frozen_stages")
        elif self.start_from:
            unused.add("weights")
        return unused | {"channels"}

    def encoders(self) -> Encoders:
        if self.earlier or self.blocks == "residual" or not self.weights:
            return super().encoders()
        return Encoders(credits=(Weights(self.weights, "weights").credit(),))

    def body(self, rows: int) -> "Body":
        from soundmind.papers.convnext_feca.network import ConvNeXtBody, ResidualBody

        if self.blocks == "residual":
            return ResidualBody(self.channels, self.attention)
        return ConvNeXtBody(
            self._convnext(),
            self.attention,
            pretrained=bool(self.weights),
            frozen_stages=self.frozen_stages,
        )

    def _convnext(self) -> "ConvNeXt":
        from soundmind.papers.convnext_feca.convnext import ConvNeXt

        if self.earlier and (stored := self.earlier.tensors("network.")):
            return ConvNeXt.sized_for(stored)
        if self.earlier or not self.weights:
            return ConvNeXt()
        tensors = Weights(self.weights, "weights").tensors()
        try:
            return ConvNeXt.from_published(tensors)
        except (KeyError, RuntimeError) as error:
            raise WeightsError(
                f"{self.weights} does not hold a ConvNeXt's weights as timm names them. "
                "`soundmind models` shows the default."
            ) from error


class ConvNeXtFeca(ConvNeXtRecipe):
    """A fine-tuned ConvNeXt with frequency-enhanced attention. Downloads 15 MB once."""

    name: ClassVar[str] = "convnext-feca"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": _PAPER | {"features": ("spectrogram", "mfcc")}
    }
    extends: ClassVar[tuple[str, ...]] = ("convnext",)

    scales: Annotated[
        tuple[Annotated[int, Field(ge=1, le=15), AfterValidator(_odd)], ...],
        Listed,
        Field(min_length=1),
    ] = (3, 5, 7)
    """The odd sizes of FECA's convolutions on the magnitude."""
    phase: bool = True
    """Whether FECA rebuilds the map with its phase, or from the magnitude alone."""

    def attention(self, channels: int, shrink: int) -> "nn.Module":
        from soundmind.papers.convnext_feca.network import Feca

        return Feca(channels, scales=self.scales, phase=self.phase, shrink=shrink)

    def inherited(self, body: "Body") -> dict[str, "Tensor"]:
        """After a plain ConvNeXt, FECA starts as the identity and learns at the full rate."""
        from soundmind.papers.convnext_feca.network import Feca

        weights = super().inherited(body)
        if self.earlier and self.earlier.file.manifest.model == self.name:
            return weights
        new = tuple(f"{name}." for name, part in body.named_modules() if isinstance(part, Feca))
        return {name: tensor for name, tensor in weights.items() if not name.startswith(new)}


RECIPES = (ConvNeXtFeca, ConvNeXtRecipe)
