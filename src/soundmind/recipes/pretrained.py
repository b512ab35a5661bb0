"""The pretrained weights that recipes name, and frozen encoders made from them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from soundmind.cache import cache_folder, full_cache_advice
from soundmind.errors import WeightsError
from soundmind.frontend.transcriber import REVISIONS as WHISPER_REVISIONS
from soundmind.progress import announce
from soundmind.recipes.hub import FILE, download
from soundmind.runtime.model_file import Credit
from soundmind.storage import atomically, file_digest, if_disk_is_full

if TYPE_CHECKING:
    from torch import Tensor

MOBILENET = "timm/mobilenetv3_small_100.lamb_in1k"
_REVISIONS = WHISPER_REVISIONS | {
    "timm/convnext_atto.d2_in1k": "435c0a8d02d5b872e90c8cde36887465982cb399",
    "timm/convnext_tiny.in12k_ft_in1k": "aa096f03029c7f0ec052013f64c819b34f8ad790",
    MOBILENET: "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
}
PUBLISHED = {
    name: Credit(name=name, revision=revision, licence="Apache-2.0")
    for name, revision in _REVISIONS.items()
}
# Part of the exported graphs' names. Raise it when an embedding's numerics change.
_EXPORT_VERSION = 3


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
        digest = file_digest(self._local()).hex()
        return Credit(
            name=Path(self.source).name, revision=digest, licence="unknown (local weights)"
        )

    def tensors(self, prefixes: tuple[str, ...] = ()) -> dict[str, "Tensor"]:
        """All, or those whose names start with one of `prefixes`."""
        from safetensors import SafetensorError, safe_open
        from safetensors.torch import load

        source = self._download(prefixes) if self.source in PUBLISHED else self._local()
        if isinstance(source, bytes):
            return load(source)
        try:
            with safe_open(source, "pt") as file:
                names = [name for name in file.keys() if name.startswith(prefixes or "")]  # noqa: SIM118
                return {name: file.get_tensor(name) for name in names}
        except SafetensorError as error:
            raise WeightsError(
                f"{source} is damaged ({error}). Delete it and fetch it anew."
            ) from error

    def _local(self) -> Path:
        path = Path(self.source).expanduser() / FILE
        if not path.is_file():
            raise WeightsError(
                f"{self.setting}={self.source} is neither a folder with {FILE} in it nor one of "
                f"{', '.join(PUBLISHED)}."
            )
        return path

    def _download(self, prefixes: tuple[str, ...]) -> Path | bytes:
        try:
            return download(self.credit(), prefixes)
        except Exception as error:  # Its HTTP client's errors share no narrower base.
            remedy = (
                f"{self.option}FOLDER"
                if self.option
                else f"--set {self.setting}=FOLDER; or use --model classic, which needs no download"
            )
            raise WeightsError(
                f"The weights {self.source} could not be downloaded from huggingface.co "
                f"({type(error).__name__}). Connect and try again; or put their {FILE} in a "
                f"folder and pass {remedy}."
            ) from error


def frozen_encoder(embedding: str, weights: Weights) -> bytes:
    """The graph of `FaceEmbedding` or of `nets.pretrained.embeddings`. Making it needs torch."""
    path = (
        cache_folder("encoders") / f"{embedding}-{_EXPORT_VERSION}-{weights.credit().revision}.onnx"
    )
    if not path.exists():
        announce(f"Preparing {weights.source}. This is done once: a download, then under a minute.")
        with if_disk_is_full(full_cache_advice()), atomically(path) as partial:
            partial.write_bytes(_export(embedding, weights))
    return path.read_bytes()


def _export(embedding: str, weights: Weights) -> bytes:
    from soundmind.nets.pretrained import embeddings
    from soundmind.nets.pretrained.mobilenet import FaceEmbedding

    kind = FaceEmbedding if embedding == "FaceEmbedding" else getattr(embeddings, embedding)
    try:
        module = kind(weights.tensors(kind.prefixes))
    except (KeyError, RuntimeError) as error:
        raise WeightsError(
            f"{weights.source} does not hold weights of the kind that {weights.setting} takes. "
            "`soundmind models` shows the default."
        ) from error
    return module.export()
