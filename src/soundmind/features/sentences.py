"""Telling when two transcripts are of one sentence, although a few characters differ."""

import numpy as np

from soundmind.features.text import numbered, pair_numbers, units
from soundmind.recording import Array

SENTENCE_UNITS = 64
"""A longer text is known by its start."""
# Two transcripts with a fifth of their characters misheard share 0.4 of their pairs.
_LEAST_SHARED_PAIRS = 0.2
_CHUNK = 256


def sentence_numbers(text: str) -> Array:
    return numbered(units(text), SENTENCE_UNITS)


def repeats(sentences: Array, others: Array) -> Array:
    """Which rows of `sentence_numbers` are among the others, or nearly so. An empty one never is.

    Nearly means that over half of their units come in the same order. Only sentences that share
    some pairs of neighbouring units are compared.
    """
    from scipy.sparse import csr_array

    pairs = pair_numbers(np.vstack([sentences, others]))
    rows, places = np.nonzero(pairs)
    kinds, columns = np.unique(pairs[rows, places], return_inverse=True)
    counts = csr_array((np.ones(len(rows)), (rows, columns)), (len(pairs), max(len(kinds), 1)))
    present = counts.sign()
    sizes = present.sum(axis=1)
    theirs, found = present[len(sentences) :].T.tocsr(), np.zeros(len(sentences), bool)
    for start in range(0, len(sentences), _CHUNK):
        shared = (present[start : min(start + _CHUNK, len(sentences))] @ theirs).tocoo()
        both = sizes[start + shared.row] + sizes[len(sentences) + shared.col]
        alike = 2 * shared.data >= _LEAST_SHARED_PAIRS * both
        numbers = start + shared.row[alike]
        for part in range(0, len(numbers), _CHUNK**2):
            ours, like = (each[part : part + _CHUNK**2] for each in (numbers, shared.col[alike]))
            found[ours[_mostly_common(sentences[ours], others[like])]] = True
    return found


def _mostly_common(first: Array, second: Array) -> Array:
    """Whether each pair's longest common subsequence is over half of their mean length.

    It is found with a bit for each of the 64 units (Crochemore and others 2001).
    """
    unmatched = np.full(len(first), 2**64 - 1, np.uint64)
    for column in second.T:
        rows = np.flatnonzero(column)
        equal = np.packbits(first[rows] == column[rows, None], axis=1, bitorder="little")
        before = unmatched[rows]
        matches = before & equal.view("<u8")[:, 0]
        unmatched[rows] = (before + matches) | (before - matches)
    lengths = np.count_nonzero(first, axis=1) + np.count_nonzero(second, axis=1)
    return 4 * np.bitwise_count(~unmatched).astype(int) > lengths
