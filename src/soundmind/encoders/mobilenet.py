"""MobileNetV3-Small (Howard et al. 2019), which embeds faces."""

import numpy as np

from soundmind.encoders.encoder import Encoder, Weights
from soundmind.graph_builder import GraphBuilder
from soundmind.graph_layers import Layer, Value, convolution, finish, joined
from soundmind.runtime.model_file import Credit

_SMALL = Credit(
    name="timm/mobilenetv3_small_100.lamb_in1k",
    revision="76b303ec28c466e9df37f4745dfb7aef20ab87ae",
    licence="Apache-2.0",
)
_IMAGENET_MEAN, _IMAGENET_DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
_SIDE, _BANDS, _EPSILON = 224, 7, 1e-5
# Each stage's activation, and the stride of its first block.
_STAGES = (("Relu", 2), ("Relu", 2), ("HardSwish", 2), ("HardSwish", 1), ("HardSwish", 2))


def _export(weights: Weights) -> bytes:
    """`pictures`, as (pictures, 224, 224, 3) levels from 0 to 255, to two vectors for each.

    `face` is the last stage's average, as in the paper. `face_bands` keeps the height at which the
    middle stages respond, on the picture and its mirror image; it tells faces apart better. It is
    all convolutions, which 8 bits would not speed up.
    """
    graph = GraphBuilder()
    pictures = Value(graph, graph.input("pictures", _SIDE, _SIDE, 3))
    pixels = ((pictures - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).transpose(0, 3, 1, 2)
    both = joined([pixels, pixels.slice(3, -1, -_SIDE - 1, -1)], axis=0)
    count = pictures.op("Shape", end=1)
    with weights.opened() as tensors:
        network, bands = Layer(tensors), []
        maps = _normed(network, "conv_stem", "bn1", both, stride=2).op("HardSwish")
        for number, (activation, stride) in enumerate(_STAGES):
            for place, block in enumerate(network.part("blocks").parts(str(number))):
                changed = _block(block, maps, activation, 1 if place else stride)
                maps = maps + changed if place else changed
            if number:
                bands.append(maps.reshape(0, 0, _BANDS, -1).reduce("Mean", 3).reshape(0, -1))
        last = _normed(network.part("blocks.5.0"), "conv", "bn1", maps.slice(0, 0, count))
    all_bands = joined(bands, axis=1)
    return finish(
        {
            "face": last.op("HardSwish").reduce("Mean", 2, 3, keep=False),
            "face_bands": (all_bands.slice(0, 0, count) + all_bands.slice(0, count)) / 2,
        }
    )


def _block(block: Layer, maps: Value, activation: str, stride: int) -> Value:
    """An inverted residual, of which the very first does not expand."""
    expands = block.has("conv_pwl")
    norms = iter(("bn1", "bn2", "bn3"))
    if expands:
        maps = _normed(block, "conv_pw", next(norms), maps).op(activation)
    maps = _normed(block, "conv_dw", next(norms), maps, stride).op(activation)
    if block.has("se"):
        gate = maps.op("GlobalAveragePool")
        gate = convolution(gate, block["se.conv_reduce.weight"], block["se.conv_reduce.bias"])
        gate = gate.op("Relu")
        gate = convolution(gate, block["se.conv_expand.weight"], block["se.conv_expand.bias"])
        maps *= gate.op("HardSigmoid", alpha=1 / 6)
    return _normed(block, "conv_pwl" if expands else "conv_pw", next(norms), maps)


def _normed(block: Layer, name: str, norm_name: str, maps: Value, stride: int = 1) -> Value:
    """A convolution with the batch norm after it folded in."""
    norm = block.part(norm_name)
    gain = norm["weight"] / np.sqrt(norm["running_var"] + _EPSILON)
    kernel = block[f"{name}.weight"] * gain[:, None, None, None]
    return convolution(maps, kernel, norm["bias"] - gain * norm["running_mean"], stride=stride)


MOBILENET = Encoder(
    "mobilenet", (_SMALL,), _export, version=4, outputs=("face", "face_bands"), rate=None
)
ENCODERS = (MOBILENET,)
