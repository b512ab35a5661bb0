"""The first layers of Whisper's audio encoder (Radford et al. 2022), which hear voices best.

It runs on a clip's own length. The original pads every clip to 30 s, which costs ten times as
much on a 3 s clip and fills the pooled states with padding.
"""

from collections.abc import Callable
from functools import partial

from soundmind.encoders.encoder import Encoder, Weights
from soundmind.encoders.listening import above_silence, audible, log_mel, shares
from soundmind.frontend.companions.transcriber import REVISIONS
from soundmind.frontend.companions.whisper import HEAD_WIDTH, encoder_layer, stem
from soundmind.graph_layers import Layer, Value, finish, joined
from soundmind.runtime.model_file import Credit

_PUBLISHED = tuple(
    Credit(name=name, revision=REVISIONS[name], licence="Apache-2.0")
    for name in ("openai/whisper-small", "openai/whisper-base", "openai/whisper-tiny")
)
_ENCODER = "model.encoder."
# By the layers that they pool, counted from 1. Layers past these turn towards words.
_NEURONS = {f"whisper_neurons_{number}": number for number in (4, 5, 6)}
_MOMENTS = {"whisper_early": (1, 2, 3), "whisper_middle": (4, 5, 6), "whisper_late": (7, 8, 9)}


def prefixes(depth: int) -> tuple[str, ...]:
    """How the names of the weights start that so many layers need."""
    parts = ("conv", "embed_positions", *(f"layers.{number}." for number in range(depth)))
    return tuple(_ENCODER + part for part in parts)


def _outputs(depth: int) -> tuple[str, ...]:
    neurons = (name for name, number in _NEURONS.items() if number <= depth)
    return (*neurons, *list(_MOMENTS)[: depth // 3])


def _export(weights: Weights, depth: int, heard: Callable[[Value], Value] = audible) -> bytes:
    """Each hidden unit's mean over time, and each state's mean and deviation."""
    with weights.opened(prefixes(depth)) as tensors:
        encoder = Layer(tensors, _ENCODER)
        bels = log_mel(frame=400, bands=encoder["conv1.weight"].shape[1])
        over_time, states = shares(heard(bels).slice(2, 0, step=2)), stem(encoder, bels)
        positions = states.constant(encoder["embed_positions.weight"])
        states += positions.slice(0, 0, states.op("Shape", end=1))
        neurons, moments = [], []
        for layer in encoder.parts("layers"):
            states, hidden = encoder_layer(layer, states, _attend)
            neurons.append(hidden)
            moments.append(_moments(states, over_time))

    def of_layer(values: list[Value], number: int) -> Value:
        """The last layer of a shallower Whisper stands in for those that it lacks."""
        return values[:number][-1]

    def pooled(name: str) -> Value:
        if name in _NEURONS:
            return over_time @ of_layer(neurons, _NEURONS[name])
        return joined([of_layer(moments, number) for number in _MOMENTS[name]], axis=1)

    return finish({name: pooled(name) for name in _outputs(depth)})


def _attend(queries: Value, keys: Value, values: Value) -> Value:
    """In operators of the ONNX standard, which are all that a model file may hold."""

    def by_head(rows: Value, *order: int) -> Value:
        return rows.reshape(0, -1, HEAD_WIDTH).transpose(*order)

    scores = by_head(queries * HEAD_WIDTH**-0.5, 1, 0, 2) @ by_head(keys, 1, 2, 0)
    return (scores.op("Softmax") @ by_head(values, 1, 0, 2)).transpose(1, 0, 2).reshape(0, -1)


def _moments(states: Value, over_time: Value) -> Value:
    mean = over_time @ states
    offsets = states - mean
    return joined([mean, (over_time @ (offsets * offsets)).op("Sqrt")], axis=1)


WHISPER, DEEP_WHISPER = ENCODERS = tuple(
    Encoder(name, _PUBLISHED, partial(_export, depth=depth), version=5, outputs=_outputs(depth))
    for name, depth in (("whisper", 6), ("deep_whisper", 9))
)
EVENT_WHISPER = Encoder(
    "event_whisper",
    _PUBLISHED,
    partial(_export, depth=3, heard=above_silence),
    version=WHISPER.version,
    outputs=_outputs(3),
)
