"""What an encoder is, where its weights come from, and the graph that is made of them."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from soundmind import encoders
from soundmind.encoders.hub import FILE, download
from soundmind.errors import WeightsError
from soundmind.graph_layers import Tensors, cached_graph
from soundmind.progress import announce
from soundmind.recording import Array
from soundmind.runtime.model_file import Credit
from soundmind.storage import file_digest


@dataclass(frozen=True)
class Encoder:
    name: str
    published: tuple[Credit, ...]
    """The weights that may be downloaded, at pinned revisions. The first are the default."""
    export: Callable[["Weights"], bytes]
    """Makes the graph. A sound encoder's takes `samples`, as (1, samples)."""
    _: KW_ONLY
    version: int
    """Part of the cached graph's name. Raise it when the numerics change."""
    outputs: tuple[str, ...]
    """Each is (1, width), and is one view of `auto`."""
    rate: int | None = 16_000
    """Of the sound that it takes, or None if it takes no sound."""

    @property
    def default(self) -> str:
        return self.published[0].name


@cache
def all_encoders() -> dict[str, Encoder]:
    names = (module.name for module in pkgutil.iter_modules(encoders.__path__))
    modules = (import_module(f"{encoders.__name__}.{name}") for name in names)
    return {each.name: each for module in modules for each in getattr(module, "ENCODERS", ())}


def published() -> dict[str, Credit]:
    return {credit.name: credit for each in all_encoders().values() for credit in each.published}


@dataclass(frozen=True)
class Weights:
    """A published name, or a local folder with a model.safetensors of the same kind."""

    source: str
    setting: str
    """The recipe's setting that names them, for messages."""
    option: str | None = None
    """What stands before a folder on the command line, where that is not `--set SETTING=`."""

    def credit(self) -> Credit:
        if self.source in published():
            return published()[self.source]
        digest = file_digest(self._local()).hex()
        return Credit(
            name=Path(self.source).name, revision=digest, licence="unknown (local weights)"
        )

    @contextmanager
    def opened(self, prefixes: tuple[str, ...] = ()) -> Iterator[Mapping[str, Array]]:
        """All tensors, or those whose names start with one of `prefixes`, by name."""
        from safetensors import SafetensorError

        with TemporaryDirectory() as scratch:
            is_published = self.source in published()
            path = self._download(prefixes, Path(scratch)) if is_published else self._local()
            try:
                yield Tensors([path], prefixes)
            except SafetensorError as error:
                raise WeightsError(
                    f"{path} is damaged ({error}). Delete it and fetch it anew."
                ) from error

    def tensors(self) -> dict[str, Array]:
        with self.opened() as tensors:
            return dict(tensors)

    def _local(self) -> Path:
        path = Path(self.source).expanduser() / FILE
        if not path.is_file():
            raise WeightsError(
                f"{self.setting}={self.source} is neither a folder with {FILE} in it nor one of "
                f"{', '.join(published())}."
            )
        return path

    def _download(self, prefixes: tuple[str, ...], scratch: Path) -> Path:
        try:
            return download(self.credit(), prefixes, scratch)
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


def frozen_encoder(encoder: Encoder, weights: Weights) -> bytes:
    """The encoder's graph with these weights. It is made once, and then comes from the cache."""

    def build() -> bytes:
        announce(f"Preparing {weights.source}. This is done once: a download, then a few seconds.")
        try:
            return encoder.export(weights)
        except (KeyError, ValueError) as error:
            raise WeightsError(
                f"{weights.source} does not hold weights of the kind that {weights.setting} takes. "
                "`soundmind models` shows the default."
            ) from error

    return cached_graph(encoder.name, encoder.version, weights.credit().revision, build)
