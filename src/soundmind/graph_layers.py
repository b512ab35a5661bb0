"""The parts of a frozen network, written into an ONNX graph as they are called."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from soundmind.cache import cache_folder, full_cache_advice
from soundmind.graph_builder import GraphBuilder, schema
from soundmind.recording import Array
from soundmind.storage import atomically, if_disk_is_full

Operand: TypeAlias = "Value | str | ArrayLike"
# Half of what 8 bits hold, since sums of full products overflow on processors without VNNI.
_LEVELS = 64
_END = 2**62


@dataclass(frozen=True)
class Value:
    """An array of the graph that is being built. Each operation on it adds a node."""

    graph: GraphBuilder
    name: str

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> "Value":
        """The ONNX operator of that name, with this value as its first input."""
        names = [each.name if isinstance(each, Value) else each for each in operands]
        return Value(self.graph, self.graph.op(kind, self.name, *names, **attributes))

    def constant(self, values: ArrayLike, dtype: type = np.float32) -> "Value":
        return Value(self.graph, self.graph.constant(values, dtype))

    def __add__(self, other: Operand) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> "Value":
        return self.op("MatMul", other)

    def __getitem__(self, rows: "int | Value") -> "Value":
        return self.op("Gather", rows if isinstance(rows, Value) else self.graph.integers(rows))

    def reshape(self, *shape: int) -> "Value":
        """A 0 keeps the size of the axis in that place."""
        return self.op("Reshape", self.graph.integers(shape))

    def transpose(self, *axes: int) -> "Value":
        return self.op("Transpose", perm=axes)

    def slice(
        self, axis: int, start: "int | Value", stop: "int | Value" = _END, step: int = 1
    ) -> "Value":
        bounds = (start, stop, axis, step)
        return self.op(
            "Slice", *(n if isinstance(n, Value) else self.graph.integers([n]) for n in bounds)
        )

    def reduce(self, kind: str, *axes: int, keep: bool = True) -> "Value":
        """`kind` is Mean, Sum, Max or Min. Without `axes`, it is over all."""
        over = [self.graph.integers(axes)] if axes else []
        return self.op(f"Reduce{kind}", *over, keepdims=int(keep))

    def product(self, weights: Array) -> "Value":
        """`self @ weights.T` in 8 bits, which is a quarter of the size and over twice as fast.

        Each output has a scale of its own. The rows are scaled anew in each call, all by the same
        number, so a call must hold one window only. onnxruntime joins these nodes into one.
        """
        graph, weights = self.graph, weights.reshape(len(weights), -1)
        largest = np.abs(weights).max(axis=1)
        scales = np.where(largest > 0, largest / _LEVELS, 1)
        levels = graph.constant(np.rint(weights / scales[:, None]).astype(np.int8).T, np.int8)
        coded, scale, zero = graph.ops(3, "DynamicQuantizeLinear", self.name)
        sums = graph.cast(graph.op("MatMulInteger", coded, levels, zero), np.float32)
        return Value(graph, sums) * graph.op("Mul", scale, scales)


def joined(values: list[Value], axis: int) -> Value:
    return values[0].op("Concat", *values[1:], axis=axis)


def finish(outputs: Mapping[str, Value], *, are_matrices: bool = True) -> bytes:
    graph = next(iter(outputs.values())).graph
    names = {name: value.name for name, value in outputs.items()}
    return graph.finish(names, are_matrices=are_matrices)


def cached_graph(name: str, version: int, digest: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives the first time. `digest` tells the weights apart."""
    path = _cache_path(name, version, digest)
    if not path.exists():
        _store(path, [build()])
    return path.read_bytes()


def mapped_graph(name: str, version: int, digest: str, build: Callable[[], bytes]) -> Path:
    """`cached_graph` as a file with its weights beside it, which loads in half the time."""
    path = _cache_path(name, version, digest)
    weights = path.with_suffix(".weights")
    if not (path.exists() and weights.exists()):
        model = schema().ModelProto.FromString(build())
        _store(weights, _taken_out(model.graph.initializer, weights.name))
        _store(path, [model.SerializeToString()])
    return path


def _taken_out(constants: Iterable[Any], file_name: str) -> Iterator[bytes]:
    """The bytes of each matrix, which is left pointing at its place in that file."""
    offset = 0
    for matrix in (constant for constant in constants if len(constant.dims) == 2):
        yield (content := matrix.raw_data)
        matrix.ClearField("raw_data")
        matrix.data_location = matrix.EXTERNAL
        for key, value in ("location", file_name), ("offset", offset), ("length", len(content)):
            matrix.external_data.add(key=key, value=str(value))
        offset += len(content)


def _cache_path(name: str, version: int, digest: str) -> Path:
    return cache_folder("encoders") / f"{name}-{version}-{digest}.onnx"


def _store(path: Path, pieces: Iterable[bytes]) -> None:
    with (
        if_disk_is_full(full_cache_advice()),
        atomically(path) as partial,
        partial.open("wb") as file,
    ):
        file.writelines(pieces)


class Tensors(Mapping[str, Array]):
    """Those in safetensors files whose names start with one of `prefixes`, or all.

    Each is read when it is asked for, in float32, so that only one is in memory at a time.
    """

    def __init__(self, paths: Iterable[Path], prefixes: tuple[str, ...] = ()) -> None:
        self._paths: dict[str, Path] = {}
        for path in paths:
            with _opened(path) as file:
                names = file.keys()
                self._paths |= {name: path for name in names if name.startswith(prefixes or "")}
                if any(file.get_slice(name).get_dtype() == "BF16" for name in names):
                    # This teaches NumPy the type, but takes as long as transcribing a clip.
                    import ml_dtypes  # noqa: F401

    def __getitem__(self, name: str) -> Array:
        with _opened(self._paths[name]) as file:
            return file.get_tensor(name).astype(np.float32, copy=False)

    def row(self, name: str, number: int) -> Array:
        """As (1, width), without reading the others."""
        with _opened(self._paths[name]) as file:
            return file.get_slice(name)[number : number + 1].astype(np.float32)

    def shape(self, name: str) -> list[int]:
        with _opened(self._paths[name]) as file:
            return file.get_slice(name).get_shape()

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def _opened(path: Path) -> Any:
    from safetensors import safe_open

    return safe_open(path, "numpy")


@dataclass(frozen=True)
class Layer:
    """The published weights whose names start with `prefix`, and what they do to a value."""

    tensors: Mapping[str, Array]
    prefix: str = ""
    scales_rows: bool = False
    """Whether each row gets the whole range of 8 bits, or the largest sets it for all."""

    def part(self, name: str | int) -> "Layer":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def parts(self, name: str) -> list["Layer"]:
        """`name.0`, `name.1` and so on, of which there must be a first."""
        stem = self.part(name)
        end = next(number for number in count(1) if not stem.has(f"{number}."))
        return [stem.part(number) for number in range(end)]

    def has(self, name: str) -> bool:
        return any(each.startswith(self.prefix + name) for each in self.tensors)

    def __getitem__(self, name: str) -> Array:
        return self.tensors[self.prefix + name]

    def linear(self, rows: Value) -> Value:
        """On the last axis. The weights may be those of a 1x1 convolution."""
        return self.product(rows, self["weight"]) + self["bias"]

    def product(self, rows: Value, weights: Array) -> Value:
        if not self.scales_rows:
            return rows.product(weights)
        sizes = rows.op("Abs").reduce("Max", -1).op("Max", 1e-9)
        return (rows / sizes).product(weights) * sizes

    def layer_norm(self, rows: Value, epsilon: float) -> Value:
        return rows.op("LayerNormalization", self["weight"], self["bias"], epsilon=epsilon)


def convolution(maps: Value, kernel: Array, bias: Array, *, stride: int = 1) -> Value:
    """Of (pictures, channels, height, width), with a kernel as torch stores it.

    An odd kernel is padded to keep the size. If it has one input, each channel has its own.
    """
    outputs, inputs, _, side = kernel.shape
    padding, groups = (side // 2, outputs if inputs == 1 else 1) if side % 2 else (0, 1)
    return maps.op("Conv", kernel, bias, strides=[stride] * 2, pads=[padding] * 4, group=groups)
