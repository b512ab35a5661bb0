"""Whisper (Radford et al. 2022), as 8-bit ONNX graphs that are written from its weights.

Importing torch and transformers would take longer than transcribing a clip. One graph hears a
clip, and another says one token. `auto`'s embedding of sound is made of the same encoder layers.
"""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

import numpy as np

from soundmind.features.mel import log_mel, spectrogram
from soundmind.graph_builder import GraphBuilder
from soundmind.graph_layers import Layer, Tensors, Value, cached_graph, finish, joined
from soundmind.graphs import Graph
from soundmind.machine import core_count
from soundmind.recording import Array
from soundmind.storage import stamps

HEAD_WIDTH = 64
_RATE, _FRAME, _HOP, _FRAMES = 16_000, 400, 160, 3000
_EPSILON = 1e-5
_ENGLISH_ONLY_TOKENS = 51_864
_LANGUAGE = re.compile(r"<\|[a-z]{2,3}\|>")
# Part of the cached graphs' names. Raise it when the numerics change.
_VERSION = 1

Attend: TypeAlias = Callable[[Value, Value, Value], Value]
"""From queries, keys and values to what the queries find. All are (time, width)."""


class Whisper:
    """The weights in a folder that transformers has saved. `numbers` are the tokenizer's.

    Tuned checkpoints often lack generation settings, so tokens are found by their names.
    """

    def __init__(self, folder: Path, numbers: Mapping[str, int]) -> None:
        file, self._numbers = folder / "generation_config.json", numbers
        self._settings = json.loads(file.read_bytes()) if file.exists() else {}
        # Some repositories hold a second copy of the weights, in another precision.
        files = [*folder.glob("model.safetensors")] or sorted(folder.glob("*.safetensors"))
        self._tensors = Tensors(files)
        network = Layer(self._tensors, "model." if Layer(self._tensors).has("model.") else "")
        self._decoder = network.part("decoder").prefix
        tokens, width = self._tensors.shape(f"{self._decoder}embed_tokens.weight")
        self._bands = self._tensors.shape(f"{network.prefix}encoder.conv1.weight")[1]
        self._heads = width // HEAD_WIDTH
        self.languages = {
            token.strip("<|>"): number
            for token, number in sorted(numbers.items(), key=itemgetter(1))
            if _LANGUAGE.fullmatch(token) and tokens != _ENGLISH_ONLY_TOKENS
        }
        """Empty if it knows only English."""
        self._start, self._end, self._no_times = (
            numbers[f"<|{name}|>"] for name in ("startoftranscript", "endoftext", "notimestamps")
        )
        # Reading all the weights for a digest would take as long as writing the graphs anew.
        digest = hashlib.sha256(
            repr([*map(Path.resolve, files), stamps(files)]).encode()
        ).hexdigest()
        self._hear, self._say = (
            Graph(
                cached_graph(name, _VERSION, digest, partial(build, network, self._heads)),
                threads=core_count(),
            )
            for name, build in (("whisper_hearing", _hearing), ("whisper_saying", _saying))
        )

    def tokens(self, clip: Array, language: str, *, most: int, no_speech: float) -> list[int]:
        """The likeliest token at each step, for up to 30 s at 16 kHz.

        Without a `language` it is guessed. There are no tokens if silence is likelier than
        `no_speech`.
        """
        settings, memory = self._settings, self._heard(clip)
        # The first token is either a language or the mark that nobody speaks.
        first = self._next_logits(self._start, memory)
        odds = np.exp(first - first.max())
        if odds[self._no_times - 1] > no_speech * odds.sum():
            return []
        prompt = [self._no_times]
        if self.languages:
            language = language or max(self.languages, key=lambda code: first[self.languages[code]])
            prompt = [self.languages[language], self._numbers["<|transcribe|>"], *prompt]
        for token in prompt:
            logits = self._next_logits(token, memory)
        tokens: list[int] = []
        while len(tokens) < most:
            logits[settings.get("suppress_tokens") or []] = -np.inf
            logits[self._end + 1 :] = -np.inf  # The tokens that are not text.
            if not tokens:
                logits[settings.get("begin_suppress_tokens") or []] = -np.inf
            if (token := int(logits.argmax())) == self._end:
                break
            tokens.append(token)
            logits = self._next_logits(token, memory)
        return tokens

    def _heard(self, clip: Array) -> dict[str, Array]:
        """The decoder's memory: the keys and values of the sound, and of no token yet."""
        padded = np.pad(np.pad(clip, (0, _FRAMES * _HOP - len(clip))), 2 * _HOP, "reflect")
        power = spectrogram(padded, frame=_FRAME, hop=_HOP)[:, 2 : 2 + _FRAMES]
        bels = log_mel(power, _RATE, bands=self._bands).T / 10
        nothing = np.zeros((1, self._heads, 0, HEAD_WIDTH), np.float32)
        return dict.fromkeys(self._say.inputs, nothing) | self._hear({"bels": bels})

    def _next_logits(self, token: int, memory: dict[str, Array]) -> Array:
        """Of the token that follows this one, which is added to `memory`."""
        position = memory["said/0/keys"].shape[2]
        state = self._tensors.row(f"{self._decoder}embed_tokens.weight", token)
        state += self._tensors.row(f"{self._decoder}embed_positions.weight", position)
        results = self._say(memory | {"state": state})
        memory |= {name.removeprefix("next/"): array for name, array in results.items()}
        return results["logits"][0]


def stem(encoder: Layer, bels: Value) -> Value:
    """A log-mel spectrogram (frames, bands) to the first states, as (frames / 2, width)."""
    states = (bels + 4) / 4
    for layer, stride in (encoder.part("conv1"), 1), (encoder.part("conv2"), 2):
        # A convolution runs in 8 bits as a product with three frames side by side.
        padded = states.op("Pad", states.graph.integers([1, 0, 1, 0]))
        taps = [padded.slice(0, 0, -2, stride), padded.slice(0, 1, -1, stride)]
        frames = joined([*taps, padded.slice(0, 2, step=stride)], axis=1)
        states = (layer.product(frames, layer["weight"].swapaxes(1, 2)) + layer["bias"]).op("Gelu")
    positions = states.constant(encoder["embed_positions.weight"])
    return states + positions.slice(0, 0, states.op("Shape", end=1))


def encoder_layer(layer: Layer, states: Value, attend: Attend) -> tuple[Value, Value]:
    """The next states, and the hidden units of the perceptron, which are four times as many."""
    return _perceptron(layer, _self_attention(layer, states, attend))


def _self_attention(layer: Layer, states: Value, attend: Attend) -> Value:
    own, width = layer.part("self_attn"), len(layer["self_attn.q_proj.bias"])
    weights = np.concatenate([own[f"{part}_proj.weight"] for part in "qkv"])
    biases = np.concatenate([own["q_proj.bias"], np.zeros(width), own["v_proj.bias"]])
    projected = own.product(_norm(layer, "self_attn_layer_norm", states), weights) + biases
    attended = attend(*(projected.slice(1, n * width, (n + 1) * width) for n in range(3)))
    return states + own.part("out_proj").linear(attended)


def _perceptron(layer: Layer, states: Value) -> tuple[Value, Value]:
    neurons = layer.part("fc1").linear(_norm(layer, "final_layer_norm", states)).op("Gelu")
    return states + layer.part("fc2").linear(neurons), neurons


def _norm(layer: Layer, name: str, states: Value) -> Value:
    return layer.part(name).layer_norm(states, _EPSILON)


def _hearing(network: Layer, heads: int) -> bytes:
    """From `bels` to the keys and values that each layer of the decoder attends to."""

    def attend(queries: Value, keys: Value, values: Value) -> Value:
        keys, values = (each.reshape(1, -1, heads * HEAD_WIDTH) for each in (keys, values))
        return _attention(queries, keys, values, heads)

    # A few frames have huge states. On one scale with those, the others would change the words.
    network = replace(network, scales_rows=True)
    graph, encoder = GraphBuilder(), network.part("encoder")
    states = stem(encoder, Value(graph, graph.input("bels", None, rows=_FRAMES)))
    for layer in encoder.parts("layers"):
        states, _ = encoder_layer(layer, states, attend)
    states, heard = _norm(encoder, "layer_norm", states), {}
    for number, layer in enumerate(network.parts("decoder.layers")):
        keys = layer.product(states, layer["encoder_attn.k_proj.weight"])
        values = layer.part("encoder_attn.v_proj").linear(states)
        for name, rows in ("keys", keys), ("values", values):
            by_head = rows.reshape(1, -1, heads, HEAD_WIDTH).transpose(0, 2, 1, 3)
            heard[f"heard/{number}/{name}"] = by_head
    return finish(heard, are_matrices=False)


def _saying(network: Layer, heads: int) -> bytes:
    """From a token's `state` and the memory, to the `logits` and the `next/` memory."""
    graph, decoder = GraphBuilder(), network.part("decoder")
    outputs: dict[str, Value] = {}

    def remembered(name: str) -> Value:
        return Value(graph, graph.input(name, heads, None, HEAD_WIDTH, rows=1))

    def extended(name: str, row: Value) -> Value:
        outputs[f"next/{name}"] = joined([remembered(name), row.reshape(1, heads, 1, -1)], axis=2)
        return outputs[f"next/{name}"]

    def attend(said: str, query: Value, key: Value, value: Value) -> Value:
        keys, values = extended(f"{said}/keys", key), extended(f"{said}/values", value)
        return _attention(query, keys, values, heads)

    state = Value(graph, graph.input("state", heads * HEAD_WIDTH, rows=1))
    for number, layer in enumerate(decoder.parts("layers")):
        state = _self_attention(layer, state, partial(attend, f"said/{number}"))
        normal = _norm(layer, "encoder_attn_layer_norm", state)
        keys, values = (remembered(f"heard/{number}/{name}") for name in ("keys", "values"))
        found = _attention(layer.part("encoder_attn.q_proj").linear(normal), keys, values, heads)
        state, _ = _perceptron(layer, state + layer.part("encoder_attn.out_proj").linear(found))
    outputs["logits"] = _norm(decoder, "layer_norm", state).product(decoder["embed_tokens.weight"])
    return finish(outputs, are_matrices=False)


def _attention(queries: Value, keys: Value, values: Value, heads: int) -> Value:
    """onnxruntime's own operator, which is quicker on 1,500 frames than the standard ones.

    Keys and values are (1, time, width), or (1, heads, time, 64) to save it that step in each call.
    """
    rows = queries.reshape(1, -1, heads * HEAD_WIDTH)
    return rows.op("MultiHeadAttention", keys, values, num_heads=heads, domain="com.microsoft")[0]
