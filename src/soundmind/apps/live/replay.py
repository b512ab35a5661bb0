"""A recording, played as if it were being made."""

import time
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from soundmind.apps.live.events import Dropped, Event, Marker, Opened
from soundmind.errors import InputError
from soundmind.recording import Recording

_CHUNK_S = 0.05


def replay(
    recording: Recording, *, speed: float = 1.0, markers: Iterable[Marker] = ()
) -> Iterator[Event]:
    """Each chunk comes when its last sample would have. An infinite `speed` never waits.

    Like a device's buffer, it gives a reader who has fallen behind all that is due at once.
    """
    if not speed > 0:
        raise InputError(f"A file cannot play at speed {speed:g}. Give 1, more, or inf.")
    yield Opened(recording.name, recording.rate, recording.channels)
    size = max(1, round(_CHUNK_S * recording.rate))
    coming = deque(sorted(markers, key=lambda marker: marker.at_s or 0))
    began, position = time.monotonic(), 0
    for start, stop in recording.stretches():
        if start:
            yield Dropped((start - position) / recording.rate)
        position = start
        for block in recording.blocks(start, stop):
            while block.size:
                due = (time.monotonic() - began + 1e-9) * speed * recording.rate - position
                chunk, block = np.hsplit(block, [int(min(max(due, size), block.shape[1]))])
                position += chunk.shape[1]
                if (wait_s := began + position / recording.rate / speed - time.monotonic()) > 0:
                    time.sleep(wait_s)
                while coming and (coming[0].at_s or 0) * recording.rate <= position:
                    yield coming.popleft()
                yield chunk
    yield from coming
