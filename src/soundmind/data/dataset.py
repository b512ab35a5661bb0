"""A data set: labelled items and what is known about who or what they came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from soundmind.findings import Finding
from soundmind.recording import Modality, Recording
from soundmind.tasks.classes.target import Classes
from soundmind.tasks.target import Target
from soundmind.tasks.trials import Trials


@dataclass(frozen=True, eq=False)
class Item:
    """One thing to classify: a recording, one trial of it, or a span of it."""

    path: str
    """As the table gives it, or relative to the folder, with forward slashes."""
    recording: Recording
    """Already cut to the trial and span."""
    label: str | None
    subject: str | None = None
    session: str | None = None
    source: str | None = None
    fold: str | None = None
    split: str | None = None
    """`train`, `validation` or `test`."""
    trial: int | None = None
    start: float | None = None
    """Seconds from the start of the trial if there is one, or else of the file."""
    stop: float | None = None
    text: str | None = None
    """Empty where nothing is said, and None where it is not known."""
    face: Path | None = None
    transcriber: str | None = None
    """What wrote the text, if `soundmind transcribe` did."""
    other_columns: Mapping[str, str] = field(default_factory=dict)
    """The table's cells that mean nothing to us."""


@dataclass(frozen=True)
class Dataset:
    """Items of one modality. Those without a label are kept, with `label` None."""

    name: str
    items: tuple[Item, ...]
    findings: tuple[Finding, ...] = ()
    """What loading passed over, merged or guessed."""
    channels: tuple[str, ...] = ()
    """The chosen EEG channels that every item has, in the first item's order. Empty for sound."""
    epoch: tuple[float, float] | None = None
    """If items were cut around events: where they start and stop, in seconds after theirs."""
    skip_unreadable: bool = False
    """Whether a file that fails when it is read through is left out, with a finding."""
    inferred: frozenset[str] = frozenset()
    """Which of `subject` and `source` nobody stated: they come from what repeats in the names."""
    questions: Mapping[str, str] = field(default_factory=dict)
    """For `label` or `subject`, if the data can be read in several ways: how to choose one."""
    asked: Target = field(default_factory=Classes)
    """What is to be predicted. `target` adds the classes that the items have."""
    events: Mapping[str, str] = field(default_factory=dict)
    """Event code -> class, if only some events were used."""
    whole_trials: bool | None = None
    """Whether each item is one trial, if the user has said so."""
    task_is_guessed: bool = False
    """If so, classes that are numbers become a quantity where they cannot be split as classes."""
    opened: Mapping[str, Recording] = field(default_factory=dict, repr=False)
    """The whole recording of each path, which a detector needs beside the labelled spans."""

    @property
    def modality(self) -> Modality:
        return self.items[0].recording.modality

    @property
    def has_signals(self) -> bool:
        """False for a table of text alone."""
        return not self.items[0].recording.is_blank

    @property
    def has_text(self) -> bool:
        return any(item.text for item in self.items)

    @cached_property
    def trials(self) -> Trials | None:
        """How the items are cut, if they are trials. Items with a label decide."""
        items = [item for item in self.items if item.label is not None] or self.items
        recordings = [item.recording for item in items]
        return Trials.of(recordings, self.epoch, self.events, whole=self.whole_trials)

    @cached_property
    def target(self) -> Target:
        return self.asked.over([item.label for item in self.items])

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes or tags. A regression has none."""
        return self.target.classes

    @property
    def kinds(self) -> list[str | None]:
        """Each item's class. With numbers or tags, all labelled items are of one kind."""
        are_classes = self.asked.task == "classes"
        return [item.label if are_classes else item.label and "any" for item in self.items]
