"""What a front end is given: a recording, and what comes beside it."""

from pathlib import Path
from typing import Protocol

from soundmind.recording import Recording


class Source(Protocol):
    """An item of a data set, or a part of a file to predict. Its label is not among these."""

    @property
    def recording(self) -> Recording: ...

    @property
    def text(self) -> str | None: ...

    @property
    def face(self) -> Path | None: ...
