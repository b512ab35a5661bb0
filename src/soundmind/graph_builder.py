"""Writes small ONNX graphs by hand, for learners that are a few matrix products."""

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
        self._inputs: dict[str, Any] = {}
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def input(self, name: str, width: int) -> str:
        self._inputs[name] = self._matrix(name, width)
        return name

    def integers(self, values: ArrayLike) -> str:
        return self._constant(np.asarray(values, np.int64))

    def doubles(self, values: ArrayLike) -> str:
        return self._constant(np.asarray(values, np.float64))

    def cast(self, value: str | ArrayLike, dtype: type) -> str:
        """A constant that is cast to float64 is still stored in float32, at half the size."""
        number = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.op("Cast", value, to=number)

    def op(self, kind: str, *operands: str | ArrayLike, **attributes: Any) -> str:
        names = [
            operand if isinstance(operand, str) else self._constant(np.asarray(operand, np.float32))
            for operand in operands
        ]
        result = f"value{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(kind, names, [result], **attributes))
        return result

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        helper = self._onnx.helper
        renames = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self._nodes + renames,
            "learner",
            list(self._inputs.values()),
            [self._matrix(name, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION
        ).SerializeToString()

    def _constant(self, array: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def _matrix(self, name: str, width: int | None) -> Any:
        float32 = self._onnx.TensorProto.FLOAT
        return self._onnx.helper.make_tensor_value_info(name, float32, ["windows", width])


def rename(graph: Any, renamed: Callable[[str], str]) -> None:
    """Give the values of an ONNX graph other names. Its inputs and outputs keep theirs."""
    for node in graph.node:
        for values in (node.input, node.output):
            values[:] = list(map(renamed, values))
    for constant in graph.initializer:
        constant.name = renamed(constant.name)
