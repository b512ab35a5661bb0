"""Turns a torch module into an ONNX graph that holds nothing of the machine that made it."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from soundmind.graph_builder import OPSET


def to_onnx(
    module: nn.Module,
    examples: Mapping[str, Tensor],
    outputs: Sequence[str],
    *,
    free_axis: int = 0,
    optimise: bool = True,
) -> bytes:
    """`examples` are the module's arguments, in order. Their `free_axis` may take any size.

    Unless `optimise`, the graph keeps each weight as it is and under its name, so that it can be
    recovered. onnxruntime then folds the constants and batch norms when it loads the graph.
    """
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        # The exporter warns about torch's own internals, on which users cannot act.
        warnings.simplefilter("ignore")
        shapes = torch.export.ShapesCollection()
        for example in examples.values():
            shapes[example] = {free_axis: torch.export.Dim.DYNAMIC}
        arguments = tuple(examples.values())
        program = torch.onnx.export(
            module.eval(),
            arguments,
            input_names=list(examples),
            output_names=list(outputs),
            dynamic_shapes=shapes.dynamic_shapes(module, arguments),
            opset_version=OPSET,
            optimize=optimise,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # These hold stack traces, with the paths of our source files.
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model.SerializeToString()
