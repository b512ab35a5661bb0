"""How much the service takes from its clients."""

from dataclasses import dataclass

from soundmind.errors import InputError

MOST_MESSAGE_BYTES = 2**20
MOST_CLIENTS = 128
"""Uploads and WebSockets under way at one time."""
SILENT_CLIENT_S = 60.0
"""A client that sends nothing for this long gives up its place."""


@dataclass(frozen=True)
class Limits:
    upload_mb: float = 100.0
    duration_s: float = 3600.0
    """Of an upload, once decoded."""

    def __post_init__(self) -> None:
        if not all(0 < limit < float("inf") for limit in (self.upload_mb, self.duration_s)):
            raise InputError("The limits on an upload's size and duration must be above 0.")

    @property
    def upload_bytes(self) -> int:
        return round(self.upload_mb * 1e6)
