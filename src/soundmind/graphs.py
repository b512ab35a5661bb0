"""Runs ONNX graphs. No other module imports onnxruntime."""

import logging
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from soundmind.errors import ModelFileError
from soundmind.recording import Array

# onnxruntime reads this once, on import, and otherwise reports its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# On Windows it reports through the system's event tracing, which that variable does not stop.
onnxruntime.disable_telemetry_events()


class Graph:
    """A loaded graph, which several threads may call at once."""

    def __init__(self, serialised: bytes, *, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Spinning threads would take the cores from whatever runs between two calls.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # It would otherwise guess its own format from four bytes, and that format is not checked.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        self._session = onnxruntime.InferenceSession(
            serialised,
            options,
            ["CPUExecutionProvider"],
            read_config_from_model=False,
            enable_fallback=False,
        )
        self.inputs = tuple(node.name for node in self._session.get_inputs())
        self.outputs = tuple(node.name for node in self._session.get_outputs())

    def __call__(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """The graph's outputs by name. Arrays that it does not take are ignored."""
        try:
            results = self._session.run(None, {name: arrays[name] for name in self.inputs})
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise ModelFileError(
                f"A graph of the model fails on this input ({str(error)[:300]!r}). The model file "
                "may be damaged: copy it again, or retrain."
            ) from error
        return dict(zip(self.outputs, results, strict=True))


def quantised(serialised: bytes) -> bytes:
    """The graph with its weight matrices in 8 bits: a third of the size and over twice as fast.

    Activations are scaled anew in each call, so call it with one window at a time.
    """
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load_from_string(serialised)
    # A stack of matrices is a Fourier transform's, whose quiet bins 8 bits would drown.
    stacks = {tensor.name for tensor in model.graph.initializer if len(tensor.dims) > 2}
    exact = [node.name for node in model.graph.node if stacks.intersection(node.input)]
    # It advises, on the root logger, a preparation that the exporter has done already.
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "quantised.onnx"
            quantize_dynamic(
                model,
                path,
                op_types_to_quantize=["MatMul"],
                nodes_to_exclude=exact,
                per_channel=True,
                # Sums of full 8-bit products overflow on processors without VNNI.
                reduce_range=True,
            )
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
