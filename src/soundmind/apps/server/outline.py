"""A recording, thinned out for drawing."""

from dataclasses import dataclass

import numpy as np

from soundmind.frontend.description import FrontEnd
from soundmind.recording import Recording

_COLUMNS = 1000
_MOST_CHANNELS = 8


@dataclass(frozen=True)
class Outline:
    """The least and the greatest sample of each channel in equal spans of time."""

    duration_s: float
    channels: list[str]
    low: list[list[float]]
    high: list[list[float]]


def outline(recording: Recording, front_end: FrontEnd) -> Outline:
    """Sound is mixed down. Of EEG, a few of the model's channels are taken, evenly spread."""
    # A channel that the file lacks is interpolated for the model, and has nothing to draw.
    present = [name for name in front_end.channels if name in recording.channels]
    count = min(len(present), _MOST_CHANNELS)
    names = [present[number * len(present) // count] for number in range(count)]
    rows = [recording.channels.index(name) for name in names]
    width = min(_COLUMNS, recording.n_samples)
    low = np.full((len(rows) or 1, width), np.inf)
    high, position = -low, 0
    for block in recording.blocks():
        shown = block[rows] if rows else block.mean(axis=0, keepdims=True, dtype=np.float64)
        columns = np.arange(position, position + block.shape[1]) * width // recording.n_samples
        firsts = np.flatnonzero(np.diff(columns, prepend=-1))
        for edge, extreme in ((low, np.minimum), (high, np.maximum)):
            known = edge[:, columns[firsts]]
            edge[:, columns[firsts]] = extreme(known, extreme.reduceat(shown, firsts, axis=1))
        position += block.shape[1]
    # An item of text alone has no samples.
    low, high = np.nan_to_num([low, high], posinf=0, neginf=0)
    return Outline(recording.duration_s, names or ["sound"], low.tolist(), high.tolist())
