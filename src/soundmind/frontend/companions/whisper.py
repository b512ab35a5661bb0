"""Whisper (Radford et al. 2022), run straight from its published weights.

Importing torch and transformers takes longer than transcribing a clip. So the four operations
that cost time are tiny ONNX graphs, which get their weights as inputs, and the rest is NumPy.
"""

import json
import re
from collections.abc import Iterator, Mapping
from operator import itemgetter
from pathlib import Path

import numpy as np
from onnx import parser
from safetensors.numpy import load_file

from soundmind.features.mel import log_mel, spectrogram
from soundmind.graphs import Graph
from soundmind.machine import core_count
from soundmind.recording import Array

_RATE, _FRAME, _HOP, _FRAMES = 16_000, 400, 160, 3000
_HEAD_WIDTH = 64
_ENGLISH_ONLY_TOKENS = 51_864
_LANGUAGE = re.compile(r"<\|[a-z]{2,3}\|>")
_GRAPH = """
<ir_version: 9, opset_import: ["": 20, "com.microsoft": 1]>
operation ({inputs}) => (float[] y) {{ {body} }}
"""


class Whisper:
    """The weights in a folder that transformers has saved. `numbers` are the tokenizer's.

    Tuned checkpoints often lack generation settings, so tokens are found by their names.
    """

    def __init__(self, folder: Path, numbers: Mapping[str, int]) -> None:
        file, self._numbers = folder / "generation_config.json", numbers
        self._settings = json.loads(file.read_bytes()) if file.exists() else {}
        # Some repositories hold a second copy of the weights, in another precision.
        files = [*folder.glob("model.safetensors")] or folder.glob("*.safetensors")
        self._weights = {
            name.removeprefix("model."): weights.astype(np.float32, copy=False)
            for file in files
            for name, weights in load_file(file).items()
        }
        self._vocabulary = self._weights["decoder.embed_tokens.weight"]
        self.languages = {
            token.strip("<|>"): number
            for token, number in sorted(numbers.items(), key=itemgetter(1))
            if _LANGUAGE.fullmatch(token) and len(self._vocabulary) != _ENGLISH_ONLY_TOKENS
        }
        """Empty if it knows only English."""
        self._start, self._end, self._no_times = (
            numbers[f"<|{name}|>"] for name in ("startoftranscript", "endoftext", "notimestamps")
        )
        heads = self._vocabulary.shape[1] // _HEAD_WIDTH
        self._product = _Operation("x w b", "y = Gemm<transB = 1>(x, w, b)")
        self._normalised = _Operation("x w b", "y = LayerNormalization(x, w, b)")
        self._gelu = _Operation("x", "y = Gelu(x)")
        self._attention = _Operation(
            "q k v", f"y = com.microsoft.MultiHeadAttention<num_heads = {heads}>(q, k, v)"
        )

    def tokens(self, clip: Array, language: str, *, most: int, no_speech: float) -> list[int]:
        """The likeliest token at each step, for up to 30 s at 16 kHz.

        Without a `language` it is guessed. There are no tokens if silence is likelier than
        `no_speech`.
        """
        settings, heard = self._settings, self._encoded(clip)
        said: dict[str, Array] = {}
        states = self._decoded(self._start, heard, said)
        # The first token is either a language or the mark that nobody speaks.
        first = self._logits(states)
        odds = np.exp(first - first.max())
        if odds[self._no_times - 1] > no_speech * odds.sum():
            return []
        prompt = [self._no_times]
        if self.languages:
            language = language or max(self.languages, key=lambda code: first[self.languages[code]])
            prompt = [self.languages[language], self._numbers["<|transcribe|>"], *prompt]
        for token in prompt:
            states = self._decoded(token, heard, said)
        tokens: list[int] = []
        while len(tokens) < most:
            logits = self._logits(states)
            logits[settings.get("suppress_tokens") or []] = -np.inf
            logits[self._end + 1 :] = -np.inf  # The tokens that are not text.
            if not tokens:
                logits[settings.get("begin_suppress_tokens") or []] = -np.inf
            if (token := int(logits.argmax())) == self._end:
                break
            tokens.append(token)
            states = self._decoded(token, heard, said)
        return tokens

    def _encoded(self, clip: Array) -> dict[str, Array]:
        """The keys and values that each layer of the decoder attends to."""
        padded = np.pad(np.pad(clip, (0, _FRAMES * _HOP - len(clip))), 2 * _HOP, "reflect")
        power = spectrogram(padded, frame=_FRAME, hop=_HOP)[:, 2 : 2 + _FRAMES]
        bands = self._weights["encoder.conv1.weight"].shape[1]
        states = log_mel(power, _RATE, bands=bands).T / 40 + 1
        for name, stride in ("encoder.conv1", 1), ("encoder.conv2", 2):
            edged = np.pad(states, [(1, 1), (0, 0)])
            patches = np.lib.stride_tricks.sliding_window_view(edged, 3, axis=0)[::stride]
            states = self._gelu(self._linear(name, patches.reshape(len(patches), -1)))
        states += self._weights["encoder.embed_positions.weight"]
        for layer in self._layers("encoder"):
            self._attend(f"{layer}.self_attn", states, {}, to_itself=True)
            self._feed_forward(layer, states)
        states = self._norm("encoder.layer_norm", states)
        heard: dict[str, Array] = {}
        for layer in self._layers("decoder"):
            self._remember(f"{layer}.encoder_attn", states, heard)
        return heard

    def _decoded(self, token: int, heard: dict[str, Array], said: dict[str, Array]) -> Array:
        """The state after one more token, whose keys and values are added to `said`."""
        position = next((keys.shape[2] for keys in said.values()), 0)
        place = self._weights["decoder.embed_positions.weight"][position]
        states = self._vocabulary[[token]] + place
        for layer in self._layers("decoder"):
            self._attend(f"{layer}.self_attn", states, said, to_itself=True)
            self._attend(f"{layer}.encoder_attn", states, heard, to_itself=False)
            self._feed_forward(layer, states)
        return states

    def _logits(self, states: Array) -> Array:
        normal = self._norm("decoder.layer_norm", states)
        return self._product(normal, self._vocabulary, np.zeros(1, np.float32))[0]

    def _layers(self, half: str) -> Iterator[str]:
        number = 0
        while f"{half}.layers.{number}.fc1.weight" in self._weights:
            yield f"{half}.layers.{number}"
            number += 1

    def _attend(
        self, name: str, states: Array, memory: dict[str, Array], *, to_itself: bool
    ) -> None:
        normal = self._norm(f"{name}_layer_norm", states)
        if to_itself:
            self._remember(name, normal, memory)
        queries = self._linear(f"{name}.q_proj", normal)
        attended = self._attention(
            queries[None], memory[f"{name}.k_proj"], memory[f"{name}.v_proj"]
        )
        states += self._linear(f"{name}.out_proj", attended[0])

    def _remember(self, name: str, states: Array, memory: dict[str, Array]) -> None:
        """As (1, heads, time, width), which attention would otherwise work out in every call."""
        for part in f"{name}.k_proj", f"{name}.v_proj":
            new = self._linear(part, states).reshape(1, len(states), -1, _HEAD_WIDTH).swapaxes(1, 2)
            memory[part] = np.concatenate([memory[part], new], 2) if part in memory else new.copy()

    def _feed_forward(self, layer: str, states: Array) -> None:
        wide = self._linear(f"{layer}.fc1", self._norm(f"{layer}.final_layer_norm", states))
        states += self._linear(f"{layer}.fc2", self._gelu(wide))

    def _linear(self, name: str, states: Array) -> Array:
        weights = self._weights[f"{name}.weight"]
        bias = self._weights.get(f"{name}.bias", np.zeros(1, np.float32))
        return self._product(states, weights.reshape(len(weights), -1), bias)

    def _norm(self, name: str, states: Array) -> Array:
        return self._normalised(
            states, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        )


class _Operation:
    def __init__(self, inputs: str, body: str) -> None:
        typed = ", ".join(f"float[] {name}" for name in inputs.split())
        model = parser.parse_model(_GRAPH.format(inputs=typed, body=body))
        self._graph = Graph(model.SerializeToString(), threads=core_count())

    def __call__(self, *arrays: Array) -> Array:
        return self._graph(dict(zip(self._graph.inputs, arrays, strict=True)))["y"]
