"""What the signals themselves say about which items belong together.

Where nothing names the people or sources, files are linked by their likeness. No absolute likeness
means "the same person", since it depends on the headset and the task. So a link is an outlier: two
files that are far more alike than either is to the rest of the data set.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from soundmind.data.dataset import Dataset
from soundmind.data.screening.duplicates import find_matches
from soundmind.data.screening.likeness import Likeness
from soundmind.data.screening.profiles import Profile, measure_likeness
from soundmind.data.splitting.groups import ItemSets, item_sets, linked
from soundmind.data.splitting.plan import FOLDS
from soundmind.io.recent import holding
from soundmind.progress import in_parallel
from soundmind.recording import Array, Modality

# Among fewer groups, nothing can be called an outlier.
_FEWEST_GROUPS = 8
# Limits of likeness, as multiples of the highest z-score that chance gives among so many groups.
_SURE, _LIKELY, _SAME_CONTOUR = 1.6, 0.8, 1.8
# Where this share of groups has a sure match, repeats are the rule, and likely matches count too.
# A person changes between tasks and sessions more than a sound does between slices.
_COMMON: dict[Modality, float] = {"eeg": 0.3, "sound": 0.8}
# In standard deviations. Sounds of one kind share a few strong features, such as a pitch.
_LARGEST_FEATURE: dict[Modality, float] = {"eeg": np.inf, "sound": 1.5}
_POPULATION_WEIGHT = 0.15
_MOST_AXES, _FILES_PER_AXIS = 60, 3
_SAMPLE = 200
_MOST_COMPARED_IN_FULL, _SKETCH_FEATURES, _BLOCK = 2000, 192, 256
_MOST_RELATED_SHARE = 0.1
_MOST_CLASS_SHARE = 2 / 3


@dataclass(frozen=True)
class Ties:
    """Sets of item numbers. The first three are held together."""

    copies: ItemSets = ()
    related: ItemSets = ()
    """They share part of a waveform, as neighbouring electrodes do, and are not copies."""
    alike: ItemSets = ()
    """They seem to be of one person, or slices and variants of one sound."""
    background: ItemSets = ()
    """They share a waveform with so many others that it can only be a common noise."""
    classlike: ItemSets = ()
    """They are alike, but are most of a class, which may be all that they have in common."""

    @property
    def links(self) -> ItemSets:
        return (*self.copies, *self.related, *self.alike)


def find_ties(
    dataset: Dataset,
    profiles: Sequence[Profile],
    groups: Array,
    *,
    copies_only: bool = False,
    by_likeness: bool = True,
    fewest_groups: int = 0,
) -> Ties:
    """The ties beyond `groups`, which has each item's group as the names give it.

    Only copies may leave a class with under `fewest_groups`. Labels serve for nothing else.
    """
    copies, pairs = find_matches(dataset, profiles)
    if copies_only:
        return Ties(copies)
    groups = _joined(groups, copies)
    small: list[Sequence[int]] = []
    background: list[Sequence[int]] = []
    clusters = _joined(groups, pairs)
    for members in item_sets(linked(len(groups), pairs)):
        cluster = clusters == clusters[members[0]]
        is_small = cluster.mean() <= _MOST_RELATED_SHARE or len(np.unique(groups[cluster])) <= 2
        (small if is_small else background).append(members)
    related, crowded = _sparing_classes(dataset, groups, small, fewest_groups)
    groups = _joined(groups, related)

    alike = _alike(dataset, profiles, groups) if by_likeness and has_unnamed_groups(dataset) else []
    alike, classlike = _sparing_classes(dataset, groups, alike, fewest_groups)
    return Ties(copies, related, alike, (*background, *crowded), classlike)


def has_unnamed_groups(dataset: Dataset) -> bool:
    """Whether there are people or sources that nothing names, and that the signal may show."""
    # One channel's spectrum tells a brain's state far better than whose it is.
    if not dataset.has_signals or len(dataset.channels) == 1:
        return False
    # Names may show which files are of one recording, but not which recordings are of one person.
    sources_suffice = dataset.modality == "sound" or "source" not in dataset.inferred
    return not all(item.subject or (sources_suffice and item.source) for item in dataset.items)


def _alike(dataset: Dataset, profiles: Sequence[Profile], groups: Array) -> ItemSets:
    by_file = defaultdict(list)
    for number, item in enumerate(dataset.items):
        by_file[item.path, item.subject or "", item.session or ""].append(number)
    if len(by_file) < _FEWEST_GROUPS:
        return ()
    # Sorted, so that the order of a table's rows does not change its groups.
    files = [by_file[key] for key in sorted(by_file)]

    def likeness(numbers: Sequence[int]) -> Likeness:
        if screened := profiles[numbers[0]].likeness:
            return screened
        items = sorted(
            (dataset.items[number] for number in numbers),
            key=lambda item: (item.trial or 0, item.start or 0),
        )
        with holding(items[0].recording.files):
            return measure_likeness([item.recording for item in items], dataset.channels)

    firsts = [numbers[0] for numbers in files]
    stated = "source" not in dataset.inferred
    named = np.array([bool(item.subject or (stated and item.source)) for item in dataset.items])
    likenesses = list(in_parallel(likeness, files, "Looking for repeated people and sources"))
    found = link_files(likenesses, dataset.modality, groups[firsts], named[firsts])
    after = _joined(groups, [[firsts[file] for file in same] for same in item_sets(found.tolist())])
    return [same for same in item_sets(after.tolist()) if np.ptp(groups[list(same)])]


def _sparing_classes(
    dataset: Dataset, groups: Array, sets: ItemSets, fewest: int
) -> tuple[ItemSets, ItemSets]:
    """The sets to keep, and those that would leave a class with too little to test on."""
    if not (sets and fewest):
        return sets, ()
    labels, after = np.array([kind or "" for kind in dataset.kinds]), _joined(groups, sets)
    # Cleared, for a joined group that is taken apart again.
    stands = np.zeros(len(groups), bool)
    stands[after[[same[0] for same in sets]]] = True
    for label in sorted(set(labels) - {""}):
        own = np.flatnonzero(labels == label)
        sizes = np.bincount(after[own], minlength=len(groups))
        for group in np.argsort(-sizes * stands, kind="stable")[: np.count_nonzero(sizes * stands)]:
            present = np.where(stands[after[own]], -1 - after[own], groups[own])
            if len(np.unique(present)) >= fewest and sizes[group] <= _MOST_CLASS_SHARE * len(own):
                break
            stands[group] = False
    kept = [same for same in sets if stands[after[same[0]]]]
    return kept, [same for same in sets if not stands[after[same[0]]]]


def _joined(groups: Array, sets: ItemSets) -> Array:
    leaders = linked(groups.max() + 1, (groups[list(same)].tolist() for same in sets))
    return np.array(leaders)[groups]


def link_files(
    likenesses: Sequence[Likeness], modality: Modality, groups: Array, named: Array
) -> Array:
    """Each file's group, after joining those of `groups` that seem to share a person or source.

    Two groups that hold `named` files are never joined, and none grows past one fold's share.
    """
    joining = _Joining(groups, named)
    contours = {n: each.contour for n, each in enumerate(likenesses) if each.contour is not None}
    if len(contours) >= _FEWEST_GROUPS:
        files = np.array(list(contours))
        nearest, likeness = _nearest(np.array(list(contours.values())))
        joining.join(files, files[nearest], likeness, _SAME_CONTOUR)

    traits = {n: each.traits for n, each in enumerate(likenesses) if each.traits is not None}
    if len(traits) < _FEWEST_GROUPS:
        return joining.groups
    files = np.array(list(traits))
    directions = _directions(list(traits.values()), _LARGEST_FEATURE[modality])
    # Each round joins every group to its nearest: first slices, then sessions.
    while True:
        _, first, members = np.unique(joining.groups[files], return_index=True, return_inverse=True)
        if len(first) < _FEWEST_GROUPS:
            break
        sums = np.zeros((len(first), directions.shape[1]), np.float32)
        for member, direction in zip(members, directions, strict=True):
            sums[member] += direction
        order = np.argsort(first)
        ours, (nearest, likeness) = files[first[order]], _nearest(_unit(sums[order]))
        theirs, sure = ours[nearest], likeness > _SURE
        if not joining.join(ours, theirs, likeness, _SURE):
            break
        # A group that is left smaller than those just made probably has a match as well.
        sizes = joining.sizes[joining.groups[ours]]
        small = sizes < np.median(sizes[sure])
        limit = _SURE - (_SURE - _LIKELY) * min(sure.mean() / _COMMON[modality], 1) ** 2
        joining.join(ours[small], theirs[small], likeness[small], limit)
    return joining.groups


class _Joining:
    def __init__(self, groups: Array, named: Array) -> None:
        self.groups, self.sizes = groups.copy(), np.bincount(groups)
        self._named = np.bincount(groups, named) > 0
        self._largest = max(len(groups) / FOLDS, 2)

    def join(self, ours: Array, theirs: Array, likeness: Array, limit: float) -> bool:
        """Join the groups of pairs of files over the limit, the best first. True if any changed."""
        changed = False
        for pair in np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness > limit)]:
            a, b = self.groups[ours[pair]], self.groups[theirs[pair]]
            size = self.sizes[a] + self.sizes[b]
            if a != b and size <= self._largest and not (self._named[a] and self._named[b]):
                self.groups[self.groups == b] = a
                self.sizes[a], changed = size, True
                self._named[a] |= self._named[b]
        return changed


def _directions(traits: Sequence[Array], largest: float) -> Array:
    """Unit vectors, in which what varies within a file or across everybody counts for less.

    The latter is the task, muscle tone or the kind of sound, which would link files by class.
    """
    means = np.array([halves.mean(axis=0) for halves in traits])
    means -= means.mean(axis=0)
    sample = _sample(len(means), _SAMPLE)
    within = np.array([(traits[file][0] - traits[file][1]) / 2 for file in sample])
    spread = np.vstack([within, means[sample] * _POPULATION_WEIGHT**0.5]).astype(float)
    variance = (spread**2).mean(axis=0)
    scale = 1 / np.sqrt(variance + 1e-3 * variance.mean() + 1e-12)
    spread *= scale
    means *= scale

    # The strongest axes are brought down to the level of the next.
    values, vectors = np.linalg.eigh(spread @ spread.T)
    count = min(_MOST_AXES, min(means.shape) // _FILES_PER_AXIS)
    values = np.maximum(values[::-1][: count + 1], 1e-9)
    axes = (vectors.T[::-1][:count] @ spread / np.sqrt(values[:-1, None])).astype(np.float32)
    gains = (np.sqrt(values[-1] / values[:-1]) - 1).astype(np.float32)
    means += (means @ axes.T * gains) @ axes
    limit = largest / means.shape[1] ** 0.5
    return _unit(np.clip(_unit(means), -limit, limit))


def _nearest(vectors: Array) -> tuple[Array, Array]:
    """Each unit vector's nearest other, and their z-score over the highest that chance gives."""
    count = len(vectors)
    usual = _fisher(vectors @ vectors[_sample(count, 2 * _SAMPLE)].T)
    centre = np.median(usual, axis=1)
    deviation = 1.4826 * np.median(np.abs(usual - centre[:, None]), axis=1)
    # Half of each estimate is everybody's, since few files give a poor one.
    deviation = np.sqrt((deviation**2 + np.median(deviation) ** 2) / 2) + 1e-6

    sketches = vectors
    if count > _MOST_COMPARED_IN_FULL and vectors.shape[1] > _SKETCH_FEATURES:
        shape = vectors.shape[1], _SKETCH_FEATURES
        sketches = _unit(vectors @ np.random.default_rng(0).standard_normal(shape, np.float32))
    nearest = np.empty(count, int)
    for start in range(0, count, _BLOCK):
        cosines = sketches[start : start + _BLOCK] @ sketches.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        nearest[start : start + _BLOCK] = cosines.argmax(axis=1)
    best = _fisher(np.vecdot(vectors, vectors[nearest]))
    z = ((best - centre) / deviation + (best - centre[nearest]) / deviation[nearest]) / 2
    return nearest, z / np.sqrt(2 * np.log(count))


def _fisher(cosines: Array) -> Array:
    return np.arctanh(0.999 * cosines)


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def _sample(count: int, most: int) -> Array:
    """Row numbers. They are drawn, since every n-th file may be of one class."""
    return np.random.default_rng(0).permutation(count)[:most]
