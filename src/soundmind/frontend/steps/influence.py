"""How far each EEG channel's past predicts each channel's present: vector autoregression."""

from soundmind.features.dynamics import autoregression
from soundmind.frontend.analysis import Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps.lags import MOST_CHANNELS, directed_names
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True

# The very last samples would predict a filtered signal by its smoothness alone.
_LAGS = (3, 6)


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    chosen = front_end.spread(analysis.signals, MOST_CHANNELS)
    return autoregression(chosen, _LAGS).reshape(len(windows), -1)


def column_names(front_end: FrontEnd) -> list[str]:
    return directed_names(front_end, _LAGS, "autoregression")
