"""The networks that Zhu 2025 compares `convnext-feca` with. All start from scratch."""

from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from soundmind.recipes.sound_network import SoundNetworkRecipe

if TYPE_CHECKING:
    from soundmind.nets.sound.blocks import Size
    from soundmind.nets.sound.network import Body


class _Sized(SoundNetworkRecipe):
    width: Annotated[float, Field(gt=0, le=4)] = 1.0
    """The share of the published number of channels. Half is up to four times as quick."""
    depth: Annotated[float, Field(gt=0, le=4)] = 1.0
    """The share of the published number of blocks."""

    def size(self) -> "Size":
        from soundmind.nets.sound.blocks import Size

        return Size(self.width, self.depth)


class Cnn10Recipe(_Sized):
    """The plain convolutional network of the PANNs, from scratch. Best on a GPU."""

    name: ClassVar[str] = "cnn10"

    def body(self, rows: int) -> "Body":
        from soundmind.nets.sound.cnn10 import Cnn10

        return Cnn10(rows, self.size())


class ResNetSeRecipe(_Sized):
    """A ResNet with squeeze-and-excitation and attentive pooling, from scratch. Best on a GPU."""

    name: ClassVar[str] = "resnet-se"

    def body(self, rows: int) -> "Body":
        from soundmind.nets.sound.resnet_se import ResNetSe

        return ResNetSe(rows, self.size())


class EcapaTdnnRecipe(_Sized):
    """A time-delay network with attentive pooling, from scratch. Best on a GPU."""

    name: ClassVar[str] = "ecapa-tdnn"

    def body(self, rows: int) -> "Body":
        from soundmind.nets.sound.ecapa_tdnn import EcapaTdnn

        return EcapaTdnn(rows, self.size())


class ERes2NetRecipe(_Sized):
    """A Res2Net that fuses its scales and stages by attention, from scratch. Best on a GPU."""

    name: ClassVar[str] = "eres2net"

    def body(self, rows: int) -> "Body":
        from soundmind.nets.sound.eres2net import ERes2Net

        return ERes2Net(rows, self.size())


class ERes2NetV2Recipe(_Sized):
    """A leaner ERes2Net that fuses its last two stages, from scratch. Best on a GPU."""

    name: ClassVar[str] = "eres2netv2"

    def body(self, rows: int) -> "Body":
        from soundmind.nets.sound.eres2net import ERes2Net

        return ERes2Net(rows, self.size(), second_version=True)


class CamPlusPlusRecipe(_Sized):
    """CAM++, a dense time-delay network with context masks, from scratch. Best on a GPU."""

    name: ClassVar[str] = "campplus"

    def body(self, rows: int) -> "Body":
        from soundmind.nets.sound.campplus import CamPlusPlus

        return CamPlusPlus(rows, self.size())


RECIPES = (
    Cnn10Recipe,
    ResNetSeRecipe,
    EcapaTdnnRecipe,
    ERes2NetRecipe,
    ERes2NetV2Recipe,
    CamPlusPlusRecipe,
)
