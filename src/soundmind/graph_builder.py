"""Writes ONNX graphs node by node, for the frozen encoders and for learners without torch."""

import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

OPSET = 20
"""The ONNX operator set of every graph. Graphs are joined, so all must have the same."""
_IR_VERSION = 10
_SCHEMA = "onnx.onnx_ml_pb2"
_RENAMED_TYPES = {"float32": "FLOAT", "float64": "DOUBLE"}


@cache
def schema() -> Any:
    """onnx's message classes, without the rest of that package.

    Its helpers import ml_dtypes, which stalls every thread for about half a second.
    """
    if loaded := sys.modules.get(_SCHEMA):
        return loaded
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec(_SCHEMA, package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError("No module named 'onnx'", name="onnx")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class GraphBuilder:
    """Values are strings. Any other operand becomes a float32 constant."""

    def __init__(self) -> None:
        self._model = schema().ModelProto(ir_version=_IR_VERSION)
        self._model.opset_import.add(domain="", version=OPSET)
        self._graph = self._model.graph
        self._graph.name = "learner"

    def input(self, name: str, *sizes: int | str | None, rows: int | str = "windows") -> str:
        """A float32 array of shape (rows, *sizes). A size that is no number may be any."""
        if all(value.name != name for value in self._graph.input):
            _declare(self._graph.input.add(name=name), [rows, *sizes])
        return name

    def constant(self, values: ArrayLike, dtype: type) -> str:
        name = f"constant{len(self._graph.initializer)}"
        array = np.asarray(values, np.dtype(dtype).newbyteorder("<"))
        self._graph.initializer.add(
            name=name, dims=array.shape, data_type=_type_number(dtype), raw_data=array.tobytes()
        )
        return name

    def integers(self, values: ArrayLike) -> str:
        return self.constant(values, np.int64)

    def doubles(self, values: ArrayLike) -> str:
        return self.constant(values, np.float64)

    def cast(self, value: str | ArrayLike, dtype: type) -> str:
        """A constant that is cast to float64 is still stored in float32, at half the size."""
        return self.op("Cast", value, to=_type_number(dtype))

    def op(self, kind: str, *operands: str | ArrayLike, **attributes: Any) -> str:
        return self.ops(1, kind, *operands, **attributes)[0]

    def ops(
        self, count: int, kind: str, *operands: str | ArrayLike, **attributes: Any
    ) -> list[str]:
        """An operator with `count` outputs. A `domain` is for one that is not in the standard."""
        domain = attributes.pop("domain", None)
        if domain and all(opset.domain != domain for opset in self._model.opset_import):
            self._model.opset_import.add(domain=domain, version=1)
        names = [
            operand if isinstance(operand, str) else self.constant(operand, np.float32)
            for operand in operands
        ]
        first = f"value{len(self._graph.node)}"
        results = [first, *(f"{first}.{number}" for number in range(1, count))]
        node = self._graph.node.add(op_type=kind, input=names, output=results, domain=domain)
        for name, value in sorted(attributes.items()):
            node.attribute.add(name=name, **_attribute(value))
        return results

    def finish(self, outputs: Mapping[str, str], *, are_matrices: bool = True) -> bytes:
        """The graph with these named outputs, less whatever none of them needs."""
        graph, needed = self._graph, set(outputs.values())
        for name, value in outputs.items():
            graph.node.add(op_type="Identity", input=[value], output=[name])
            _declare(graph.output.add(name=name), ["windows", None] if are_matrices else [])
        for number in reversed(range(len(graph.node) - len(outputs))):
            if needed.isdisjoint(graph.node[number].output):
                del graph.node[number]
            else:
                needed.update(graph.node[number].input)
        for number in reversed(range(len(graph.initializer))):
            if graph.initializer[number].name not in needed:
                del graph.initializer[number]
        return self._model.SerializeToString()


def _type_number(dtype: type) -> int:
    name = np.dtype(dtype).name
    return schema().TensorProto.DataType.Value(_RENAMED_TYPES.get(name, name.upper()))


def _attribute(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"type": "STRING", "s": value.encode()}
    if np.ndim(value):
        return {"type": "INTS", "ints": value}
    if isinstance(value, float | np.floating):
        return {"type": "FLOAT", "f": value}
    return {"type": "INT", "i": int(value)}


def _declare(value: Any, shape: list[int | str | None]) -> None:
    """As float32. Without sizes, it may have any shape."""
    value.type.tensor_type.elem_type = _type_number(np.float32)
    for size in shape:
        field = "dim_param" if isinstance(size, str) else "dim_value"
        value.type.tensor_type.shape.dim.add(**{field: size})


def rename(graph: Any, renamed: Callable[[str], str]) -> None:
    """Give the values of an ONNX graph other names. Its inputs and outputs keep theirs."""
    for node in graph.node:
        for values in (node.input, node.output):
            values[:] = list(map(renamed, values))
    for constant in graph.initializer:
        constant.name = renamed(constant.name)
