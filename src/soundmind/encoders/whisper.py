"""The first layers of Whisper's audio encoder (Radford et al. 2022), which hear voices best."""

from soundmind.encoders.encoder import Encoder, Weights
from soundmind.frontend.companions.transcriber import REVISIONS
from soundmind.runtime.model_file import Credit

_PUBLISHED = tuple(
    Credit(name=name, revision=REVISIONS[name], licence="Apache-2.0")
    for name in ("openai/whisper-small", "openai/whisper-base", "openai/whisper-tiny")
)


def _export(weights: Weights) -> bytes:
    from soundmind.nets.pretrained.embeddings import WhisperEmbedding

    return WhisperEmbedding(weights.tensors(WhisperEmbedding.prefixes)).export()


def _export_deep(weights: Weights) -> bytes:
    from soundmind.nets.pretrained.embeddings import DeepWhisperEmbedding

    return DeepWhisperEmbedding(weights.tensors(DeepWhisperEmbedding.prefixes)).export()


_OUTPUTS = (*(f"whisper_neurons_{n}" for n in (4, 5, 6)), "whisper_early", "whisper_middle")
WHISPER = Encoder("whisper", _PUBLISHED, _export, version=4, outputs=_OUTPUTS)
DEEP_WHISPER = Encoder(
    "deep_whisper", _PUBLISHED, _export_deep, version=4, outputs=(*_OUTPUTS, "whisper_late")
)
ENCODERS = (WHISPER, DEEP_WHISPER)
