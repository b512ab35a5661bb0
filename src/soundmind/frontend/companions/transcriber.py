"""Speech to text with Whisper (Radford et al. 2022). It loads nothing until it hears something."""

import math
import os
import re
import threading
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from soundmind.cache import download_options
from soundmind.errors import InputError, WeightsError, import_extra
from soundmind.progress import announce
from soundmind.recording import Array, Recording
from soundmind.signal.resampling import RunningResampler

if TYPE_CHECKING:
    from soundmind.frontend.companions.whisper import Whisper

# A name may come from a stranger's model file, so nothing but these is ever fetched.
REVISIONS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
SIZES = {"tiny": "150 MB", "base": "290 MB", "small": "970 MB"}
LOCAL = "local"
"""The name of a Whisper that is in the folder which `FOLDER_VARIABLE` names."""
FOLDER_VARIABLE = "SOUNDMIND_WHISPER"

_RATE, _LONGEST_S = 16_000, 30
_FRAME = 480
_SILENT_DB, _LEAST_SWING_DB = -70, 6
_NO_SPEECH = 0.6
# Nobody speaks faster, so more tokens than these are a phrase that Whisper is stuck on.
_MOST_TOKENS_PER_S, _SPARE_TOKENS = 14, 10
_FILES = ("generation_config.json", "tokenizer.json", "model.safetensors")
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

    def __call__(self, recording: Recording) -> str:
        """What is said, with Chinese in simplified characters. Empty if nobody speaks."""
        count = math.ceil(recording.duration_s / _LONGEST_S)
        edges = np.linspace(0, recording.n_samples, count + 1).astype(int).tolist()
        texts = []
        for start, stop in pairwise(edges):
            clip = _mono(recording, start, stop)
            if may_be_speech(clip):
                with _ONE_AT_A_TIME:
                    texts.append(self._decode(clip))
        return " ".join(filter(None, texts))

    def _decode(self, clip: Array) -> str:
        whisper, tokenizer = _load(os.environ.get(FOLDER_VARIABLE) or self.name, self.revision)
        if self.language and self.language not in whisper.languages:
            raise InputError(
                f"Whisper has no language {self.language}. Give one of: "
                f"{', '.join(whisper.languages)}."
            )
        most = round(_MOST_TOKENS_PER_S * len(clip) / _RATE) + _SPARE_TOKENS
        tokens = whisper.tokens(clip, self.language, most=most, no_speech=_NO_SPEECH)
        return simplified(tokenizer.decode(tokens).strip())


def may_be_speech(clip: Array) -> bool:
    """Speech rises and falls. Whisper makes up phrases for silence, hiss and hum, which do not."""
    frames = clip[: len(clip) // _FRAME * _FRAME].reshape(-1, _FRAME)
    if len(frames) < 2:
        return False
    levels_db = 10 * np.log10(frames.var(axis=1) + 1e-12)
    loudest, quiet = np.sort(levels_db)[-2], np.percentile(levels_db, 10)
    return bool(loudest > _SILENT_DB and loudest - quiet > _LEAST_SWING_DB)


def simplified(text: str) -> str:
    """Whisper writes Chinese in either script, as it pleases. Japanese keeps its characters."""
    return text if _KANA.search(text) else _converter().convert(text)


@cache
def _converter() -> Any:
    return import_extra("opencc", "speech").OpenCC("t2s")


def _mono(recording: Recording, start: int, stop: int) -> Array:
    samples = np.hstack(list(recording.blocks(start, stop)))
    mixed = samples.mean(axis=0, keepdims=True, dtype=np.float32)
    return RunningResampler(recording.rate, _RATE, 1, np.float32).push(mixed, last=True)[0]


def _fetched(name: str, revision: str) -> Path:
    """The folder of a published Whisper, which is downloaded if it is not in the hub's cache."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub as hub

    # `auto` fetches the weights alone, so they say nothing about the rest.
    paths = [hub.try_to_load_from_cache(name, file, revision=revision) for file in _FILES]
    if not all(isinstance(path, str) for path in paths):
        size = SIZES[name.rpartition("-")[2]]
        announce(f"Downloading {name} ({size}) from huggingface.co. This is done once.")
        place = {"revision": revision, **download_options()}
        paths = [hub.hf_hub_download(name, file, **place) for file in _FILES]
    return Path(str(paths[0])).parent


@cache
def _load(source: str, revision: str) -> tuple["Whisper", Any]:
    is_local = source == os.environ.get(FOLDER_VARIABLE)
    advice = (
        f"Set {FOLDER_VARIABLE} to a folder with a multilingual Whisper as transformers saves it, "
        "or supply the text yourself."
    )
    if not (Path(source).is_dir() if is_local else REVISIONS.get(source) == revision):
        raise WeightsError(f"The transcriber {source} is not to be found. {advice}")
    tokenizers = import_extra("tokenizers", "speech")
    from soundmind.frontend.companions.whisper import Whisper

    try:
        folder = Path(source) if is_local else _fetched(source, revision)
        whisper = Whisper(folder)
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # Those of the hub's client and of the loaders share no base.
        verb = "read" if is_local else "downloaded from huggingface.co"
        raise WeightsError(
            f"{source} could not be {verb} ({type(error).__name__}). {advice}"
        ) from error
    if not whisper.languages:
        raise WeightsError(f"{source} knows only English. {advice}")
    return whisper, tokenizer
