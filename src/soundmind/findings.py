"""What users should know about their data or their result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One observation, the files that it concerns, and what to do about it.

    The kinds are listed in docs/audit.md.
    """

    kind: str
    message: str
    files: tuple[str, ...] = ()
    next_step: str | None = None
