"""What several steps need of a batch of EEG windows, worked out once."""

from functools import cached_property

import numpy as np

from soundmind.features.covariance import broadband_coherency
from soundmind.features.spectra import tapered_spectra
from soundmind.frontend.description import FrontEnd
from soundmind.recording import Array

LINK_EDGES_HZ = (1, 8, 13, 30, 45)
# The matrices grow with the square of the channels, and neighbours in a dense cap nearly agree.
MOST_LINKED_CHANNELS = 40


class Analysis:
    """Its arrays are in single precision, which is twice as fast. No step may change them.

    Each window is scaled to a peak of 1 first, so that no unit can overflow or vanish.
    """

    def __init__(self, windows: Array, front_end: FrontEnd) -> None:
        self._front_end = front_end
        centred = windows - windows.mean(axis=-1, keepdims=True)
        peaks = np.maximum(centred.max(axis=(1, 2)), -centred.min(axis=(1, 2)))
        self.peaks = np.where(peaks > 0, peaks, 1)
        """(windows,): what each was divided by."""
        self.signals: Array = np.empty(windows.shape, np.float32)
        """(windows, channels, samples), each channel less its mean."""
        np.multiply(centred, 1 / self.peaks[:, None, None], out=self.signals, casting="same_kind")
        self.frequencies, self.spectra = tapered_spectra(self.signals, front_end.rate)

    @cached_property
    def power(self) -> Array:
        return np.square(np.abs(self.spectra))

    @cached_property
    def linked_bins(self) -> slice:
        """Those of all the bands in which links between channels are measured."""
        bands = self._front_end.bands_within(LINK_EDGES_HZ)
        return slice(*self.frequencies.searchsorted([bands[0][0], bands[-1][1]]))

    @cached_property
    def coherency(self) -> Array:
        chosen = self._front_end.spread(self.spectra[..., self.linked_bins], MOST_LINKED_CHANNELS)
        return broadband_coherency(chosen)
