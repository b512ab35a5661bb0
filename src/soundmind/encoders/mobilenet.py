"""MobileNetV3-Small (Howard et al. 2019), which embeds faces."""

from soundmind.encoders.encoder import Encoder, Weights
from soundmind.runtime.model_file import Credit

_SMALL = Credit(
    name="timm/mobilenetv3_small_100.lamb_in1k",
    revision="76b303ec28c466e9df37f4745dfb7aef20ab87ae",
    licence="Apache-2.0",
)


def _export(weights: Weights) -> bytes:
    from soundmind.nets.pretrained.mobilenet import FaceEmbedding

    return FaceEmbedding(weights.tensors()).export()


MOBILENET = Encoder(
    "mobilenet", (_SMALL,), _export, version=3, outputs=("face", "face_bands"), rate=None
)
ENCODERS = (MOBILENET,)
