"""Which EEG channels are linked directly, and not through others: partial coherency."""

from itertools import combinations, combinations_with_replacement

from soundmind.features.covariance import broadband_coherency, partial_coherency
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps.coupling import chosen_channels, of_chosen, passed_bins
from soundmind.recording import Array

VERSION = 1
TAKES_SPECTRA = True


def compute(windows: Array, front_end: FrontEnd, frequencies: Array, spectra: Array) -> Array:
    chosen = of_chosen(front_end, spectra)[..., passed_bins(front_end, frequencies)]
    return partial_coherency(broadband_coherency(chosen))


def column_names(front_end: FrontEnd) -> list[str]:
    channels = [front_end.channels[index] for index in chosen_channels(front_end)]
    return [
        *(
            f"{a}_log_unexplained_share" if a == b else f"{a}_{b}_partial_coherency_real"
            for a, b in combinations_with_replacement(channels, 2)
        ),
        *(f"{a}_{b}_partial_coherency_imaginary" for a, b in combinations(channels, 2)),
    ]
