"""ConvNeXt (Liu et al. 2022), trained on photographs, which sees textures in a spectrogram."""

from soundmind.encoders.encoder import Encoder, Weights
from soundmind.runtime.model_file import Credit

_ATTO = Credit(
    name="timm/convnext_atto.d2_in1k",
    revision="435c0a8d02d5b872e90c8cde36887465982cb399",
    licence="Apache-2.0",
)
_TINY = Credit(
    name="timm/convnext_tiny.in12k_ft_in1k",
    revision="aa096f03029c7f0ec052013f64c819b34f8ad790",
    licence="Apache-2.0",
)


def _export(weights: Weights) -> bytes:
    from soundmind.nets.pretrained.embeddings import ConvNeXtEmbedding

    return ConvNeXtEmbedding(weights.tensors()).export()


def _export_second(weights: Weights) -> bytes:
    from soundmind.nets.pretrained.embeddings import SecondConvNeXtEmbedding

    return SecondConvNeXtEmbedding(weights.tensors()).export()


CONVNEXT = Encoder("convnext", (_ATTO, _TINY), _export, version=4, outputs=("convnext",))
SECOND_CONVNEXT = Encoder(
    "second_convnext", (_TINY, _ATTO), _export_second, version=4, outputs=("second_convnext",)
)
ENCODERS = (CONVNEXT, SECOND_CONVNEXT)
