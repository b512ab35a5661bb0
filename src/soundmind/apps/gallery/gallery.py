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
from soundmind.keywords import DataKeywords, spelled_out
from soundmind.phrases import examples
from soundmind.progress import track
from soundmind.runtime.model_file import model_path

FilePath = str | PathLike[str]


@dataclass(frozen=True)
class Enrolment:
    """What `Gallery.enroll` did.

    Attributes
    ----------
    enrolled : dict
        Who was added, or added to, and with which traits.
    refused : sequence of str
        The recordings and pictures that were not fit to enrol, each with the reason.
    """

    enrolled: Mapping[str, Sequence[Trait]]
    refused: Sequence[str]


class Probing(Reading, total=False):
    """The keywords of `identify` and `verify`, beside those of `Reading`.

    Attributes
    ----------
    face : path, optional
        A photograph, a folder of them or a video of the same person.
    voice : path, optional
        A recording of the same person's voice.
    threshold : float, optional
        Accept above this score, from -1 to 1, in place of the gallery's own threshold.
    false_accepts : float, optional
        The share of strangers that the threshold aims to let through, by default 0.01.
    """

    face: FilePath | None
    voice: FilePath | None
    threshold: float | None
    false_accepts: float | None


class Gallery:
    """The people in one file, who can be recognised by their EEG, face or voice.

    Each call sees what other processes have written to the file since. All spellings of a name,
    such as `P-01` and `p1`, are one person, who keeps the first.

    Parameters
    ----------
    path : path
        The gallery's file. It need not exist before `enroll`.

    Methods
    -------
    enroll, forget
        Add and remove people.
    identify, identify_each, verify
        Say who somebody is, or whether they are who they claim to be.
    thresholds
        Show the scores above which people are accepted.

    Examples
    --------
    >>> gallery = soundmind.Gallery("staff.gallery")
    >>> gallery.people
    ['ann', 'ben', 'cai', 'dev', 'eva', 'fay', 'gus', 'hal', 'ida']
    >>> gallery.identify("ann.edf").label
    'ann'
    """

    def __init__(self, path: FilePath) -> None:
        # Replacing a link would leave the file behind it as it was, forgotten people included.
        self.path = Path(path).expanduser().resolve()
        self._loaded: tuple[object, Judge] | None = None

    @property
    def people(self) -> list[str]:
        """The names of all who are enrolled."""
        return self._judge().contents.people

    def thresholds(self, false_accepts: float = FALSE_ACCEPTS) -> dict[str, Threshold]:
        """Give the thresholds that `identify` uses for a long probe.

        Parameters
        ----------
        false_accepts : float
            The share of strangers, from 0 to 1, that a threshold aims to let through.

        Returns
        -------
        dict of Threshold
            One for each set of traits that enough people have, such as "eeg" or "eeg+face".

        Examples
        --------
        >>> soundmind.Gallery("staff.gallery").thresholds(false_accepts=0.05)["eeg"].aim
        0.05
        """
        judge = self._judge()
        return {
            "+".join(traits): judge.threshold(traits, false_accepts, -1, whole_gallery=True)
            for traits in judge.strangers
        }

    @spelled_out
    def enroll(
        self,
        data: Any,
        *,
        person: str | None = None,
        people: Iterable[object] | None = None,
        model: FilePath | None = None,
        mobilenet: FilePath = MOBILENET.default,
        find_faces: bool = True,
        **options: Unpack[DataKeywords],
    ) -> Enrolment:
        """Add people, or add to them. The file is made if there is none.

        Parameters
        ----------
        data : path, array, list, MNE Raw or Epochs, or DataFrame
            What `train` takes, or photographs and videos. Without `person` or `people`, its
            subjects, labels or folders name the people.
        person : str, optional
            Says that all of the data is this person.
        people : iterable, shape (items,), optional
            For data in memory: the name that belongs to each array.
        model : path, optional
            A trained model, whose embedding is used in place of the built-in features.
        mobilenet : str or path
            The weights of the face encoder: a folder, or a name on huggingface.co.
        find_faces : bool
            Whether to look for the face in each picture. Pass False if they are cropped already.
        **options
            How to find and read the data.

        Returns
        -------
        Enrolment
            Who was enrolled with what, and which files were refused and why.

        Examples
        --------
        >>> soundmind.Gallery("visitors.gallery").enroll("ann.edf", person="ann").enrolled
        {'ann': ['eeg']}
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

    @spelled_out
    def identify(self, source: Any, **options: Unpack[Probing]) -> Decision:
        """Say who this is, if anybody in the gallery.

        Parameters
        ----------
        source : path, array or MNE Raw
            A recording, a (channels, samples) array, a photograph, a folder of them or a video.
        **options
            How to read it, further traits of the same person, and the threshold.

        Returns
        -------
        Decision
            Its `label` is the person, or None for a stranger. Its `scores` run from -1 to 1.

        Examples
        --------
        >>> soundmind.Gallery("staff.gallery").identify("ann.edf").label
        'ann'
        """
        return self._decide(source, None, options)

    @spelled_out
    def identify_each(
        self, sources: Sequence[Any], *, on_failure: OnFailure = None, **options: Unpack[Probing]
    ) -> list[Decision]:
        """Say who each source is.

        Parameters
        ----------
        sources : sequence
            Each is as for `identify`.
        on_failure : callable, optional
            Is called with the InputError of each source that cannot be used, and the others are
            decided. Without it, one error lists all such sources.
        **options
            How to read them, and the threshold.

        Returns
        -------
        list of Decision
            In the order of the sources.

        Examples
        --------
        >>> decisions = soundmind.Gallery("staff.gallery").identify_each(["ann.edf", "new.edf"])
        >>> [decision.label for decision in decisions]
        ['ann', None]
        """
        if len(sources) > 1 and (options.get("face") or options.get("voice")):
            raise InputError("--face and --voice belong to one person. Give one file with them.")
        identify = attempting(lambda source: self.identify(source, **options))
        return all_or_raise(map(identify, track(sources, "Identifying")), on_failure)

    @spelled_out
    def verify(self, person: str, source: Any, **options: Unpack[Probing]) -> Decision:
        """Check that this is the person whom it claims to be.

        Parameters
        ----------
        person : str
            The name that they are enrolled under.
        source : path, array or MNE Raw
            As for `identify`.
        **options
            How to read it, further traits of the same person, and the threshold.

        Returns
        -------
        Decision
            It is true if they are accepted, and false if not.

        Examples
        --------
        >>> gallery = soundmind.Gallery("staff.gallery")
        >>> bool(gallery.verify("ann", "ann.edf")), bool(gallery.verify("ben", "ann.edf"))
        (True, False)
        """
        return self._decide(source, self._spellings(person, self.people)[0], options)

    def forget(self, person: str) -> list[str]:
        """Remove a person's templates, and set the thresholds again without them.

        Parameters
        ----------
        person : str
            The name that they are enrolled under.

        Returns
        -------
        list of str
            The names that were removed. A gallery of format 1 may hold several spellings.

        Examples
        --------
        >>> soundmind.Gallery("staff.gallery").forget("Fay")
        ['fay']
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
            aim=FALSE_ACCEPTS if (aim := options.get("false_accepts")) is None else aim,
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
