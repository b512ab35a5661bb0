"""Speech to text with Whisper (Radford et al. 2022). It loads nothing until it hears something."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from soundmind.cache import download_options, downloaded, hub_client
from soundmind.data.dataset import Item
from soundmind.errors import InputError, WeightsError, import_extra
from soundmind.progress import announce
from soundmind.recording import Array, Recording
from soundmind.signal.resampling import RunningResampler

if TYPE_CHECKING:
    from soundmind.frontend.companions.whisper import Whisper

# A name may come from a stranger's model file, so nothing else is fetched unless the user asks.
REVISIONS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
SIZES = {"tiny": "150 MB", "base": "290 MB", "small": "970 MB"}
LOCAL = "local"
"""Stands for a Whisper in a folder, since a model file holds no path."""
VARIABLE = "SOUNDMIND_WHISPER"
"""In the environment: a folder or a name, to use in place of the Whisper that a model names."""

_RATE, _LONGEST_S = 16_000, 30
_FRAME = 480
# A longer clip is cut at a pause after 20 s, and no piece is too short to give Whisper context.
_EARLIEST_CUT_S, _SHORTEST_PIECE_S, _PAUSE_FRAMES = 20, 5, 10
_SILENT_DB, _LEAST_SWING_DB = -70, 6
_NO_SPEECH = 0.6
# Nobody speaks faster, so more tokens than these are a phrase that Whisper is stuck on.
_MOST_TOKENS_PER_S, _SPARE_TOKENS = 14, 10
_FILES = ("generation_config.json", "tokenizer.json", "model.safetensors")
_OTHER_FILES = (*_FILES, "model-*.safetensors", "vocab.json", "added_tokens.json")
_REPOSITORY = r"\w[\w.-]*/\w[\w.-]*"
_PINNED = re.compile(f"{_REPOSITORY}@[0-9a-f]{{40}}")
_KANA = re.compile("[\u3040-\u30ff]")
# One clip is spread over all cores, and the first call loads the weights.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Transcriber:
    name: str
    """A repository such as openai/whisper-small, or `LOCAL`."""
    revision: str = ""
    language: str = ""
    """A code such as zh. If it is empty, Whisper guesses it for each clip."""
    source: str = field(default="", compare=False)
    """The folder or the name that the user gave for it, if any."""

    @classmethod
    def chosen(cls, checkpoint: str, language: str = "") -> Self:
        """The one that the user names, as a folder or a repository. It may be downloaded now."""
        if Path(checkpoint).expanduser().is_dir():
            return cls(LOCAL, "", language, checkpoint)
        revision = REVISIONS.get(checkpoint) or _downloaded(checkpoint).name
        return cls(checkpoint.partition("@")[0], revision, language, checkpoint)

    @classmethod
    def of_mark(cls, mark: str) -> Self:
        """The reverse of `mark`."""
        checkpoint, _, language = mark.partition(" ")
        name, _, revision = checkpoint.partition("@")
        return cls(name, revision or REVISIONS.get(name, ""), language)

    @property
    def mark(self) -> str:
        """What a table's `transcriber` column says of it, such as `openai/whisper-small zh`."""
        is_known = self.revision == REVISIONS.get(self.name, "")
        return f"{self.name}{'' if is_known else '@' + self.revision} {self.language}".strip()

    def __call__(self, recording: Recording) -> str:
        """What is said, with Chinese in simplified characters. Empty if nobody speaks."""
        texts = []
        for clip in _pieces(recording):
            if may_be_speech(clip):
                with _ONE_AT_A_TIME:
                    texts.append(self._decode(clip))
        return " ".join(filter(None, texts))

    def _decode(self, clip: Array) -> str:
        whisper, spell = _load(self._folder())
        languages = sorted(whisper.languages) or ["en"]
        if self.language and self.language not in languages:
            raise InputError(
                f"Whisper has no language {self.language}. Give one of: {', '.join(languages)}."
            )
        most = round(_MOST_TOKENS_PER_S * len(clip) / _RATE) + _SPARE_TOKENS
        tokens = whisper.tokens(clip, self.language, most=most, no_speech=_NO_SPEECH)
        return simplified(spell(tokens).strip())

    def _folder(self) -> Path:
        """The name may be a stranger's choice, so only `REVISIONS` are downloaded for it."""
        if own := self.source or os.environ.get(VARIABLE):
            if (folder := Path(own).expanduser()).is_dir():
                return folder.absolute()
            return _published(own) if own in REVISIONS else _downloaded(own)
        if REVISIONS.get(self.name) == self.revision:
            return _published(self.name)
        if not _PINNED.fullmatch(f"{self.name}@{self.revision}"):
            raise WeightsError(
                f"The training text came from a Whisper that is not to be found. Set {VARIABLE} "
                "to its folder, or supply the text yourself."
            )
        try:
            return _snapshot(self.name, revision=self.revision, local_files_only=True)
        except (OSError, ValueError) as error:
            raise WeightsError(
                f"The training text came from {self.name}, which is only downloaded if you ask. "
                f"If you trust it, set {VARIABLE}={self.name}. Or supply the text yourself."
            ) from error


def is_automatic(item: Item) -> bool:
    """People's own tables may have a `transcriber` column too, which names a person."""
    checkpoint = (item.transcriber or "").partition(" ")[0]
    return checkpoint in (LOCAL, *REVISIONS) or bool(_PINNED.fullmatch(checkpoint))


def may_be_speech(clip: Array) -> bool:
    """Speech rises and falls. Whisper makes up phrases for silence, hiss and hum, which do not."""
    if len(clip) < 2 * _FRAME:
        return False
    levels_db = 10 * np.log10(_frame_powers(clip) + 1e-12)
    loudest, quiet = np.sort(levels_db)[-2], np.percentile(levels_db, 10)
    return bool(loudest > _SILENT_DB and loudest - quiet > _LEAST_SWING_DB)


def simplified(text: str) -> str:
    """Whisper writes Chinese in either script, as it pleases. Japanese keeps its characters."""
    return text if _KANA.search(text) else _converter().convert(text)


@cache
def _converter() -> Any:
    return import_extra("opencc", "speech").OpenCC("t2s")


def _pieces(recording: Recording) -> Iterator[Array]:
    """Mono clips of up to 30 s. They end where it is quietest, since a word that is cut is lost."""
    start, end, rate = 0, recording.n_samples, recording.rate
    while end - start > _LONGEST_S * rate:
        reach = int(min(_LONGEST_S * rate, end - start - _SHORTEST_PIECE_S * rate))
        clip, earliest = _mono(recording, start, start + reach), _EARLIEST_CUT_S * _RATE
        powers = np.convolve(_frame_powers(clip[earliest:]), np.ones(_PAUSE_FRAMES), "valid")
        cut = earliest + (int(powers.argmin()) + _PAUSE_FRAMES // 2) * _FRAME
        yield clip[:cut]
        start += round(cut * rate / _RATE)
    yield _mono(recording, start, end)


def _frame_powers(clip: Array) -> Array:
    return clip[: len(clip) // _FRAME * _FRAME].reshape(-1, _FRAME).var(axis=1)


def _mono(recording: Recording, start: int, stop: int) -> Array:
    samples = np.hstack(list(recording.blocks(start, stop)))
    mixed = samples.mean(axis=0, keepdims=True, dtype=np.float32)
    return RunningResampler(recording.rate, _RATE, 1, np.float32).push(mixed, last=True)[0]


def _snapshot(name: str, **choice: Any) -> Path:
    options = download_options() | choice
    return Path(hub_client().snapshot_download(name, allow_patterns=list(_OTHER_FILES), **options))


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Those of the hub's client and of the loaders share no base.
        raise WeightsError(
            f"{failure} ({type(error).__name__}). Give --whisper or {VARIABLE} a folder with a "
            "Whisper as transformers saves it, with its tokenizer and its weights as safetensors. "
            "Or supply the text yourself."
        ) from error


@cache
def _published(name: str) -> Path:
    """The folder of one of `REVISIONS`, which is downloaded if it is not in the hub's cache."""
    if folder := downloaded(name, REVISIONS[name], *_FILES):
        return folder
    size = SIZES[name.rpartition("-")[2]]
    announce(f"Downloading {name} ({size}) from huggingface.co. This is done once.")
    place = {"revision": REVISIONS[name], **download_options()}
    with _explained(f"{name} could not be downloaded from huggingface.co"):
        paths = [hub_client().hf_hub_download(name, file, **place) for file in _FILES]
    return Path(paths[0]).parent


@cache
def _downloaded(checkpoint: str) -> Path:
    """The folder of `owner/name` or `owner/name@revision`, which is named for its commit."""
    name, _, revision = checkpoint.partition("@")
    if not re.fullmatch(_REPOSITORY, name):
        raise InputError(
            f"There is no folder {checkpoint}. Give a folder with a Whisper, or its name on "
            "huggingface.co, such as openai/whisper-medium."
        )
    announce(f"Fetching {name} from huggingface.co, unless it is here already.")
    with _explained(f"{checkpoint} is no folder, and could not be downloaded from huggingface.co"):
        return _snapshot(name, revision=revision or None)


@cache
def _load(folder: Path) -> tuple["Whisper", Callable[[list[int]], str]]:
    """The network, and what spells out its tokens. That needs a tokenizer's vocabulary alone."""
    decoder = import_extra("tokenizers", "speech").decoders.ByteLevel()
    from soundmind.frontend.companions.whisper import Whisper

    with _explained(f"The Whisper in {folder} could not be read"):
        if (folder / "tokenizer.json").exists():
            tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
            numbers = tokenizer["model"]["vocab"]
            numbers |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        else:
            numbers = json.loads((folder / "vocab.json").read_bytes())
            numbers |= json.loads((folder / "added_tokens.json").read_bytes())
        whisper = Whisper(folder, numbers)
    pieces = {number: piece for piece, number in numbers.items()}
    return whisper, lambda tokens: decoder.decode([pieces.get(token, "") for token in tokens])
