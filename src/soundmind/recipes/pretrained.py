"""The pretrained weights that recipes name, and frozen encoders made from them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from soundmind.cache import cache_folder
from soundmind.errors import WeightsError
from soundmind.progress import announce
from soundmind.runtime.model_file import Credit
from soundmind.storage import atomically

if TYPE_CHECKING:
    from torch import Tensor

PUBLISHED = {
    credit.name: credit
    for credit in (
        Credit(name=name, revision=revision, licence="Apache-2.0")
        for name, revision in {
            "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
            "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
            "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
            "timm/convnext_atto.d2_in1k": "435c0a8d02d5b872e90c8cde36887465982cb399",
            "timm/mobilenetv3_small_100.lamb_in1k": "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        }.items()
    )
}
MOBILENET = "timm/mobilenetv3_small_100.lamb_in1k"
_FILE = "model.safetensors"
# Part of the exported graphs' names. Raise it when an embedding's numerics change.
_EXPORT_VERSION = 2


@dataclass(frozen=True)
class Weights:
    """A name in `PUBLISHED`, or a local folder with a model.safetensors of the same kind."""

    source: str
    setting: str
    """The recipe's setting that names them, for messages."""
    option: str | None = None
    """What stands before a folder on the command line, where that is not `--set SETTING=`."""

    def credit(self) -> Credit:
        if self.source in PUBLISHED:
            return PUBLISHED[self.source]
        with self.path().open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return Credit(
            name=Path(self.source).name, revision=digest, licence="unknown (local weights)"
        )

    def path(self) -> Path:
        if self.source in PUBLISHED:
            return self._download()
        path = Path(self.source).expanduser() / _FILE
        if not path.is_file():
            raise WeightsError(
                f"{self.setting}={self.source} is neither a folder with {_FILE} in it nor one of "
                f"{', '.join(PUBLISHED)}."
            )
        return path

    def tensors(self, prefix: str = "") -> dict[str, "Tensor"]:
        """Those whose names start with `prefix`, without it."""
        from safetensors import SafetensorError, safe_open

        path = self.path()
        try:
            with safe_open(path, "pt") as file:
                names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
                return {name.removeprefix(prefix): file.get_tensor(name) for name in names}
        except SafetensorError as error:
            raise WeightsError(
                f"{path} is damaged ({error}). Delete it and fetch it anew."
            ) from error

    def _download(self) -> Path:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.source, _FILE, revision=self.credit().revision))
        except Exception as error:  # Its HTTP client's errors share no narrower base.
            remedy = (
                f"{self.option}FOLDER"
                if self.option
                else f"--set {self.setting}=FOLDER; or use --model classic, which needs no download"
            )
            raise WeightsError(
                f"The weights {self.source} could not be downloaded from huggingface.co "
                f"({type(error).__name__}). Connect and try again; or put their {_FILE} in a "
                f"folder and pass {remedy}."
            ) from error


def frozen_encoder(embedding: str, weights: Weights) -> bytes:
    """The graph of `FaceEmbedding` or a class in `nets.embeddings`. Only making it needs torch."""
    path = (
        cache_folder("encoders") / f"{embedding}-{_EXPORT_VERSION}-{weights.credit().revision}.onnx"
    )
    if not path.exists():
        weights.path()
        announce(f"Preparing {weights.source}. This is done once, and takes under a minute.")
        with atomically(path) as partial:
            partial.write_bytes(_export(embedding, weights))
    return path.read_bytes()


def _export(embedding: str, weights: Weights) -> bytes:
    import torch

    from soundmind.graphs import quantised
    from soundmind.nets import embeddings
    from soundmind.nets.export import to_onnx
    from soundmind.nets.mobilenet import FaceEmbedding

    kind = FaceEmbedding if embedding == "FaceEmbedding" else getattr(embeddings, embedding)
    try:
        module = kind(weights.tensors(kind.prefix))
    except (KeyError, RuntimeError) as error:
        raise WeightsError(
            f"{weights.source} does not hold weights of the kind that {weights.setting} takes. "
            "`soundmind models` shows the default."
        ) from error
    if isinstance(module, FaceEmbedding):
        # It is all convolutions, which 8 bits would not speed up.
        return to_onnx(module, module.example(), module.outputs)
    example = {"samples": torch.zeros(1, 40_000)}
    return quantised(to_onnx(module, example, kind.outputs, free_axis=1))
