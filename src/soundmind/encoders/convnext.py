"""ConvNeXt (Liu et al. 2022), trained on photographs, which sees textures in a spectrogram.

The embedding is the mean of each hidden unit of its third stage. The units answer to textures.
They are many more than the stage's outputs, which are sums of them, and the fourth stage looks
for objects in photographs. `papers.convnext_feca.convnext` is the trainable form.
"""

from collections.abc import Callable
from functools import partial

from soundmind.encoders.encoder import Encoder, Weights
from soundmind.encoders.listening import above_silence, audible, log_mel, shares
from soundmind.graph_layers import Layer, Value, convolution, finish, joined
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
_EPSILON = 1e-6
_FRAMES_PER_COLUMN = 16


def _export(weights: Weights, output: str, blocks: int, heard: Callable[[Value], Value]) -> bytes:
    """The last `blocks` of the third stage are pooled."""
    bels = log_mel(frame=1024, bands=192)
    # The 8 bels of range become -2 to 2, like standardised pixels. Low notes lie lowest.
    picture = ((bels - bels.reduce("Max") + 4) / 2).transpose(1, 0).slice(0, -1, -193, -1)
    with weights.opened() as tensors:
        neurons = _third_stage_neurons(Layer(tensors), picture.reshape(1, 1, 192, -1))
    column = [_FRAMES_PER_COLUMN]
    over_time = shares(heard(bels).op("AveragePool", kernel_shape=column, strides=column))
    means = [(over_time @ each).reduce("Mean", 1, 2, keep=False) for each in neurons[-blocks:]]
    return finish({output: joined(means, axis=1)})


def _third_stage_neurons(network: Layer, picture: Value) -> list[Value]:
    """From a grey picture, each block's as (1, height / 16, width / 16, units)."""
    grey = network["stem.0.weight"].sum(axis=1, keepdims=True)
    maps = convolution(picture, grey, network["stem.0.bias"], stride=4).transpose(0, 2, 3, 1)
    maps = network.part("stem.1").layer_norm(maps, _EPSILON)
    for number in range(3):
        stage, neurons = network.part(f"stages.{number}"), []
        if number:
            maps = stage.part("downsample.0").layer_norm(maps, _EPSILON)
            maps = _convolved(stage.part("downsample.1"), maps, stride=2)
        for block in stage.parts("blocks"):
            mixed = _convolved(block.part("conv_dw"), maps, stride=1)
            mixed = block.part("norm").layer_norm(mixed, _EPSILON)
            neurons.append(block.part("mlp.fc1").linear(mixed).op("Gelu"))
            maps += block.part("mlp.fc2").linear(neurons[-1]) * block["gamma"]
    return neurons


def _convolved(layer: Layer, maps: Value, stride: int) -> Value:
    """The maps have their channels last, where the products and the norms want them."""
    planes = maps.transpose(0, 3, 1, 2)
    kernel, bias = layer["weight"], layer["bias"]
    return convolution(planes, kernel, bias, stride=stride).transpose(0, 2, 3, 1)


# The second is for a wider network, of which fewer blocks give as many columns.
CONVNEXT, SECOND_CONVNEXT, EVENT_CONVNEXT, EVENT_SECOND_CONVNEXT = (
    Encoder(
        kind + name,
        weights,
        partial(_export, output=name, blocks=blocks, heard=heard),
        version=5,
        outputs=(name,),
    )
    for kind, heard in (("", audible), ("event_", above_silence))
    for name, weights, blocks in (
        ("convnext", (_ATTO, _TINY), 6),
        ("second_convnext", (_TINY, _ATTO), 3),
    )
)
ENCODERS = (CONVNEXT, SECOND_CONVNEXT)
