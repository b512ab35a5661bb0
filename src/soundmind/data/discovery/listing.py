"""What every source of data is read into before any recording is opened."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from soundmind.errors import raise_together
from soundmind.findings import Finding
from soundmind.phrases import examples
from soundmind.recording import Annotation, Recording
from soundmind.tasks.target import LabelType

_MOST_LISTED_ALIKE = 20


@dataclass(eq=False)
class Row:
    """One line of the table format, still as text."""

    path: str
    origin: object
    """What `soundmind.io.read` opens: a `Path`, or something in memory."""
    cells: dict[str, str] = field(default_factory=dict)
    """By column. An empty `label` means unlabelled; with none, the recording's own are used."""
    place: str = ""
    """Where a table has this row, as `labels.csv, row 3`."""
    events: tuple[Annotation, ...] | None = None
    """From a file beside the recording. They replace the recording's own."""
    gaps: tuple[Annotation, ...] = ()
    """The bad stretches and joins that a file beside the recording marks."""
    eeg_channels: tuple[str, ...] = ()
    """Those that a file beside the recording states to be EEG."""
    bad_channels: tuple[str, ...] = ()
    """Those that it marks as bad."""
    fallback_label: str | None = None
    """A weak guess, for when neither the cells nor the recording give a label."""

    def seconds(self, column: str) -> float | None:
        """The start or the stop, once the cells have been checked."""
        return float(self.cells[column]) if column in self.cells else None


@dataclass
class Listing:
    """The rows of a data set, and all that there is to say about them so far."""

    rows: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unlisted: dict[Path, str] = field(default_factory=dict)
    """Files of the folder that no row names, each with its path in the folder."""
    opened: dict[str, Recording] = field(default_factory=dict)
    """By path. A reader that must open a recording to list its trials leaves it here."""
    event_column: str | None = None
    """The column or tier of the files beside the recordings that gave their labels."""
    event_columns: list[str] = field(default_factory=list)
    """Those that could have, for a message."""
    not_eeg: set[str] = field(default_factory=set)
    """Channels that the layout declares to be something else."""
    is_known_layout: bool = False
    """Whether a layout or a naming scheme has said who or what was recorded."""
    guessed: set[str] = field(default_factory=set)
    """Which of `label` and `subject` were read from the paths without a pattern."""
    inferred: set[str] = field(default_factory=set)
    questions: dict[str, str] = field(default_factory=dict)
    """Like `inferred`, as `Dataset` has them."""
    pattern_is_used: bool = False
    """Whether `--pattern` filled a column or left out a file."""
    label_type: LabelType = "str"
    """Of labels that were given from Python."""
    task: str | None = None
    """None until it is stated, or guessed from the labels."""
    has_lists: bool = False
    """Whether labels came as lists or as several columns, so that their names are exact."""
    strata: list[str] | None = None
    """What stands in for each row's class, where the labels are numbers or tags."""
    _problems: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))

    def note(
        self, kind: str, message: str, files: Iterable[str] = (), next_step: str | None = None
    ) -> None:
        self.findings.append(Finding(kind, message, tuple(dict.fromkeys(files)), next_step))

    def reject(self, row: Row, message: str) -> None:
        """Keep a problem for later, so that one error can list them all."""
        name = str(row.origin) if isinstance(row.origin, Path) else row.path
        cause = message.replace(name, "").replace(row.path, "")
        placed = f"{row.place}: {message}" if row.place else message
        self._problems[cause].setdefault(row.path or row.place, placed)

    def raise_problems(self) -> None:
        lines: list[str] = []
        for alike in self._problems.values():
            if len(alike) <= _MOST_LISTED_ALIKE:
                lines += alike.values()
            else:
                first, *others = alike
                lines.append(
                    f"{alike[first]} The same goes for {len(others):,} more: {examples(others)}."
                )
        raise_together(lines)
