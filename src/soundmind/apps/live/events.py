"""What a live source tells a session, and what the session says besides its predictions."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from soundmind.recording import Array


@dataclass(frozen=True)
class Opened:
    """The source is there, for the first time or again. Blocks of (channels, samples) follow."""

    name: str
    rate: float
    channels: tuple[str, ...]
    after_s: float = 0.0
    """How long it was away."""


@dataclass(frozen=True)
class Dropped:
    """Samples are missing between the last block and the next."""

    duration_s: float


@dataclass(frozen=True)
class Absent:
    """The source is gone, or has yet to appear."""

    message: str


@dataclass(frozen=True)
class Marker:
    """An event to cut a trial around. It may come before or after its samples."""

    text: str | None = None
    """Its code. None stands for any that the model takes."""
    at_s: float | None = None
    """Since the first sample after `Opened`, gaps included. By default, at the next sample."""


@dataclass(frozen=True)
class Notice:
    """Something that happened in a stream, other than a prediction.

    Attributes
    ----------
    event : str
        Its kind, such as "connected", "lost", "alert" or "detected".
    time : float
        In seconds since the first sample, like a prediction's `start` and `stop`.
    message : str
        What happened, in words.
    """

    event: Literal[
        "waiting",
        "connected",
        "dropped",
        "lost",
        "recovered",
        "alert",
        "skipped",
        "repaired",
        "calibrated",
        "uncalibrated",
        "detected",
    ]
    time: float
    message: str


@dataclass(frozen=True)
class Detected(Notice):
    """A detector's event, once it has ended. The further fields are those of `soundmind.Event`."""

    start: float
    stop: float
    label: str
    confidence: float
    level: float


Event: TypeAlias = Opened | Dropped | Absent | Marker | Notice | Array
"""A source's own notice is passed on, at the session's time."""
