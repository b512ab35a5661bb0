"""Double precision inside a graph, for learners whose thresholds would flip on rounding."""

from numpy.typing import ArrayLike

from soundmind.learn.graph_builder import GraphBuilder

# ONNX's numbers for the types.
_FLOAT, _DOUBLE = 1, 11


def double(graph: GraphBuilder, value: str | ArrayLike) -> str:
    """A constant is still stored in float32, at half the size."""
    return graph.op("Cast", value, to=_DOUBLE)


def single(graph: GraphBuilder, value: str) -> str:
    return graph.op("Cast", value, to=_FLOAT)
