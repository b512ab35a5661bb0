"""Runs ONNX graphs. No other module imports onnxruntime."""

import os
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
    """A loaded graph, which several threads may call at once.

    A path is for our own cache alone, since a graph that is loaded so may read the files beside it.
    """

    def __init__(self, serialised: bytes | Path, *, threads: int = 1) -> None:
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
