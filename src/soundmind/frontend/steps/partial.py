"""Which EEG channels are linked directly, and not through others: partial coherency."""

from itertools import combinations, combinations_with_replacement

from soundmind.features.covariance import partial_coherency
from soundmind.frontend.analysis import Analysis
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps.coupling import chosen_channels
from soundmind.recording import Array

VERSION = 1
TAKES_ANALYSIS = True


def compute(windows: Array, front_end: FrontEnd, analysis: Analysis) -> Array:
    return partial_coherency(analysis.coherency)


def column_names(front_end: FrontEnd) -> list[str]:
    channels = [front_end.channels[index] for index in chosen_channels(front_end)]
    return [
        *(
            f"{a}_log_unexplained_share" if a == b else f"{a}_{b}_partial_coherency_real"
            for a, b in combinations_with_replacement(channels, 2)
        ),
        *(f"{a}_{b}_partial_coherency_imaginary" for a, b in combinations(channels, 2)),
    ]
