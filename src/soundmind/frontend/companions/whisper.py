"""Whisper (Radford et al. 2022), as 8-bit ONNX graphs that are written from its weights.

Importing torch and transformers would take longer than transcribing a clip. One graph encodes a
clip, and another decodes one token. `auto`'s embedding of sound is made of the same encoder layers.

Whisper was trained on clips that are padded to 30 s, and it errs more without the padding. But
neighbouring states of the padding change alike, so the encoder updates only every few of them and
gives each update to the neighbours. The decoder attends to those few, and counts each for all that
it stands for: the proportional attention of Bolya et al. (2022).
"""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from soundmind.features.mel import log_mel, spectrogram
from soundmind.graph_builder import GraphBuilder
from soundmind.graph_layers import Layer, Tensors, Value, finish, joined, mapped_graph
from soundmind.graphs import Graph
from soundmind.machine import core_count
from soundmind.recording import Array
from soundmind.storage import stamps

HEAD_WIDTH = 64
_RATE, _FRAME, _HOP = 16_000, 400, 160
# A second has 50 states. The padding is updated in full near the clip and at its own end.
_STATES, _AFTER_CLIP, _AT_END, _PADDING_STRIDE = 1500, 50, 10, 5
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
        self._prefix = network.part("decoder").prefix
        tokens, width = self._tensors.shape(f"{self._prefix}embed_tokens.weight")
        self._bands = self._tensors.shape(f"{network.prefix}encoder.conv1.weight")[1]
        self._heads = width // HEAD_WIDTH
        self._positions = self._tensors[f"{self._prefix}embed_positions.weight"]
        languages = [] if tokens == _ENGLISH_ONLY_TOKENS else filter(_LANGUAGE.fullmatch, numbers)
        self.languages = {token.strip("<|>"): numbers[token] for token in languages}
        """Empty if it knows only English."""
        self._start, self._end, self._no_times = (
            numbers[f"<|{name}|>"] for name in ("startoftranscript", "endoftext", "notimestamps")
        )
        # Reading all the weights for a digest would take as long as writing the graphs anew.
        digest = hashlib.sha256(
            repr([*map(Path.resolve, files), stamps(files)]).encode()
        ).hexdigest()
        builders = {"whisper_encoder": _encoder_graph, "whisper_decoder": _decoder_graph}
        self._encode, self._decode = (
            Graph(
                mapped_graph(name, _VERSION, digest, partial(build, network, self._heads)),
                threads=core_count(),
            )
            for name, build in builders.items()
        )

    def tokens(self, clip: Array, language: str, *, most: int, no_speech: float) -> list[int]:
        """The likeliest token at each step, for up to 30 s at 16 kHz.

        Without a `language` it is guessed. There are no tokens if silence is likelier than
        `no_speech`.
        """
        settings, memory = self._settings, self._encoded(clip)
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

    def _encoded(self, clip: Array) -> dict[str, Array]:
        """The decoder's memory: the keys and values of the sound, and of no token yet."""
        states = min(len(clip) // (2 * _HOP) + _AFTER_CLIP, _STATES)
        padded = np.pad(np.pad(clip, (0, 2 * states * _HOP - len(clip))), 2 * _HOP, "reflect")
        power = spectrogram(padded, frame=_FRAME, hop=_HOP)[:, 2 : 2 + 2 * states]
        bels = log_mel(power, _RATE, bands=self._bands).T / 10
        # The convolutions give the same for all further padding, except at its very end.
        stretched = np.r_[np.arange(_STATES - 1).clip(max=states - 2), states - 1]
        updated, nearest = _updated_states(states)
        inputs = {"bels": bels, "stretched": stretched, "updated": updated, "nearest": nearest}
        cross = self._encode({name: array.astype(np.float32) for name, array in inputs.items()})
        log_counts = np.log(np.bincount(nearest), dtype=np.float32).reshape(1, 1, 1, -1)
        nothing = np.zeros((1, self._heads, 0, HEAD_WIDTH), np.float32)
        return dict.fromkeys(self._decode.inputs, nothing) | cross | {"log_counts": log_counts}

    def _next_logits(self, token: int, memory: dict[str, Array]) -> Array:
        """Of the token that follows this one, which is added to `memory`."""
        position = memory["self/0/keys"].shape[2]
        state = self._tensors.row(f"{self._prefix}embed_tokens.weight", token)
        results = self._decode(memory | {"state": state + self._positions[position]})
        memory |= {name.removeprefix("next/"): array for name, array in results.items()}
        return results["logits"][0]


def _updated_states(leading: int) -> tuple[Array, Array]:
    """The numbers of the states that are updated, and for every state which of those is nearest."""
    start, stop = min(leading, _STATES - _AT_END), _STATES - _AT_END
    updated = np.r_[:start, start:stop:_PADDING_STRIDE, stop:_STATES]
    return updated, np.searchsorted((updated[:-1] + updated[1:]) / 2, np.arange(_STATES))


def stem(encoder: Layer, bels: Value) -> Value:
    """A log-mel spectrogram (frames, bands) to (frames / 2, width), without the positions."""
    states = (bels + 4) / 4
    for layer, stride in (encoder.part("conv1"), 1), (encoder.part("conv2"), 2):
        # A convolution runs in 8 bits as a product with three frames side by side.
        padded = states.op("Pad", states.graph.integers([1, 0, 1, 0]))
        taps = [padded.slice(0, 0, -2, stride), padded.slice(0, 1, -1, stride)]
        frames = joined([*taps, padded.slice(0, 2, step=stride)], axis=1)
        states = (layer.product(frames, layer["weight"].swapaxes(1, 2)) + layer["bias"]).op("Gelu")
    return states


def encoder_layer(layer: Layer, states: Value, attend: Attend) -> tuple[Value, Value]:
    """The next states, and the hidden units of the feed-forward block, four times as many."""
    return _feed_forward(layer, states + _self_attention(layer, states, attend))


def _self_attention(layer: Layer, states: Value, attend: Attend) -> Value:
    own, width = layer.part("self_attn"), len(layer["self_attn.q_proj.bias"])
    weights = np.concatenate([own[f"{part}_proj.weight"] for part in "qkv"])
    biases = np.concatenate([own["q_proj.bias"], np.zeros(width), own["v_proj.bias"]])
    projected = own.product(_norm(layer, "self_attn_layer_norm", states), weights) + biases
    attended = attend(*(projected.slice(1, n * width, (n + 1) * width) for n in range(3)))
    return own.part("out_proj").linear(attended)


def _feed_forward(layer: Layer, states: Value) -> tuple[Value, Value]:
    neurons = layer.part("fc1").linear(_norm(layer, "final_layer_norm", states)).op("Gelu")
    return states + layer.part("fc2").linear(neurons), neurons


def _norm(layer: Layer, name: str, states: Value) -> Value:
    return layer.part(name).layer_norm(states, _EPSILON)


def _encoder_graph(network: Layer, heads: int) -> bytes:
    """From what `Whisper._encoded` prepares, to keys and values for the decoder's layers."""
    # A few frames have huge states. On one scale with those, the others would change the words.
    network = replace(network, scales_rows=True)
    graph, encoder = GraphBuilder(), network.part("encoder")
    stretched, updated, nearest = (
        Value(graph, graph.cast(graph.input(name, rows=name), np.int64))
        for name in ("stretched", "updated", "nearest")
    )

    def attend(queries: Value, keys: Value, values: Value) -> Value:
        keys, values = (each.reshape(1, -1, heads * HEAD_WIDTH) for each in (keys, values))
        return _attention(queries[updated], keys, values, heads)

    bels = Value(graph, graph.input("bels", None, rows="frames"))
    first = stem(encoder, bels)[stretched] + encoder["embed_positions.weight"]
    states = first[updated]
    # Each state keeps its own position, by which some heads find a frame's neighbours.
    offsets = first - states[nearest]
    for layer in encoder.parts("layers"):
        states += _self_attention(layer, states[nearest] + offsets, attend)
        states, _ = _feed_forward(layer, states)
    states, outputs = _norm(encoder, "layer_norm", states), {}
    for number, layer in enumerate(network.parts("decoder.layers")):
        keys = layer.product(states, layer["encoder_attn.k_proj.weight"])
        values = layer.part("encoder_attn.v_proj").linear(states)
        for name, rows in ("keys", keys), ("values", values):
            by_head = rows.reshape(1, -1, heads, HEAD_WIDTH).transpose(0, 2, 1, 3)
            outputs[f"cross/{number}/{name}"] = by_head
    return finish(outputs, are_matrices=False)


def _decoder_graph(network: Layer, heads: int) -> bytes:
    """From a token's `state` and the memory, to the `logits` and the `next/` memory."""
    graph, decoder = GraphBuilder(), network.part("decoder")
    outputs: dict[str, Value] = {}

    def remembered(name: str) -> Value:
        return Value(graph, graph.input(name, heads, None, HEAD_WIDTH, rows=1))

    def extended(name: str, row: Value) -> Value:
        outputs[f"next/{name}"] = joined([remembered(name), row.reshape(1, heads, 1, -1)], axis=2)
        return outputs[f"next/{name}"]

    def attend(prefix: str, query: Value, key: Value, value: Value) -> Value:
        keys, values = extended(f"{prefix}/keys", key), extended(f"{prefix}/values", value)
        return _attention(query, keys, values, heads)

    state = Value(graph, graph.input("state", heads * HEAD_WIDTH, rows=1))
    log_counts = Value(graph, graph.input("log_counts", 1, 1, None, rows=1))
    for number, layer in enumerate(decoder.parts("layers")):
        state += _self_attention(layer, state, partial(attend, f"self/{number}"))
        normal = _norm(layer, "encoder_attn_layer_norm", state)
        keys, values = (remembered(f"cross/{number}/{name}") for name in ("keys", "values"))
        query = layer.part("encoder_attn.q_proj").linear(normal)
        found = _attention(query, keys, values, heads, log_counts)
        state, _ = _feed_forward(layer, state + layer.part("encoder_attn.out_proj").linear(found))
    outputs["logits"] = _norm(decoder, "layer_norm", state).product(decoder["embed_tokens.weight"])
    return finish(outputs, are_matrices=False)


def _attention(
    queries: Value, keys: Value, values: Value, heads: int, bias: Value | str = ""
) -> Value:
    """onnxruntime's own operator, which is quicker on 1,500 frames than the standard ones.

    Keys and values are (1, time, width), or (1, heads, time, 64) to save it that step in each call.
    `bias` is added to the scores, as (1, 1, queries, time).
    """
    rows = queries.reshape(1, -1, heads * HEAD_WIDTH)
    return rows.op(
        "MultiHeadAttention", keys, values, "", "", bias, num_heads=heads, domain="com.microsoft"
    )[0]
