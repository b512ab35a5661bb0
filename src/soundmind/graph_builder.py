"""Writes ONNX graphs node by node, for the frozen encoders and for learners without torch."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

OPSET = 20
"""The ONNX operator set of every graph. Graphs are joined, so all must have the same."""
_IR_VERSION = 10


class GraphBuilder:
    """Values are strings. Any other operand becomes a float32 constant."""

    def __init__(self) -> None:
        # onnx is slow to import, and only the last of a run's fits needs it.
        import onnx

        self._onnx = onnx
        # Filled in place, since each of onnx's helpers would copy an encoder's weights.
        self._model = onnx.ModelProto(ir_version=_IR_VERSION)
        self._model.opset_import.append(onnx.helper.make_opsetid("", OPSET))
        self._graph = self._model.graph
        self._graph.name = "learner"

    def input(self, name: str, *sizes: int | str | None, rows: int | str = "windows") -> str:
        """A float32 array of shape (rows, *sizes). A size that is no number may be any."""
        if all(value.name != name for value in self._graph.input):
            self._graph.input.append(self._floats(name, [rows, *sizes]))
        return name

    def constant(self, values: ArrayLike, dtype: type) -> str:
        name = f"constant{len(self._graph.initializer)}"
        tensor = self._onnx.numpy_helper.from_array(np.asarray(values, dtype), name)
        self._graph.initializer.add().CopyFrom(tensor)
        return name

    def integers(self, values: ArrayLike) -> str:
        return self.constant(values, np.int64)

    def doubles(self, values: ArrayLike) -> str:
        return self.constant(values, np.float64)

    def cast(self, value: str | ArrayLike, dtype: type) -> str:
        """A constant that is cast to float64 is still stored in float32, at half the size."""
        number = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.op("Cast", value, to=number)

    def op(self, kind: str, *operands: str | ArrayLike, **attributes: Any) -> str:
        return self.ops(1, kind, *operands, **attributes)[0]

    def ops(
        self, count: int, kind: str, *operands: str | ArrayLike, **attributes: Any
    ) -> list[str]:
        """An operator with `count` outputs. A `domain` is for one that is not in the standard."""
        opset = self._onnx.helper.make_opsetid(attributes.get("domain", ""), 1)
        if opset.domain and opset not in self._model.opset_import:
            self._model.opset_import.append(opset)
        names = [
            operand if isinstance(operand, str) else self.constant(operand, np.float32)
            for operand in operands
        ]
        first = f"value{len(self._graph.node)}"
        results = [first, *(f"{first}.{number}" for number in range(1, count))]
        self._graph.node.append(self._onnx.helper.make_node(kind, names, results, **attributes))
        return results

    def finish(self, outputs: Mapping[str, str], *, are_matrices: bool = True) -> bytes:
        """The graph with these named outputs, less whatever none of them needs."""
        graph, needed = self._graph, set(outputs.values())
        for name, value in outputs.items():
            graph.node.append(self._onnx.helper.make_node("Identity", [value], [name]))
            graph.output.append(self._floats(name, ["windows", None] if are_matrices else None))
        for number in reversed(range(len(graph.node) - len(outputs))):
            if needed.isdisjoint(graph.node[number].output):
                del graph.node[number]
            else:
                needed.update(graph.node[number].input)
        for number in reversed(range(len(graph.initializer))):
            if graph.initializer[number].name not in needed:
                del graph.initializer[number]
        return self._model.SerializeToString()

    def _floats(self, name: str, shape: list[int | str | None] | None) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, shape)


def rename(graph: Any, renamed: Callable[[str], str]) -> None:
    """Give the values of an ONNX graph other names. Its inputs and outputs keep theirs."""
    for node in graph.node:
        for values in (node.input, node.output):
            values[:] = list(map(renamed, values))
    for constant in graph.initializer:
        constant.name = renamed(constant.name)
