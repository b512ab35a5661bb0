"""What users should know about their data or their result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """Something that you should know about your data or your result.

    Attributes
    ----------
    kind : str
        Its kind in one word, such as "layout", "skipped" or "channels".
    message : str
        What was observed.
    files : tuple of str
        The files that it concerns.
    next_step : str or None
        What to do about it.

    Examples
    --------
    >>> recording = soundmind.read("new.edf", rate=250)  # the file states its own rate
    >>> [finding.kind for finding in recording.findings]
    ['skipped']
    """

    kind: str
    message: str
    files: tuple[str, ...] = ()
    next_step: str | None = None
