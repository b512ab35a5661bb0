"""A share of memory for which threads take turns, so that more cores do not mean more memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Allowance:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._free_bytes = most_bytes
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, wanted_bytes: int) -> Iterator[None]:
        """Wait until so much is free. Work that needs more than there is runs alone."""
        taken = min(wanted_bytes, self._most_bytes)
        with self._changed:
            self._changed.wait_for(lambda: self._free_bytes >= taken)
            self._free_bytes -= taken
        try:
            yield
        finally:
            with self._changed:
                self._free_bytes += taken
                self._changed.notify_all()
