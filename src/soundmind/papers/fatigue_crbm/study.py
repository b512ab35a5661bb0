"""The comparisons of Dong and Gao 2025, by scalp region, as tables for the report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from soundmind.errors import InputError
from soundmind.features.fatigue import FATIGUE_FEATURES
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.learn.inner_folds import inner_folds
from soundmind.learn.ridge.feature_maps import Standardised
from soundmind.papers.fatigue_crbm.learner import (
    ARRAY,
    FatigueLearner,
    hide_labels,
    new_shallow,
    thin,
)
from soundmind.papers.fatigue_crbm.recipe import FatigueSettings
from soundmind.progress import in_parallel
from soundmind.recording import Array
from soundmind.rows import mean_by
from soundmind.signal.electrodes import REGIONS, select
from soundmind.tasks.target import log_of

_HJORTH = {"HA": "hjorth_activity", "HM": "hjorth_mobility"}
_ENTROPIES = {
    "AE": "approximate_entropy",
    "SE": "sample_entropy",
    "FE": "fuzzy_entropy",
    "WE": "wavelet_entropy",
}
FEATURE_SETS = {
    f"{first}+PSD+{last}": (_HJORTH[first], "welch_power", _ENTROPIES[last])
    for first, last in product(_HJORTH, _ENTROPIES)
}
_CLASSIFIERS = {"SVM": "svm", "forest": "forest", "k-NN": "knn"}
_ON_THE_CRBM = {"C-RBM + CNN": "cnn", "C-RBM + SVM": "svm"}
_INNER_FOLDS = 2
# The study makes about 2,000 fits, and each sees only three features of a few channels.
_MOST_WINDOWS = 1000


def regions_of(channels: Sequence[str]) -> dict[str, list[int]]:
    """The numbers of each region's channels. Channels without 10-20 names are one region."""
    found = {}
    for region in REGIONS:
        with suppress(InputError):
            found[region] = [channels.index(name) for name in select(channels, [region])]
    return found or {"all channels": list(range(len(channels)))}


@dataclass(frozen=True)
class RegionStudy:
    """Results are counted as (..., 2, classes): the items that were right, and all items."""

    settings: FatigueSettings
    regions: Mapping[str, Sequence[int]]
    folds: Sequence[FoldWindows]
    seed: int

    def features_table(self) -> dict[str, Any]:
        """Regions and classifiers by feature sets, and what picking the best of them is worth."""
        jobs = list(product(self.folds, self.regions.values()))
        counts = np.array(list(in_parallel(self._feature_cells, jobs, "Comparing feature sets")))
        # From (folds x regions, cells, inner or outer, ...) to two of (folds, all cells, ...).
        inner, outer = np.moveaxis(counts.reshape(len(self.folds), -1, *counts.shape[2:]), 2, 0)
        picks = _accuracy(inner).argmax(axis=1)
        picked = _accuracy(outer[np.arange(len(picks)), picks].sum(axis=0))
        best = int(_accuracy(inner.sum(axis=0)).argmax())
        return {
            "title": "Regions, feature sets and classifiers",
            "note": (
                f"Picking a cell on each fold's training data gives {picked:.1%} on its test data. "
                "Quote that figure: the best of so many cells is partly luck. The marked cell did "
                "best on the inner folds. HA and HM are Hjorth activity and mobility, PSD is Welch "
                "power, and AE, SE, FE and WE are approximate, sample, fuzzy and wavelet entropy."
            ),
            "row_names": [", ".join(names) for names in product(self.regions, _CLASSIFIERS)],
            "column_names": list(FEATURE_SETS),
            "values": _accuracy(outer.sum(axis=0)).reshape(-1, len(FEATURE_SETS)).tolist(),
            "highlight": list(divmod(best, len(FEATURE_SETS))),
            "picked_balanced_accuracy": float(picked),
        }

    def crbm_table(self) -> dict[str, Any]:
        """The whole learner on each region alone, ending in the CNN or in the SVM."""
        jobs = list(product(self.folds, self.regions.values(), _ON_THE_CRBM.values()))
        counts = np.array(list(in_parallel(self._learner_cell, jobs, "Comparing regions")))
        pooled = counts.reshape(len(self.folds), len(self.regions), -1, *counts.shape[1:]).sum(0)
        return {
            "title": "C-RBM with the CNN and with the SVM",
            "note": "The whole learner, refitted on the channels of one region. No cell is picked.",
            "row_names": list(self.regions),
            "column_names": list(_ON_THE_CRBM),
            "values": _accuracy(pooled).tolist(),
            "highlight": None,
        }

    def _feature_cells(self, job: tuple[FoldWindows, Sequence[int]]) -> Array:
        """Each cell's counts on the inner folds and on the test side."""
        (train, test), channels = job
        train = hide_labels(train, self.settings.hide_labels, seed=self.seed)
        train = thin(train.labelled(), _MOST_WINDOWS, seed=self.seed)
        folds = [*inner_folds(train, _INNER_FOLDS, seed=self.seed), (train, test)]
        cells = []
        for classifier, features in product(_CLASSIFIERS.values(), FEATURE_SETS.values()):
            narrowed = [[_narrowed(side, channels, features) for side in pair] for pair in folds]
            *inner, outer = (self._shallow_counts(classifier, *pair) for pair in narrowed)
            cells.append([sum(inner), outer])
        return np.array(cells)

    def _shallow_counts(self, classifier: str, train: Windows, test: Windows) -> Array:
        standardised = Standardised(train, (ARRAY,))
        gain = np.float32(np.sqrt(train.arrays[ARRAY].shape[1]))
        shallow = new_shallow(classifier, self.settings, self.seed)
        shallow.fit(standardised(train) * gain, train.y, train.weights())
        return _counts(test, shallow.scores(standardised(test) * gain))

    def _learner_cell(self, job: tuple[FoldWindows, Sequence[int], str]) -> Array:
        (train, test), channels, classifier = job
        train = thin(train, _MOST_WINDOWS, seed=self.seed)
        train, test = (_narrowed(side, channels, FATIGUE_FEATURES) for side in (train, test))
        settings = self.settings.model_copy(update={"classifier": classifier})
        learner = FatigueLearner(settings, seed=self.seed).fit(train)
        return _counts(test, log_of(learner.predict(test.without_labels())))


def _narrowed(windows: Windows, channels: Sequence[int], features: Sequence[str]) -> Windows:
    numbers = [FATIGUE_FEATURES.index(feature) for feature in features]
    columns = np.add.outer(np.multiply(channels, len(FATIGUE_FEATURES)), numbers).ravel()
    table = windows.arrays[ARRAY][np.ix_(windows.rows, columns)]
    return replace(windows, arrays={ARRAY: table}, rows=np.arange(len(table)))


def _counts(windows: Windows, scores: Array) -> Array:
    labels = windows.one_per_item().y
    right = mean_by(windows.item, scores).argmax(axis=1) == labels
    return np.array(
        [np.bincount(part, None, windows.target.width) for part in (labels[right], labels)]
    )


def _accuracy(counts: Array) -> Array:
    """The mean recall of the classes that have items."""
    right, total = np.moveaxis(counts, -2, 0)
    return (right / np.maximum(total, 1)).sum(axis=-1) / np.count_nonzero(total, axis=-1)
