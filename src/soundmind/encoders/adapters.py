"""Fits an encoder's graph to the front end: another rate, or a user's own shapes.

All of it is written into the graph, so the model file alone fixes the numerics, and an exported
model still takes one array of samples.
"""

import math
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from soundmind.errors import InputError, ModelFileError
from soundmind.graph_builder import OPSET, GraphBuilder
from soundmind.graphs import Graph
from soundmind.runtime.model_file import Credit
from soundmind.runtime.safety import hazard
from soundmind.signal.resampling import sinc_reach, sinc_weights
from soundmind.storage import file_digest

if TYPE_CHECKING:
    from onnx import ModelProto

OWN_OUTPUT = "own_encoder"
# A convolution with few outputs would unfold its input many times over.
_FEWEST_PHASES, _MOST_STEP = 128, 2000
_MOST_WIDTH = 2**15
_CONTRACT = "An encoder takes one float32 waveform, such as (1, samples), and gives an embedding."


def resampling(serialised: bytes, rate: float, encoder_rate: float) -> bytes:
    """The encoder, taking `samples` at `rate`."""
    if rate == encoder_rate:
        return serialised
    import onnx

    ratio = Fraction(encoder_rate / rate).limit_denominator(_MOST_STEP)
    up, down = (math.ceil(_FEWEST_PHASES / ratio.numerator) * n for n in ratio.as_integer_ratio())
    reach, graph = sinc_reach(down / up), GraphBuilder()
    samples = graph.input("samples", None)
    # Each output channel is one of the `up` samples that `down` inputs give.
    kernel = sinc_weights(down / up, 0, down + 2 * reach, up)[:, None]
    padded = graph.op("Unsqueeze", samples, graph.integers([1]))
    phases = graph.op("Conv", padded, kernel, strides=[down], pads=[reach, reach + down])
    row = graph.op("Flatten", graph.op("Transpose", phases, perm=[0, 2, 1]))
    scaled = graph.op("Mul", graph.op("Shape", samples, start=1), graph.integers(up))
    cut = _first(graph, row, graph.op("Div", scaled, graph.integers(down)))
    return _chained(graph.finish({"resampled": cut}), onnx.load_from_string(serialised))


class OwnEncoder:
    """A user's ONNX file. Its embedding is the output that is named so, or else the first."""

    def __init__(self, path: Path, rate: int) -> None:
        import onnx

        self._path, self._rate = path, rate
        try:
            serialised = path.read_bytes()
            cause = hazard(serialised)
        except (OSError, ValueError) as error:
            raise self._refusal("cannot be read as an ONNX file") from error
        if cause:
            raise self._refusal(f"{cause}, which a model file may not")
        self._model = onnx.load_from_string(serialised)
        graph = self._model.graph
        constants = {tensor.name for tensor in graph.initializer}
        _keep(graph.input, [value for value in graph.input if value.name not in constants])
        if len(graph.input) != 1 or not graph.output:
            raise self._refusal(f"has {len(graph.input)} inputs and {len(graph.output)} outputs")
        named = [value for value in graph.output if "embed" in value.name.lower()]
        _keep(graph.output, (named or graph.output)[:1])
        self._shape = [size.dim_value for size in graph.input[0].type.tensor_type.shape.dim]
        if max(self._shape[:-1], default=0) > 1 or not self._shape:
            raise self._refusal(f"takes the shape {tuple(n or 'any' for n in self._shape)}")

    @property
    def longest_s(self) -> float:
        """A graph of one fixed length hears no more of a window than this."""
        return self._shape[-1] / self._rate if self._shape[-1] > 0 else math.inf

    def credit(self) -> Credit:
        stated = {entry.key.lower(): entry.value for entry in self._model.metadata_props}
        licence = stated.get("license") or stated.get("licence") or "unknown (local weights)"
        return Credit(name=self._path.name, revision=file_digest(self._path).hex(), licence=licence)

    def graph(self) -> bytes:
        """From (1, samples) at its rate to (1, width), averaged over time."""
        import onnx

        try:
            model = onnx.version_converter.convert_version(self._model, OPSET)
            fed = _chained(self._feeding(), model)
            probe, rng = Graph(fed), np.random.default_rng(0)
            clips = (rng.normal(0, 0.1, (1, n * self._rate)).astype(np.float32) for n in (1, 4))
            short, long = (probe({"samples": clip})[probe.outputs[0]].shape for clip in clips)
        except Exception as error:  # The errors of onnx and onnxruntime share no narrower base.
            cause = error.__cause__ if isinstance(error, ModelFileError) else error
            raise self._refusal(f"fails on a waveform ({str(cause)[:300]!r})") from error
        steady = [axis for axis, size in enumerate(short) if size == long[axis] > 1] or [-1]
        if short[steady[-1] :][:1] != long[steady[-1] :][:1] or short[steady[-1]] > _MOST_WIDTH:
            raise self._refusal(f"gives the shape {short} for 1 s, and {long} for 4 s")
        return _chained(fed, onnx.load_from_string(_pooling(len(short), steady[-1] % len(short))))

    def _feeding(self) -> bytes:
        """A short window is filled up with silence, to the fixed length or else to a second."""
        graph, fixed = GraphBuilder(), max(self._shape[-1], 0)
        samples, least = graph.input("samples", None), fixed or self._rate
        padded = graph.op("Pad", samples, graph.integers([0, 0, 0, least]))
        length = graph.integers([least])
        if not fixed:
            length = graph.op("Max", length, graph.op("Shape", samples, start=1))
        shape = graph.integers([*[1] * (len(self._shape) - 1), -1])
        return graph.finish({"waveform": graph.op("Reshape", _first(graph, padded, length), shape)})

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"The encoder {self._path} {cause}. {_CONTRACT}")


def _pooling(axes: int, kept: int) -> bytes:
    graph = GraphBuilder()
    states = graph.cast(graph.input("states", None), np.float32)
    others = graph.integers([axis for axis in range(axes) if axis != kept])
    mean = graph.op("ReduceMean", states, others, noop_with_empty_axes=1)
    row = graph.op("Reshape", mean, graph.integers([1, -1]))
    # Many graphs take the logarithm of silence.
    is_finite = graph.op("Less", graph.op("Abs", row), 1e15)
    return graph.finish({OWN_OUTPUT: graph.op("Where", is_finite, row, 0.0)})


def _first(graph: GraphBuilder, row: str, length: str) -> str:
    return graph.op("Slice", row, graph.integers([0]), length, graph.integers([1]))


def _chained(serialised: bytes, last: "ModelProto") -> bytes:
    """The first graph's output goes into the last. The names at both ends stay."""
    from onnx import compose, helper, load_from_string

    first = load_from_string(serialised)
    before = compose.add_prefix_graph(first.graph, "before/", rename_inputs=False)
    after = compose.add_prefix_graph(last.graph, "after/", rename_outputs=False)
    link = helper.make_node("Identity", [before.output[0].name], [after.input[0].name])
    constants = [*before.initializer, *after.initializer]
    nodes = [*before.node, link, *after.node]
    graph = helper.make_graph(nodes, "encoder", before.input, after.output, constants)
    # Exporters leave stack traces here, with the paths of the machine that they ran on.
    for part in (*graph.node, *graph.initializer, *graph.output):
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    opsets = {opset.domain: opset for opset in (*first.opset_import, *last.opset_import)}
    model = helper.make_model(graph, opset_imports=opsets.values(), ir_version=first.ir_version)
    return model.SerializeToString()


def _keep(field: Any, values: Any) -> None:
    values = list(values)
    del field[:]
    field.extend(values)
