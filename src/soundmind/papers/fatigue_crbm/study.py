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
from soundmind.learn.estimators.selection import PearsonPcaSelector
from soundmind.learn.inner_folds import inner_folds
from soundmind.learn.ridge.feature_maps import Standardised
from soundmind.papers.fatigue_crbm.learner import (
    ARRAY,
    FatigueLearner,
    hide_labels,
    new_shallow,
    thin,
)
from soundmind.papers.fatigue_crbm.recipe import ABBREVIATIONS, FatigueSettings
from soundmind.progress import in_parallel
from soundmind.recording import Array
from soundmind.rows import mean_by
from soundmind.signal.electrodes import REGIONS, select
from soundmind.tasks.target import log_of, rows_of_groups

FEATURE_SETS = {
    "+".join(names): tuple(ABBREVIATIONS[name] for name in names)
    for names in product(["HA", "HM"], ["PSD"], ["AE", "SE", "FE", "WE"])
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
    people: Sequence[str]
    """Whom each item is from."""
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

    def crbm_tables(self) -> list[dict[str, Any]]:
        """The whole learner on each region alone: by final classifier, and by person."""
        if not self.settings.crbm_filters:
            return []
        jobs = list(product(self.regions.values(), _ON_THE_CRBM.values(), self.folds))
        scores = in_parallel(self._learner_scores, jobs, "Comparing regions")
        counts: dict[str, Array] = {}
        shape = (len(self.regions), len(_ON_THE_CRBM), len(self.folds))
        for (*cell, fold), own in zip(np.ndindex(shape), scores, strict=True):
            _, test = self.folds[fold]
            for person, rows in rows_of_groups([self.people[item] for item in test.item]).items():
                counts.setdefault(person, np.zeros((*shape[:2], 2, test.target.width)))
                counts[person][tuple(cell)] += _counts(test.take(np.array(rows)), own[rows])
        people = sorted(counts)
        by_person = np.array([counts[person] for person in people])
        return [
            {
                "title": "C-RBM with the CNN and with the SVM",
                "note": "The whole learner, refitted on one region's channels. No cell is picked.",
                "row_names": list(self.regions),
                "column_names": list(_ON_THE_CRBM),
                "values": _accuracy(by_person.sum(axis=0)).tolist(),
                "highlight": None,
            },
            {
                "title": "People by region",
                "note": "C-RBM + CNN on each person's tested items. Few items give a coarse score.",
                "row_names": people,
                "column_names": list(self.regions),
                "values": _accuracy(by_person[:, :, 0]).tolist(),
                "highlight": None,
            },
        ]

    def correlations_table(self) -> dict[str, Any]:
        selector = PearsonPcaSelector(per_channel=len(FATIGUE_FEATURES))
        samples = (thin(train, _MOST_WINDOWS, seed=self.seed) for train, _ in self.folds)
        matrices = [selector.fit(sample[ARRAY]).correlations_ for sample in samples]
        names = [name.replace("_", " ") for name in FATIGUE_FEATURES]
        return {
            "title": "Correlations between the features",
            "note": (
                "Pearson's r over all channels, as the mean over the folds' training windows. "
                "Powers enter as logarithms, and the four rhythms as shares of Welch power."
            ),
            "row_names": names,
            "column_names": names,
            "values": np.mean(matrices, axis=0).tolist(),
            "highlight": None,
            "correlations": True,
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

    def _learner_scores(self, job: tuple[Sequence[int], str, FoldWindows]) -> Array:
        channels, classifier, (train, test) = job
        train = thin(train, _MOST_WINDOWS, seed=self.seed)
        train, test = (_narrowed(side, channels, FATIGUE_FEATURES) for side in (train, test))
        settings = self.settings.model_copy(update={"classifier": classifier})
        learner = FatigueLearner(settings, seed=self.seed).fit(train)
        return log_of(learner.predict(test.without_labels()))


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
