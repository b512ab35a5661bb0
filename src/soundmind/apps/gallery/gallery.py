"""Enrol, identify, verify and forget."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from soundmind.apps.gallery.file import Contents, Trait, read_gallery, sole_writer, write_gallery
from soundmind.apps.gallery.judge import Decision, Judge
from soundmind.apps.gallery.samples import Sample, list_samples, sources_in
from soundmind.apps.gallery.thresholds import FALSE_ACCEPTS, Threshold
from soundmind.data.names.people import id_key
from soundmind.data.options import DataOptions
from soundmind.encoders.mobilenet import MOBILENET
from soundmind.errors import InputError, OnFailure, all_or_raise, attempting
from soundmind.io import Reading, read
from soundmind.phrases import examples
from soundmind.progress import track
from soundmind.runtime.model_file import model_path

FilePath = str | PathLike[str]


@dataclass(frozen=True)
class Enrolment:
    enrolled: Mapping[str, Sequence[Trait]]
    """Who was added, or added to, and with what."""
    refused: Sequence[str]
    """The recordings and pictures that were not fit to enrol, each with the reason."""


class Probing(Reading, total=False):
    face: FilePath | None
    """A photograph, a folder of them or a video of the same person."""
    voice: FilePath | None
    threshold: float | None
    """In place of the gallery's own."""
    false_accepts: float


class Gallery:
    """The people in one file. Each call sees what other processes have written to it since.

    `path` need not exist before `enroll`. All spellings of a name, such as `P-01` and `p1`, are
    one person, who keeps the first. For example:

        gallery = Gallery("staff.gallery")
        gallery.enroll("people/")
        gallery.identify("probe.edf").label
    """

    def __init__(self, path: FilePath) -> None:
        # Replacing a link would leave the file behind it as it was, forgotten people included.
        self.path = Path(path).expanduser().resolve()
        self._loaded: tuple[object, Judge] | None = None

    @property
    def people(self) -> list[str]:
        return self._judge().contents.people

    def thresholds(self, false_accepts: float = FALSE_ACCEPTS) -> dict[str, Threshold]:
        """Those of `identify` for a long probe, for each set of traits that enough people have."""
        judge = self._judge()
        return {
            "+".join(traits): judge.threshold(traits, false_accepts, -1, whole_gallery=True)
            for traits in judge.strangers
        }

    def enroll(
        self,
        data: Any,
        *,
        person: str | None = None,
        people: Iterable[object] | None = None,
        model: FilePath | None = None,
        mobilenet: FilePath = MOBILENET.default,
        find_faces: bool = True,
        **options: Any,
    ) -> Enrolment:
        """Add people, or add to them. The file is made if there is none.

        `data` is what `soundmind.train` takes, or photographs and videos. It is all of one
        `person`, or `people` has a name for each array, or else subjects, labels or folders name
        them. `options` are those of `DataOptions`.
        """
        from soundmind.apps.gallery.enrolment import Choices, with_samples

        if person is not None and not person.strip():
            raise InputError("The person's name is empty. Give one.")
        reading = DataOptions.of(options)
        listed = list_samples(data, reading, person, people)
        model_file = model_path(model) if model else None
        choices = Choices(
            listed.channels, model_file, str(mobilenet), find_faces, reading.skip_unreadable
        )
        with sole_writer(self.path):
            before = read_gallery(self.path) if self.path.exists() else Contents()
            samples = _named_as_enrolled(listed.samples, before.people)
            contents, taken, refused = with_samples(before, samples, choices)
            write_gallery(self.path, contents)
        traits = defaultdict(set)
        for sample in taken:
            traits[sample.person].add(sample.trait)
        refused += listed.refused
        return Enrolment({name: sorted(own) for name, own in sorted(traits.items())}, refused)

    def identify(self, source: Any, **options: Unpack[Probing]) -> Decision:
        """Who this recording, array, photograph, folder of photographs or video is, if anybody."""
        return self._decide(source, None, options)

    def identify_each(
        self, sources: Sequence[Any], *, on_failure: OnFailure = None, **options: Unpack[Probing]
    ) -> list[Decision]:
        """`identify` for each source.

        `on_failure` is given the error of each source that cannot be used, and the others are
        decided. Without it, one error lists them all.
        """
        if len(sources) > 1 and (options.get("face") or options.get("voice")):
            raise InputError("--face and --voice belong to one person. Give one file with them.")
        identify = attempting(lambda source: self.identify(source, **options))
        return all_or_raise(map(identify, track(sources, "Identifying")), on_failure)

    def verify(self, person: str, source: Any, **options: Unpack[Probing]) -> Decision:
        """Whether it is this person. The decision is true if so, and false if not."""
        return self._decide(source, self._spellings(person, self.people)[0], options)

    def forget(self, person: str) -> list[str]:
        """Remove their templates, and set the thresholds again without them.

        Returns the names that were removed: a gallery of format 1 may hold several spellings.
        """
        from soundmind.apps.gallery.enrolment import without_people

        self._judge()  # A wrong path is refused before a lock is made there.
        with sole_writer(self.path):
            contents = read_gallery(self.path)
            names = self._spellings(person, contents.people)
            write_gallery(self.path, without_people(contents, names))
        self._loaded = None
        return names

    def _decide(self, source: Any, claimed: str | None, options: Probing) -> Decision:
        if unknown := options.keys() - Probing.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        judge = self._judge()
        reading = {name: options.get(name) for name in Reading.__annotations__}
        parts = sources_in(source, **reading)
        if face := options.get("face"):
            parts.append(Path(face).expanduser())
        if voice := options.get("voice"):
            parts.append(read(voice, modality="sound", encoding=options.get("encoding")))
        return judge.decide(
            str(source) if isinstance(source, str | PathLike) else "data in memory",
            parts,
            claimed,
            given=options.get("threshold"),
            aim=options.get("false_accepts", FALSE_ACCEPTS),
        )

    def _judge(self) -> Judge:
        status = self.path.stat() if self.path.exists() else None
        version = status and (status.st_ino, status.st_mtime_ns, status.st_size)
        if self._loaded is None or self._loaded[0] != version:
            self._loaded = version, Judge(read_gallery(self.path))
        return self._loaded[1]

    def _spellings(self, person: str, people: Sequence[str]) -> list[str]:
        """The enrolled names that mean this person, with the one that was typed first."""
        names = [name for name in people if id_key(name) == id_key(person)]
        if not names:
            raise InputError(
                f"{person} is not in {self.path}. It has {examples(people, 8) or 'nobody'}."
            )
        return sorted(names, key=lambda name: name != _tidy(person))


def _named_as_enrolled(samples: Sequence[Sample], people: Sequence[str]) -> list[Sample]:
    """The samples, each under the spelling that the gallery has or else that comes first."""
    enrolled, spellings = set(people), {id_key(name): name for name in reversed(people)}
    named = []
    for sample in samples:
        name = _tidy(sample.person)
        usual = spellings.setdefault(id_key(name), name)
        named.append(Sample(name if name in enrolled else usual, sample.source))
    return named


def _tidy(name: str) -> str:
    """A folder's name on macOS and the same name typed differ in how accents are stored."""
    return unicodedata.normalize("NFC", name.strip())
