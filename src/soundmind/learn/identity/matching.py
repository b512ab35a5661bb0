"""Scoring feature vectors against people's templates: a cosine, after whitening.

Directions count for less the more one person's windows vary along them. So do those in which the
whole population varies most, such as muscle tone: they also change most between sessions, which
windows of one session cannot show. A feature that is NaN counts as average.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh
from scipy.special import logsumexp

from soundmind.recording import Array

_SHRINKAGE, _POPULATION_SHARE = 0.4, 0.3
_MOST_ROWS, _MOST_AXES, _ROWS_PER_AXIS = 2000, 100, 2
# The squared length, for each feature, of an axis that all vectors share. With one person enrolled
# the template lies at the centre and has no direction; the score then falls with distance.
_ANCHOR = 0.002
_DOUBT = 10.0
SHARPNESS = 20.0
"""Of the soft maximum over views."""


@dataclass(frozen=True)
class View:
    """A whitening of some of the features: x + x @ axes.T @ (gains * axes), on scaled x."""

    scale: Array
    """Zero for the features that are left out."""
    axes: Array
    gains: Array
    anchor: float

    @property
    def doubts(self) -> Array:
        """What each feature adds to the doubt in this view, if it is missing."""
        return (_DOUBT * (self.scale > 0) / np.count_nonzero(self.scale)).astype(np.float32)


@dataclass(frozen=True)
class Directions:
    vectors: Array
    """(views, rows, features + 1), each of unit length."""
    doubts: Array
    """(views, rows)."""


@dataclass(frozen=True)
class Matcher:
    centre: Array
    views: Sequence[View]

    @classmethod
    def fit(cls, people: Sequence[Array], masks: Array | None = None) -> Self:
        """From each person's (windows, features). Each row of `masks` picks a view's features."""
        templates = np.stack([template_of(rows) for rows in people])
        centre = np.nan_to_num(template_of(templates))
        between = np.nan_to_num(templates - centre)
        within = np.nan_to_num(np.vstack([r - t for r, t in zip(people, templates, strict=True)]))
        # A little of the spread between people, since one photograph each has none within.
        variance = (within**2).mean(axis=0) + 0.05 * (between**2).mean(axis=0)
        scale = 1 / np.sqrt(variance + 1e-4 * np.median(variance) + 1e-12)
        spread = np.vstack(
            [_weighted(within, 1 - _SHRINKAGE), _weighted(between, _POPULATION_SHARE)]
        )
        masks = np.ones((1, len(centre)), bool) if masks is None else masks
        return cls(centre, [_view(spread, scale * mask) for mask in masks])

    def directions(self, vectors: Array) -> Directions:
        centred, whitened = np.nan_to_num(vectors - self.centre), []
        for view in self.views:
            scaled = centred * view.scale
            anchors = np.full((len(scaled), 1), view.anchor, scaled.dtype)
            whitened.append(
                np.hstack([scaled + (scaled @ view.axes.T * view.gains) @ view.axes, anchors])
            )
        return Directions(
            np.stack(whitened) / np.linalg.norm(whitened, axis=-1, keepdims=True),
            np.stack([np.isnan(vectors) @ view.doubts for view in self.views]),
        )


def similarity(probes: Directions, templates: Directions) -> Array:
    """(probes, templates) scores from -1 to 1.

    The view that agrees best counts most, so a channel that is slightly bad is in effect left out.
    Views that hold a channel known to be bad hardly count, unless all of them do.
    """
    cosines = probes.vectors @ templates.vectors.swapaxes(1, 2)
    doubts = probes.doubts[:, :, None] + templates.doubts[:, None]
    evidence = SHARPNESS * cosines - (doubts - doubts.min(axis=0))
    return np.maximum(logsumexp(evidence, axis=0, b=1 / len(cosines)) / SHARPNESS, -1)


def template_of(rows: Array) -> Array:
    """The mean of each feature, or NaN where it is missing from most rows."""
    known = np.isfinite(rows).sum(axis=0)
    means = np.nansum(rows, axis=0) / np.maximum(known, 1)
    return np.where(2 * known >= max(len(rows), 1), means, np.nan).astype(np.float32)


def thinned(rows: Array, most: int) -> Array:
    """At most so many rows, evenly spread."""
    count = min(len(rows), most)
    return rows[np.arange(count) * len(rows) // max(count, 1)]


def _weighted(rows: Array, share: float) -> Array:
    """Rows whose product with themselves is this share of the covariance."""
    rows = thinned(rows, _MOST_ROWS)
    return rows * (share / len(rows)) ** 0.5


def _view(spread: Array, scale: Array) -> View:
    kept = scale > 0
    rows = (spread[:, kept] * scale[kept]).astype(np.float64)
    is_wide = len(rows) < rows.shape[1]
    products = rows @ rows.T if is_wide else rows.T @ rows
    strongest = max(len(products) - _ROWS_PER_AXIS * _MOST_AXES, 0), len(products) - 1
    values, vectors = eigh(products, subset_by_index=strongest)
    # Few rows span few of many dimensions. Flattening all that they span would shrink the
    # templates and leave new probes as they are, so only the strongest axes are brought down, to
    # the level of the next.
    count = int((values > 1e-6).sum()) // _ROWS_PER_AXIS
    floor, values, axes = values[-count - 1], values[::-1][:count], vectors.T[::-1][:count]
    if is_wide:
        axes = axes @ rows / np.sqrt(values)[:, None]
    gains = np.sqrt((_SHRINKAGE + floor) / (_SHRINKAGE + values)) - 1
    anchor = float(np.sqrt(_ANCHOR * np.count_nonzero(scale)))
    among_all = np.zeros((count, len(scale)), np.float32)
    among_all[:, kept] = axes
    return View(scale.astype(np.float32), among_all, gains.astype(np.float32), anchor)
