"""Finds what a stranger's ONNX graph could abuse, before onnxruntime sees it."""

import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from google.protobuf.message import DecodeError

_SCHEMA = "onnx.onnx_ml_pb2"
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_SPARSE = "holds a sparse tensor, which can unpack to any size"


def hazard(serialised: bytes) -> str | None:
    """What makes the graph unsafe, worded to follow its name. ValueError if it is no graph."""
    try:
        model = _schema().ModelProto.FromString(serialised)
    except DecodeError as error:
        raise ValueError("a graph is not in the ONNX format") from error
    if model.training_info:
        return "holds training graphs"
    if model.functions:
        return "defines functions of its own"
    graphs, tensors = [model.graph], []
    for graph in graphs:  # The list grows by the graphs that nodes hold.
        if graph.sparse_initializer:
            return _SPARSE
        tensors += graph.initializer
        for node in graph.node:
            if node.domain not in _STANDARD_DOMAINS:
                return "needs operators from outside the ONNX standard"
            if node.op_type == "Loop":
                return "holds a loop, which might never end"
            for attribute in node.attribute:
                if attribute.HasField("sparse_tensor") or attribute.sparse_tensors:
                    return _SPARSE
                tensors += [attribute.t, *attribute.tensors]
                graphs += [attribute.g, *attribute.graphs]
    if any(tensor.external_data or tensor.data_location for tensor in tensors):
        return "keeps a tensor in another file"
    return None


@cache
def _schema() -> Any:
    """onnx's parser without the rest of onnx, whose import takes longer than a whole prediction."""
    if loaded := sys.modules.get(_SCHEMA):
        return loaded
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec(_SCHEMA, package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError("No module named 'onnx'", name="onnx")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
