"""Items that share a signal.

Fingerprints propose a few pairs, each with the offset that would align it. The samples then decide,
strictly, because a false merge can leave a study with too few groups.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from soundmind.data.agreement import Agreement, agreement
from soundmind.data.dataset import Dataset
from soundmind.data.fingerprints import SCALES, SIGN_BITS
from soundmind.data.groups import ItemSets, item_sets, linked
from soundmind.data.screening import Profile
from soundmind.progress import in_parallel
from soundmind.recording import Array, Modality

LEAST_AGREEMENT = 0.7
# Codecs scramble the quiet parts of a sound. EEG is stored without loss, and there the lower limit
# is also reached by neighbouring electrodes.
_COPY_AGREEMENT: dict[Modality, float] = {"eeg": 0.96, "sound": LEAST_AGREEMENT}
# Codecs stay under this, and a sound of its own passes it from about 15 dB below the noise.
_MOST_OWN_SHARE = 0.05
_LEAST_VOTES = 3
_MOST_DIFFERING_SIGNS = 10
_ORDERINGS = 4
_NEIGHBOURS = 2
# In samples of the sketch.
_TIME_TOLERANCE = 0.5
_TIME_STEP = 4


class Candidate(NamedTuple):
    first: int
    second: int
    offset_s: float
    """A moment's time in the first item, less its time in the second."""


class Matches(NamedTuple):
    copies: ItemSets
    partial: ItemSets
    """Pairs that share much of a waveform, while one or both hold something of their own."""


def find_matches(dataset: Dataset, profiles: Sequence[Profile]) -> Matches:
    """The items that share a signal, in O(n log n) of the total duration.

    A copy may be re-encoded, resampled, rescaled or trimmed. Spans of one file count only if they
    are copies from end to end, not if they merely overlap.
    """

    def compared(pair: Candidate) -> Agreement:
        first, second = dataset.items[pair.first].recording, dataset.items[pair.second].recording
        return agreement(first, second, pair.offset_s, dataset.channels)

    # In order, so that the pairs of two large files follow each other.
    candidates = sorted(propose_pairs(dataset, profiles))
    agreements = in_parallel(compared, candidates, "Comparing recordings")
    copies, partial = [], []
    for pair, (phase, own_share) in zip(candidates, agreements, strict=True):
        if phase >= _COPY_AGREEMENT[dataset.modality] and own_share <= _MOST_OWN_SHARE:
            copies.append(pair[:2])
        elif phase >= LEAST_AGREEMENT:
            partial.append(pair[:2])
    leaders = linked(len(profiles), copies)
    return Matches(item_sets(leaders), [(a, b) for a, b in partial if leaders[a] != leaders[b]])


def find_duplicates(dataset: Dataset, profiles: Sequence[Profile]) -> ItemSets:
    """The sets of item numbers that are copies of one signal."""
    return find_matches(dataset, profiles).copies


def propose_pairs(dataset: Dataset, profiles: Sequence[Profile]) -> list[Candidate]:
    """The pairs whose fingerprints make them worth comparing."""
    pairs = {pair[:2]: pair for pair in _sharing_landmarks(dataset, profiles)}
    alike = defaultdict(list)
    for number, profile in enumerate(profiles):
        if profile.quality.peak.any():
            alike[profile.fingerprint.digest].append(number)
    for numbers in alike.values():
        pairs |= {pair: Candidate(*pair, 0.0) for pair in pairwise(numbers)}
    return list(pairs.values())


def _sharing_landmarks(dataset: Dataset, profiles: Sequence[Profile]) -> Iterator[Candidate]:
    """Pairs from different files with several like landmarks at one offset, the best one last."""
    each = [profile.fingerprint.landmarks for profile in profiles]
    landmarks = np.concatenate(each)
    owners = np.repeat(np.arange(len(each)), list(map(len, each)))
    files = np.unique([item.path for item in dataset.items], return_inverse=True)[1]
    early, late = _like_landmarks(landmarks, files[owners])

    pairs = owners[early] * len(each) + owners[late]
    offsets = landmarks["time"][early] - landmarks["time"][late]
    order = np.lexsort((offsets, pairs))
    pairs, offsets = pairs[order], offsets[order]
    apart = (np.diff(pairs, prepend=-1) > 0) | (np.diff(offsets, prepend=0) > _TIME_TOLERANCE)
    starts = np.flatnonzero(apart)
    votes = np.diff(starts, append=len(pairs))
    enough = np.flatnonzero(votes >= _LEAST_VOTES)
    for middle in (starts + votes // 2)[enough[np.argsort(votes[enough], kind="stable")]]:
        first, second = divmod(int(pairs[middle]), len(each))
        yield Candidate(first, second, float(offsets[middle]) / SCALES[dataset.modality].rate)


def _like_landmarks(landmarks: Array, files: Array) -> tuple[Array, Array]:
    """The numbers of landmarks that nearly agree, lower number first.

    Sorting brings together those whose leading bits agree, and rotating the signs lets different
    bits lead. Only neighbours are compared, so a tone that makes all landmarks alike costs no more.
    """
    signs, to_next = landmarks["signs"].copy(), landmarks["to_next"].copy()
    turn = SIGN_BITS // _ORDERINGS
    found = []
    for ordering in range(_ORDERINGS):
        # Shifting the steps keeps two times that straddle an edge from being parted every time.
        steps = (to_next / _TIME_STEP + ordering / _ORDERINGS).astype(np.uint64)
        order = np.argsort(steps << (SIGN_BITS - 8) | signs >> 8)
        sorted_signs, sorted_times = signs[order], to_next[order]
        for distance in range(1, _NEIGHBOURS + 1):
            differing = np.bitwise_count(sorted_signs[:-distance] ^ sorted_signs[distance:])
            lateness = np.abs(sorted_times[:-distance] - sorted_times[distance:])
            like = (differing <= _MOST_DIFFERING_SIGNS) & (lateness <= _TIME_TOLERANCE)
            a, b = order[:-distance][like], order[distance:][like]
            found.append((np.minimum(a, b) * len(signs) + np.maximum(a, b))[files[a] != files[b]])
        signs = signs << turn | signs >> (SIGN_BITS - turn)
    codes = np.sort(np.concatenate(found))
    return np.divmod(codes[np.diff(codes, prepend=-1) > 0], max(len(signs), 1))
