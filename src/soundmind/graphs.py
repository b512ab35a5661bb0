"""Runs ONNX graphs. No other module imports onnxruntime."""

import os
from collections.abc import Mapping

from soundmind.recording import Array

# onnxruntime reads this once, on import, and otherwise reports its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class Graph:
    """A loaded graph, which several threads may call at once."""

    def __init__(self, serialised: bytes, *, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Spinning threads would take the cores from whatever runs between two calls.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])
        self.inputs = tuple(node.name for node in self._session.get_inputs())
        self.outputs = tuple(node.name for node in self._session.get_outputs())

    def __call__(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """The graph's outputs by name. Arrays that it does not take are ignored."""
        results = self._session.run(None, {name: arrays[name] for name in self.inputs})
        return dict(zip(self.outputs, results, strict=True))
