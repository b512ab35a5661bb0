"""Writes trained networks as one ONNX graph, which holds nothing of the machine that made it."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from soundmind.graph_builder import OPSET
from soundmind.learn.learner import Scaling
from soundmind.nets.network import Network

_ACTIVATIONS = {"Softmax": nn.Softmax(dim=-1), "Sigmoid": nn.Sigmoid(), "Identity": nn.Identity()}
# The exporter calls the result of a token look-up `embedding` too, and lets the two names clash.
_EMBEDDING_STAND_IN = "embedding output"
_FINAL_NAMES = {"embedding": "looked up", _EMBEDDING_STAND_IN: "embedding"}


def to_onnx(networks: Sequence[Network], scaling: Scaling, examples: Mapping[str, Tensor]) -> bytes:
    """A graph from a batch like `examples` to the calibrated outputs and the embedding."""
    module, arguments = _Calibrated(networks, scaling).eval(), tuple(examples.values())
    shapes = torch.export.ShapesCollection()
    for example in arguments:
        shapes[example] = {0: torch.export.Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        # The exporter warns about torch's own internals, on which users cannot act.
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module,
            arguments,
            input_names=list(examples),
            output_names=[scaling.target.output, _EMBEDDING_STAND_IN],
            dynamic_shapes=shapes.dynamic_shapes(module, arguments),
            opset_version=OPSET,
            # So the weights keep their names, and can be recovered for fine-tuning. onnxruntime
            # folds the constants and batch norms when it loads the graph.
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for node in graph.node:
        for values in (node.input, node.output):
            values[:] = [_FINAL_NAMES.get(value, value) for value in values]
    graph.output[1].name = "embedding"
    # These hold stack traces, with the paths of our source files.
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model.SerializeToString()


class _Calibrated(nn.Module):
    def __init__(self, networks: Sequence[Network], scaling: Scaling) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.factor = nn.Buffer(torch.tensor(scaling.factor / len(networks)).float())
        self.offset = nn.Buffer(torch.tensor(scaling.offset).float())
        self.activation = _ACTIVATIONS[scaling.target.activation]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        networks = [network for network in self.networks if isinstance(network, Network)]
        embeddings = [network.embed(*inputs) for network in networks]
        logits = [network.head(x) for network, x in zip(networks, embeddings, strict=True)]
        outputs = self.activation(torch.stack(logits).sum(dim=0) * self.factor + self.offset)
        return outputs, torch.cat(embeddings, dim=-1)
