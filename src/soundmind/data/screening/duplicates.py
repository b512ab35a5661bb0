"""Items that share a signal.

Fingerprints propose a few pairs, each with the offset that would align it. The samples then decide,
strictly, because a false merge can leave a study with too few groups.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
import soxr

from soundmind.data.dataset import Dataset
from soundmind.data.screening.fingerprints import SCALES, SIGN_BITS
from soundmind.data.screening.profiles import Profile, screened_blocks
from soundmind.data.splitting.groups import ItemSets, item_sets, linked
from soundmind.features.spectra import hann
from soundmind.progress import in_parallel
from soundmind.recording import Array, Modality, Recording

LEAST_AGREEMENT = 0.7
# Codecs scramble the quiet parts of a sound. EEG is stored without loss, and there the lower limit
# is also reached by neighbouring electrodes.
_COPY_AGREEMENT: dict[Modality, float] = {"eeg": 0.96, "sound": LEAST_AGREEMENT}
# Codecs stay under this, and a sound of its own passes it from about 15 dB below the noise.
_MOST_OWN_SHARE = 0.05
_RATIO_TOLERANCE = 0.005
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


def propose_pairs(dataset: Dataset, profiles: Sequence[Profile]) -> list[Candidate]:
    """The pairs whose fingerprints make them worth comparing."""
    pairs = {pair[:2]: pair for pair in _sharing_landmarks(dataset, profiles)}
    alike = defaultdict(list)
    for number, profile in enumerate(profiles):
        if profile.quality.peak.any():
            alike[profile.fingerprint.digest].append(number)
    for numbers in alike.values():
        if len(numbers) > 1:
            pairs |= {pair: Candidate(*pair, 0.0) for pair in _neighbours(numbers, profiles)}
    return list(pairs.values())


def _neighbours(numbers: Sequence[int], profiles: Sequence[Profile]) -> Iterator[tuple[int, int]]:
    """The pairs to compare among items with one digest.

    Short trials that are full of mains hum all rise and fall alike, so hundreds may share a digest.
    Only copies also have the same ratio of deviation to peak in every channel.
    """
    qualities = {number: profiles[number].quality for number in numbers}
    ratios = {n: own.amplitude / (own.peak + (own.peak == 0)) for n, own in qualities.items()}
    for one, other in pairwise(sorted(numbers, key=lambda number: ratios[number].sum())):
        # The ratios of a long item depend on the blocks in which its format is read.
        is_long = len(profiles[one].fingerprint.landmarks) > 0
        if is_long or np.abs(ratios[one] - ratios[other]).max() <= _RATIO_TOLERANCE:
            yield min(one, other), max(one, other)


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


class Agreement(NamedTuple):
    phase: float = 0.0
    """The mean cosine of the phase difference: 1 for copies, and 0 if unrelated."""
    own_share: float = 1.0
    """How much of the power lies in cells that disagree: 0 for copies."""


@dataclass(frozen=True)
class _Comparison:
    rate: float
    band_hz: tuple[float, float]
    """What filters and codecs leave alone."""
    excerpt_s: float
    frame_s: float


_COMPARISONS: dict[Modality, _Comparison] = {
    "eeg": _Comparison(80, (2, 30), 8.0, 0.5),
    "sound": _Comparison(8000, (100, 3200), 2.048, 0.032),
}
_MOST_EXCERPTS = 5
_FEWEST_CELLS = 24
_SILENT_POWER = 1e-6
"""Relative to the loudest frame of the channel."""
_EMPTY_CELL = 1e-6
"""Relative to the signal. Below this lies only leakage, in which any two pure tones agree."""
_BANDS = 128
_LAGS = np.linspace(-3, 3, 49)
"""In samples: what is left of the offset after rounding and the fingerprints' error."""
_DELAYS = np.exp(1j * np.pi * np.outer(_LAGS, np.arange(_BANDS + 1) / _BANDS))


def agreement(
    first: Recording, second: Recording, offset_s: float, channels: Sequence[str]
) -> Agreement:
    """How well the two agree where they overlap, judged by phase alone.

    Correlation will not do: two clips of one tone correlate almost perfectly. Here every cell of a
    spectrogram has one vote however loud it is, so the noise floor has to agree too. That alone
    would take two sounds over one noise for copies, so loud cells that disagree are weighed too.

    `offset_s` is a moment's time in `first` less its time in `second`. The result is the worse of
    two views. In long frames a shared tone or hum fills few cells, and in short frames a shared
    click or evoked response does.
    """
    comparison = _COMPARISONS[first.modality]
    start_s, stop_s = max(offset_s, 0), min(first.duration_s, second.duration_s + offset_s)
    if stop_s <= start_s:
        return Agreement()
    # Excerpts are spread over the whole overlap, so that a shared jingle does not make a copy.
    count = ceil((stop_s - start_s) / comparison.excerpt_s)
    length_s = (stop_s - start_s) / count
    starts_s = np.linspace(start_s, stop_s - length_s, min(count, _MOST_EXCERPTS))
    ours = _excerpts(first, starts_s, length_s, channels)
    theirs = _excerpts(second, starts_s - offset_s, length_s, channels)
    length = min(ours.shape[-1], theirs.shape[-1])
    if length < _FEWEST_CELLS:
        return Agreement()
    # (recordings, excerpts, channels, samples)
    both = np.array([ours[..., :length], theirs[..., :length]])
    low_hz, high_hz = comparison.band_hz
    band = np.array([low_hz, min(high_hz, 0.4 * first.rate, 0.4 * second.rate)]) / comparison.rate
    frames = length, min(length, round(comparison.frame_s * comparison.rate))
    phases, own_shares = zip(*(_in_frames(both, frame, *band) for frame in frames), strict=True)
    return Agreement(min(phases), max(own_shares))


def _excerpts(
    recording: Recording, starts_s: Array, length_s: float, channels: Sequence[str]
) -> Array:
    """(excerpts, channels, samples), each channel with a standard deviation of 1."""
    length = min(ceil(length_s * recording.rate), recording.n_samples)
    starts = np.clip(np.round(starts_s * recording.rate), 0, recording.n_samples - length)
    excerpts = np.array(
        [
            np.hstack(list(screened_blocks(recording, channels, start, start + length)))
            for start in map(int, starts)
        ]
    )
    excerpts -= excerpts[..., :1].copy()
    deviations = excerpts.std(axis=(0, 2), keepdims=True)
    rows = (excerpts / (deviations + (deviations == 0))).reshape(-1, length).astype(np.float32)
    resampled = soxr.resample(rows.T, recording.rate, _COMPARISONS[recording.modality].rate, "HQ")
    return resampled.T.reshape(*excerpts.shape[:2], len(resampled))


def _in_frames(both: Array, frame: int, low: float, high: float) -> Agreement:
    """`low` and `high` are in cycles per sample."""
    count = both.shape[-1] // frame
    frames = both[..., : count * frame].reshape(*both.shape[:-1], count, frame).astype(np.float64)
    # Differencing keeps drift from leaking into the band, where it would agree by chance.
    frames = np.diff(frames, prepend=frames[..., :1])
    frequencies = np.fft.rfftfreq(frame)
    in_band = (frequencies >= low) & (frequencies <= high)
    spectra = np.fft.rfft(frames * hann(frame))[..., in_band]

    sizes = np.abs(spectra)
    power = np.vecdot(sizes, sizes)
    sounding = (power > _SILENT_POWER * power.max(axis=(1, 3), keepdims=True)).any(axis=0)
    n_cells = sounding.sum() * in_band.sum()
    if n_cells < _FEWEST_CELLS:
        return Agreement()
    voting = sounding[..., None] & (sizes > _EMPTY_CELL * frame).all(axis=0)
    cross = spectra[0] * spectra[1].conj() * voting
    turns = cross / np.maximum(sizes[0] * sizes[1], np.finfo(float).tiny)
    votes = turns.sum(axis=(1, 2))

    # Each excerpt was cut at whole samples, so each has a small delay of its own.
    bands = np.zeros((_BANDS + 1, len(votes)), complex)
    band_of_bin = np.round(2 * _BANDS * frequencies[in_band]).astype(int)
    np.add.at(bands, band_of_bin, votes.T)
    totals = (_DELAYS @ bands).real
    lags = np.abs(totals).argmax(axis=0)
    best = totals[lags, np.arange(len(lags))]
    undoing = np.sign(best)[:, None] * _DELAYS[lags][:, band_of_bin]
    cosines = (turns * undoing[:, None, None]).real
    own_share = _own_share(sizes, cosines, frequencies[in_band])
    return Agreement(float(np.abs(best).sum() / n_cells), own_share)


def _own_share(sizes: Array, cosines: Array, frequencies: Array) -> float:
    """Of the power, in cells that are 60 degrees or a factor of 2 apart."""
    in_phase = cosines > 0.5
    # Each channel was scaled by its own deviation, which a sound of its own would change.
    gains = np.ones((sizes.shape[2], 1, 1))
    for channel, cells in enumerate(in_phase.swapaxes(0, 1)):
        if cells.any():
            gains[channel] = np.median(sizes[0][:, channel][cells] / sizes[1][:, channel][cells])
    louder, softer = np.maximum(sizes[0], gains * sizes[1]), np.minimum(sizes[0], gains * sizes[1])
    power = louder**2
    own = (power * (~in_phase | (louder > 2 * softer))).sum(axis=(0, 1, 2))
    total = power.sum(axis=(0, 1, 2))
    # As differenced and as recorded, so that neither hiss nor rumble hides what lies over it.
    weights = np.array([np.ones(len(frequencies)), frequencies**-2])
    return float((weights @ own / (weights @ total + np.finfo(float).tiny)).max())
