"""EEG or sound recordings in; a classifier whose score holds on new people out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from soundmind.errors import InputError, ModelFileError, SoundmindError, WeightsError

if TYPE_CHECKING:
    from soundmind.io import read
    from soundmind.recording import Recording
    from soundmind.runtime.model import Model, Prediction, load
    from soundmind.workflows.compare import Comparison, compare
    from soundmind.workflows.demo import demo
    from soundmind.workflows.inspect import inspect
    from soundmind.workflows.models import models
    from soundmind.workflows.score import score
    from soundmind.workflows.train import Run, train

__version__ = "0.1.0"

__all__ = [
    "Comparison",
    "InputError",
    "Model",
    "ModelFileError",
    "Prediction",
    "Recording",
    "Run",
    "SoundmindError",
    "WeightsError",
    "compare",
    "demo",
    "inspect",
    "load",
    "models",
    "read",
    "score",
    "train",
]

# Imported on first use, so that a prediction does not wait for what only training needs.
_MODULES = {
    "Comparison": "workflows.compare",
    "compare": "workflows.compare",
    "Model": "runtime.model",
    "Prediction": "runtime.model",
    "Recording": "recording",
    "Run": "workflows.train",
    "demo": "workflows.demo",
    "inspect": "workflows.inspect",
    "load": "runtime.model",
    "models": "workflows.models",
    "read": "io",
    "score": "workflows.score",
    "train": "workflows.train",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"soundmind.{_MODULES[name]}"), name)
    if name in ("features", "learn", "signal"):
        return import_module(f"soundmind.{name}")
    raise AttributeError(f"module 'soundmind' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
