"""Telling when two transcripts are of one sentence, although a few characters differ."""

import numpy as np

from soundmind.features.text import numbered, pair_numbers, units
from soundmind.recording import Array

SENTENCE_UNITS = 64
"""A longer text is known by its start."""
# Two wrong characters in fifteen leave 0.75 of the pairs.
_LEAST_SHARED = 0.7
_CHUNK = 256


def sentence_numbers(text: str) -> Array:
    return numbered(units(text), SENTENCE_UNITS)


def repeats(sentences: Array, others: Array) -> Array:
    """Which rows of `sentence_numbers` are among the others, or nearly so. An empty one never is.

    Nearly means that they share most of their pairs of neighbouring units, by Dice's coefficient.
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
        found[start + shared.row[2 * shared.data >= _LEAST_SHARED * both]] = True
    return found
