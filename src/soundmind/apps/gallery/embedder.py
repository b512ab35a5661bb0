"""From a recording or a picture to rows of features, or to the reason why it gives none.

Nothing here goes through the cache, so that nothing of a person is kept outside the gallery.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from soundmind.apps.gallery.file import Embedding, Trait
from soundmind.errors import InputError
from soundmind.frontend.companions.face import embed_face
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.faults import SURVEY_BANDS_HZ, Fault
from soundmind.frontend.steps import signature, timbre, versions
from soundmind.graphs import Graph
from soundmind.io.pictures import Video, is_video, picture_files, read_photograph
from soundmind.learn.matching import template_of, thinned
from soundmind.recording import Array, Recording
from soundmind.runtime.model_file import read_model_file
from soundmind.runtime.parts import Part
from soundmind.signal.filters import design_filter
from soundmind.storage import file_digest

_SHORTEST_S = {"eeg": 2.0, "sound": 0.5}
_LEAST_USABLE_SHARE = 0.25
# Of `signature.agreement` times the duration. Channels on one head share a reference and a brain,
# whereas those of independent noise reach a third of this on average, and hardly ever all of it.
_CHANCE_AGREEMENT = 16.0
# The most by which the density of white noise differs between bands, as a natural logarithm.
_WHITE_RANGE = 0.7
# Speech rises and falls with its syllables. Hiss, hum and rumble keep their level.
_STEADY_LEVEL = 15.0
_MOST_PHOTOGRAPHS, _VIDEO_FRAMES = 64, 8
_FAULTS = {
    Fault.FLAT: "is flat or silent",
    Fault.CLIPPED: "is clipped or railed",
    Fault.NOISE: "is only noise",
}


class UnusableError(InputError):
    """Input that was read, but in which there is nobody to recognise."""


def trait_of(source: Recording | Path) -> Trait:
    if isinstance(source, Path):
        return "face"
    return "eeg" if source.modality == "eeg" else "voice"


def default_front_end(trait: Trait, channels: Sequence[str]) -> FrontEnd:
    if trait == "voice":
        return FrontEnd(
            modality="sound", rate=16_000, window_s=2, hop_s=1, steps=versions("timbre")
        )
    return FrontEnd(
        modality="eeg",
        channels=tuple(channels),
        rate=128,
        sections=design_filter(128, (0, 45), (50, 60)),
        window_s=4,
        hop_s=2,
        steps=versions("signature"),
    )


class Embedder:
    """Reads one trait. Several threads may use it at once."""

    def __init__(self, embedding: Embedding, face_encoder: bytes | None) -> None:
        self._embedding, self._face_encoder = embedding, face_encoder

    def rows(self, source: Recording | Path) -> Array:
        """A row for each window, photograph or frame that is fit to judge by."""
        if isinstance(source, Path):
            return self._faces(source)
        # With a model too, the built-in features judge the signal's quality.
        rows = self._usable_rows(source)
        if not self._embedding.model:
            return rows
        extractor, learner = self._model
        embedded = [
            learner(arrays)["embedding"][arrays["fault"] != Fault.FLAT]
            for arrays in extractor.extract(Part(source))
        ]
        if not sum(map(len, embedded)):
            raise UnusableError(f"{source.name} has no window that the model can use")
        return np.vstack(embedded)

    def _usable_rows(self, recording: Recording) -> Array:
        """The built-in features of the windows that have no fault."""
        front_end = self._extractor.front_end
        if lacking := [name for name in front_end.channels if name not in recording.channels]:
            raise InputError(
                f"{recording.name} lacks {', '.join(lacking)}, which the gallery was enrolled "
                "with. Use the same headset, or pass --channel-names if the file names none."
            )
        batches = list(self._extractor.extract(Part(recording)))
        rows, faults, spectra, starts_s, stops_s = (
            np.concatenate([batch[name] for batch in batches])
            for name in (*front_end.steps, "fault", "spectrum", "start_s", "stop_s")
        )
        window_s, shortest_s = float((stops_s - starts_s).max()), _SHORTEST_S[front_end.modality]
        if window_s < 0.95 * shortest_s:
            raise UnusableError(f"{recording.name} is shorter than {shortest_s:g} s")
        if front_end.modality == "sound":
            level = rows[:, timbre.column_names(front_end).index("mfcc0_sd")]
            faults[(faults == Fault.NONE) & (level < _STEADY_LEVEL)] = Fault.NOISE
        else:
            # The signature leaves out a railed channel, and tense muscles look white from 4 Hz up.
            is_white = (faults == Fault.NOISE).mean() > 0.5 and _is_white(spectra)
            faults[faults != Fault.FLAT] = Fault.NOISE if is_white else Fault.NONE
            faults[np.isnan(rows).all(axis=1)] = Fault.FLAT
        usable = faults == Fault.NONE
        if usable.mean() < _LEAST_USABLE_SHARE:
            fault = Fault(int(np.bincount(faults[~usable]).argmax()))
            raise UnusableError(f"{recording.name} {_FAULTS[fault]}")
        usable_s = window_s + (usable.sum() - 1) * front_end.hop_s
        if front_end.modality == "eeg" and _are_unrelated(rows[usable], front_end, usable_s):
            raise UnusableError(f"{recording.name} is only noise: its channels share nothing")
        return rows[usable]

    def _faces(self, path: Path) -> Array:
        found = (
            embed_face(picture, self._face_graph, find=self._embedding.find_faces)
            for picture in _pictures(path)
            if np.ptp(picture)
        )
        rows = [vectors["face_bands"] for vectors in found if vectors]
        if not rows:
            raise UnusableError(f"no face was found in {path}")
        return np.stack(rows)

    @cached_property
    def _extractor(self) -> Extractor:
        assert self._embedding.front_end
        return Extractor(self._embedding.front_end, {})

    @cached_property
    def _face_graph(self) -> Graph:
        assert self._face_encoder
        return Graph(self._face_encoder)

    @cached_property
    def _model(self) -> tuple[Extractor, Graph]:
        path = Path(self._embedding.model or "")
        if not path.is_file() or file_digest(path).hex() != self._embedding.model_sha256:
            raise InputError(
                f"The gallery was enrolled with the model {path}, which is gone or has changed. "
                "Put it back, or enrol everybody in a new gallery."
            )
        file = read_model_file(path)
        return Extractor(file.manifest.front_end, file.encoders), Graph(file.learner)


def _is_white(spectra: Array) -> bool:
    densities = spectra.mean(axis=(0, 1)) - np.log(np.ptp(SURVEY_BANDS_HZ["eeg"], axis=1))
    return bool(np.ptp(densities) < _WHITE_RANGE)


def _are_unrelated(rows: Array, front_end: FrontEnd, duration_s: float) -> bool:
    """One channel has no partner, so it cannot be judged in this way."""
    by_pair = signature.agreement(template_of(rows)[None], front_end)
    return front_end.width > 1 and by_pair.max() * duration_s < _CHANCE_AGREEMENT


def _pictures(path: Path) -> Iterable[Array]:
    files = picture_files(path)
    if not is_video(files[0]):
        return map(read_photograph, thinned(np.array(files), _MOST_PHOTOGRAPHS))
    video = Video(path)
    return map(video.frame_at, (np.arange(_VIDEO_FRAMES) + 0.5) * video.duration_s / _VIDEO_FRAMES)
