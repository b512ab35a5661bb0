"""The arrays of all windows, as the fields of one memory-mapped file of records."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.recording import Array


class Records(Mapping[str, Array]):
    """Sent to another process, it opens the same file there instead of being copied."""

    def __init__(
        self, path: Path, record: np.dtype[np.void], digest: str, owner: object = None
    ) -> None:
        self.path, self.record = path, record
        self.digest = digest
        """Stands for the content."""
        self._owner = owner
        self._names = [name for name in record.names or () if name != "span"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self.path, self.record, self.digest)

    def __getitem__(self, name: str) -> Array:
        if name not in self._names:
            raise KeyError(name)
        return self.table[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def table(self) -> Array:
        return np.memmap(self.path, self.record, "r").view(np.ndarray)
