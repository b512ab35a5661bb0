"""A trial's waveform after spatial whitening, in which evoked waves stand out of the background."""

from soundmind.features.responses import smoothly_resampled, sphered
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps.coupling import chosen_channels
from soundmind.recording import Array

VERSION = 1

# Enough for waves up to 18 Hz, and so for flicker that is locked to the trial's start too.
_POINTS_PER_S = 36
_MOST_POINTS = 144


def compute(windows: Array, front_end: FrontEnd) -> Array:
    chosen = windows[:, chosen_channels(front_end)]
    if not front_end.baseline_s:
        chosen -= chosen.mean(axis=-1, keepdims=True)
    signals = sphered(chosen, shrinkage=0.01)
    return smoothly_resampled(signals, _point_count(front_end)).reshape(len(windows), -1)


def column_names(front_end: FrontEnd) -> list[str]:
    count = _point_count(front_end)
    times_ms = [round(1000 * front_end.window_s * (index + 0.5) / count) for index in range(count)]
    channels = [front_end.channels[index] for index in chosen_channels(front_end)]
    return [f"{channel}_whitened_at_{ms}ms" for channel in channels for ms in times_ms]


def _point_count(front_end: FrontEnd) -> int:
    return min(round(_POINTS_PER_S * front_end.window_s), _MOST_POINTS)
