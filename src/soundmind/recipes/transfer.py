"""Starting a network from the weights in one of the user's earlier model files."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from soundmind.errors import WeightsError
from soundmind.runtime.model_file import Credit, ModelFile, damaged, model_path, read_model_file

if TYPE_CHECKING:
    from torch import Tensor

# Where `NetworkLearner` keeps the first member's body, in its graph.
_BODY = "networks.0.body."


@dataclass(frozen=True)
class EarlierModel:
    path: Path
    file: ModelFile

    @classmethod
    def read(cls, source: str, recipe: str, *others: str) -> Self:
        """`source` is a model file or a run's folder, made by `recipe` or one of `others`."""
        path = model_path(source)
        file = read_model_file(path)
        if file.manifest.model not in (recipe, *others):
            raise WeightsError(
                f"{path} holds a model of {file.manifest.model}, so {recipe} cannot start from it. "
                f"Give start_from a model of {' or '.join((recipe, *others))}."
            )
        return cls(path, file)

    def credits(self) -> tuple[Credit, ...]:
        digest = hashlib.sha256(self.file.learner).hexdigest()
        own = Credit(name=self.path.name, revision=digest, licence="unknown (an earlier model)")
        return (*self.file.manifest.pretrained, own)

    def tensors(self, prefix: str = "") -> dict[str, "Tensor"]:
        """The body's weights whose names start with `prefix`, without it."""
        import onnx
        import torch
        from google.protobuf.message import DecodeError

        try:
            stored = onnx.load_from_string(self.file.learner).graph.initializer
        except DecodeError as error:
            raise damaged(self.path, "its graph does not load") from error
        if any(map(onnx.external_data_helper.uses_external_data, stored)):
            raise damaged(self.path, "its graph points to other files")
        return {
            tensor.name.removeprefix(_BODY + prefix): torch.tensor(
                onnx.numpy_helper.to_array(tensor)
            )
            for tensor in stored
            if tensor.name.startswith(_BODY + prefix)
        }

    def load_into(self, weights: dict[str, "Tensor"], settings: dict[str, Any]) -> None:
        """`settings` are the new recipe's, for the message if the two bodies differ."""
        stored = self.tensors()
        # A graph has no use for a batch norm's count of steps.
        own = {name: t for name, t in weights.items() if t.is_floating_point()}
        if any(name not in stored or stored[name].shape != t.shape for name, t in own.items()):
            earlier = self.file.manifest.settings
            changed = [
                f"{key}={','.join(map(str, value)) if isinstance(value, list) else value}"
                for key, value in earlier.items()
                if key != "start_from" and value != settings.get(key)
            ]
            raise WeightsError(
                f"The network in {self.path} is of another shape than this one. Its settings "
                f"differ in {' '.join(changed) or 'nothing'}. Give those of its layers to --set."
            )
        for name, tensor in own.items():
            tensor.detach().copy_(stored[name])
