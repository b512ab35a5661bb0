"""How unlike the training data a window is, judged by the learner's embedding of it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from soundmind.recording import Array
from soundmind.rows import sampled_rows

_MOST_COLUMNS, _MOST_DIRECTIONS = 4096, 128
_PENALTY = 0.1
# One feature that never varied in training must not be able to outweigh all others.
_MOST_Z, _MOST_PLAIN_Z = 30.0, 10.0


@dataclass(frozen=True)
class Novelty:
    """Measures the part of an embedding that no blend of training embeddings explains.

    Another corpus or reference keeps each feature in its usual range, but breaks the links between
    features. The fourth power also lets a few broken features count among thousands.
    """

    table: Array
    """Rows: the mean, the variance, and the directions along which training rows vary. Model
    files of format 1 have no directions, and are judged by the mean squared z-score."""

    @classmethod
    def fit(cls, embedding: Array) -> Self:
        """`embedding` is (windows, features), as `thinned` gives it."""
        mean = embedding.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = embedding - mean
        variance = np.einsum("ij,ij->j", centred, centred) / len(centred)
        variance += (1e-4 * mean) ** 2 + 1e-12
        spread = centred[sampled_rows(len(centred), _MOST_DIRECTIONS)]
        rows = (spread / np.sqrt(variance)).clip(-_MOST_PLAIN_Z, _MOST_PLAIN_Z)
        strengths, blends = np.linalg.eigh(rows @ rows.T)
        # A ridge regression on the rows explains each direction in proportion to its strength.
        shrunk = blends / np.sqrt(strengths.clip(0) + _PENALTY * strengths.mean() + 1e-6)
        directions = shrunk.T[-rows.shape[1] :] @ rows
        return cls(np.vstack([mean, variance, directions], dtype=np.float32))

    def knowing(self, embedding: Array) -> Self:
        """With one more direction, which explains the mean of these thinned rows."""
        mean, variance, directions = self.table[0], self.table[1], self.table[2:]
        centre = ((embedding - mean) / np.sqrt(variance)).clip(-_MOST_Z, _MOST_Z).mean(axis=0)
        rest = centre - centre @ directions.T @ directions
        direction = rest / np.sqrt(max(rest @ centre, 1e-6))
        return type(self)(np.vstack([self.table, direction], dtype=np.float32))

    @staticmethod
    def thinned(embedding: Array) -> Array:
        """Evenly spaced features of a very wide embedding, which tell as much as all would."""
        return embedding[:, :: math.ceil(embedding.shape[1] / _MOST_COLUMNS)]

    def fits(self, embedding: Array) -> bool:
        """Whether it was made for embeddings of this shape."""
        if embedding.ndim != 2 or not embedding.shape[1]:
            return False
        used = self.thinned(embedding) if len(self.table) > 2 else embedding
        return used.shape[1] == self.table.shape[1]

    def __call__(self, embedding: Array) -> Array:
        """One number for each row. The mean of an item's is compared with a limit."""
        mean, variance, directions = self.table[0], self.table[1], self.table[2:]
        if not len(directions):
            return np.minimum((embedding - mean) ** 2 / variance, _MOST_PLAIN_Z**2).mean(axis=-1)
        scores = ((self.thinned(embedding) - mean) / np.sqrt(variance)).clip(-_MOST_Z, _MOST_Z)
        scores -= scores @ directions.T @ directions
        scores *= scores
        return np.log(np.einsum("ij,ij->i", scores, scores) / scores.shape[1] + 1e-12)
