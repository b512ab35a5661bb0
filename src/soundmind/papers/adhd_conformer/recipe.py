"""`adhd-conformer` (Bai, Hou, Wu 2025).

docs/reference/papers/adhd-conformer.md says what the paper leaves open.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from soundmind.data.dataset import Dataset
from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.learn.networks.training import (
    BatchSize,
    Dropout,
    Epochs,
    LearningRate,
    Members,
    Smoothing,
)
from soundmind.recipes.network import EegNetworkRecipe

if TYPE_CHECKING:
    from torch import nn

    from soundmind.nets.network import Shape

_PAPER_RATE, _PAPER_SAMPLES = 256, 385


class AdhdConformer(EegNetworkRecipe):
    """A convolutional and a transformer branch side by side, for any montage and classes."""

    name: ClassVar[str] = "adhd-conformer"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {
            "band_hz": (4, 30),
            "resample_hz": _PAPER_RATE,
            "window_s": _PAPER_SAMPLES / _PAPER_RATE,
            "members": 1,
            "label_smoothing": 0,
            "whiten": False,
            "repair": False,
        }
    }

    epochs: Epochs = 8
    batch_size: BatchSize = 64
    learning_rate: LearningRate = 3e-3
    label_smoothing: Smoothing = 0.2
    members: Members = 5
    resample_hz: Annotated[float, Field(ge=32, le=2048)] | None = None
    """The rate that the network sees, and so the length of a patch. By default 128 or more."""
    width: PositiveInt = 96
    """Features in each branch."""
    layers: PositiveInt = 1
    """Transformer layers."""
    dropout: Dropout = 0.0
    """The share of each layer's outputs that training drops."""
    branches: Literal["both", "local", "global"] = "both"
    """both, local (the convolutions alone) or global (the transformer alone)."""
    whiten: bool = True
    """Even out the power over frequencies and channels. Otherwise only z-score, as in the paper."""

    def unused(self, dataset: Dataset) -> set[str]:
        unused = super().unused(dataset)
        if self.branches == "local":
            unused.add("layers")
        if not self.whiten:
            unused.add("timed")
        return unused

    def front_end(self, dataset: Dataset) -> FrontEnd:
        rate = {"rate": self.resample_hz} if self.resample_hz else {}
        high_hz = (self.band_hz or self.usual_band_hz)[1]
        if self.resample_hz and self.resample_hz <= 2 * high_hz:
            raise InputError(
                f"resample_hz={self.resample_hz:g} cannot hold a band up to {high_hz:g} Hz. "
                f"Raise it above {2 * high_hz:g}, or lower band_hz."
            )
        return self.conditioning(dataset, steps=versions("samples"), **rate)

    def network(self, shape: "Shape") -> "nn.Module":
        from soundmind.papers.adhd_conformer.network import Conformer

        return Conformer(
            shape,
            width=self.width,
            layers=self.layers,
            dropout=self.dropout,
            branches=self.branches,
            whiten=self.whiten,
            timed=bool(self.timed),
        )


RECIPES = (AdhdConformer,)
