"""Scoring feature vectors against people's templates: a cosine, after whitening.

Directions count for less the more one person's windows vary along them. So do those in which the
whole population varies most, such as muscle tone: they also change most between sessions, which
windows of one session cannot show. A feature that is NaN counts as average.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from soundmind.recording import Array

_MOST_ROWS, _MOST_AXES, _ROWS_PER_AXIS = 2000, 100, 2
# An eigenproblem costs the cube of its rows or its features, whichever are fewer. Many features
# tell people apart with a rough estimate of their spread, so they are given few rows.
_CHEAP_SIZE, _ROWS_PER_PERSON = 256, 4
# The squared length, for each feature, of an axis that all vectors share. With one person enrolled
# the template lies at the centre and has no direction; the score then falls with distance.
_ANCHOR = 0.002
_MISSING_PENALTY = 10.0
INVERSE_TEMPERATURE = 20.0
"""Of the soft maximum over views."""


@dataclass(frozen=True)
class Prior:
    """What is assumed of the way in which one person's features vary."""

    shrinkage: float = 0.4
    """The share of the spread within people that is taken to be alike in all directions."""
    population_share: float = 0.3
    """The share of the spread between people that is added to it."""
    nuisance: Array | None = None
    """(causes, features): what one standard deviation of each known cause of change adds."""


@dataclass(frozen=True)
class Whitening:
    """A whitening of some of the features: x + x @ axes.T @ (gains * axes), on scaled x."""

    scale: Array
    """Zero for the features that are left out."""
    axes: Array
    gains: Array
    anchor: float

    @property
    def penalties(self) -> Array:
        """What each feature takes from the logarithm of this view's weight, if it is missing."""
        return (_MISSING_PENALTY * (self.scale > 0) / np.count_nonzero(self.scale)).astype(
            np.float32
        )


@dataclass(frozen=True)
class Directions:
    vectors: Array
    """(views, rows, features + 1), each of unit length."""
    lengths: Array
    """(views, rows): the lengths that they had."""
    penalties: Array
    """(views, rows)."""


@dataclass(frozen=True)
class Matcher:
    centre: Array
    views: Sequence[Whitening]

    @classmethod
    def fit(
        cls, people: Sequence[Array], masks: Array | None = None, prior: Prior | None = None
    ) -> Self:
        """From each person's (windows, features). Each row of `masks` picks a view's features."""
        prior, templates = prior or Prior(), np.stack([template_of(rows) for rows in people])
        centre = np.nan_to_num(template_of(templates))
        between = np.nan_to_num(templates - centre)
        within = _deviations(people, templates)
        # A little of the spread between people, since one photograph each has none within.
        variance = (within**2).mean(axis=0) + 0.05 * (between**2).mean(axis=0)
        scale = 1 / np.sqrt(variance + 1e-4 * np.median(variance) + 1e-12)
        parts = [_weighted(within, 1 - prior.shrinkage), _weighted(between, prior.population_share)]
        spread = np.vstack(parts if prior.nuisance is None else [*parts, prior.nuisance])
        masks = np.ones((1, len(centre)), bool) if masks is None else masks
        return cls(centre, [_whitening(spread, scale * mask, prior.shrinkage) for mask in masks])

    def directions(self, vectors: Array) -> Directions:
        """Whiten (rows, features) in each view."""
        missing = np.isnan(vectors)
        centred = np.where(missing, 0, vectors - self.centre)
        whitened = np.empty((len(self.views), len(vectors), len(self.centre) + 1), centred.dtype)
        for view, own in zip(self.views, whitened, strict=True):
            scaled = centred * view.scale
            own[:, :-1] = scaled + (scaled @ view.axes.T * view.gains) @ view.axes
            own[:, -1] = view.anchor
        lengths = np.sqrt(np.einsum("vrf,vrf->vr", whitened, whitened))
        penalties = np.stack([view.penalties for view in self.views]) @ missing.T.astype(np.float32)
        return Directions(whitened / lengths[..., None], lengths, penalties)


def similarity(probes: Directions, templates: Directions, *, open_set: bool = False) -> Array:
    """(probes, templates) scores from -1 to 1.

    An `open_set` score is Dice's 2ab / (aa + bb) in place of the cosine, so that lengths must agree
    too. A stranger often points the way of somebody enrolled, but seldom lies as far out.

    The view that agrees best counts most, so a channel that is slightly bad is in effect left out.
    Views that hold a channel known to be bad hardly count, unless all of them do.
    """
    cosines = probes.vectors @ templates.vectors.swapaxes(1, 2)
    if open_set:
        ratios = probes.lengths[:, :, None] / templates.lengths[:, None]
        cosines *= 2 * ratios / (1 + ratios**2)
    penalties = probes.penalties[:, :, None] + templates.penalties[:, None]
    evidence = INVERSE_TEMPERATURE * cosines - (penalties - penalties.min(axis=0))
    return np.maximum(np.log(np.exp(evidence).mean(axis=0)) / INVERSE_TEMPERATURE, -1)


def template_of(rows: Array) -> Array:
    """The mean of each feature, or NaN where it is missing from most rows."""
    if len(rows) and np.isfinite(means := rows.mean(axis=0, dtype=np.float32)).all():
        return means
    known = np.isfinite(rows).sum(axis=0)
    means = np.nansum(rows, axis=0) / np.maximum(known, 1)
    return np.where(2 * known >= max(len(rows), 1), means, np.nan).astype(np.float32)


def thinned(rows: Array, most: int) -> Array:
    """At most so many rows, evenly spread."""
    count = min(len(rows), most)
    return rows[np.arange(count) * len(rows) // max(count, 1)]


def _deviations(people: Sequence[Array], templates: Array) -> Array:
    """A sample of everybody's rows, less their own templates."""
    count, features = templates.shape
    most = (
        _MOST_ROWS
        if features <= _CHEAP_SIZE
        else max(_CHEAP_SIZE - count, _ROWS_PER_PERSON * count)
    )
    places = [(own, row) for own, rows in enumerate(people) for row in range(len(rows))]
    chosen = thinned(np.array(places), min(most, _MOST_ROWS))
    deviations = np.stack([people[own][row] for own, row in chosen]) - templates[chosen[:, 0]]
    return np.where(np.isnan(deviations), 0, deviations)


def _weighted(rows: Array, share: float) -> Array:
    """Rows whose product with themselves is this share of the covariance."""
    rows = thinned(rows, _MOST_ROWS)
    return rows * (share / len(rows)) ** 0.5


def _whitening(spread: Array, scale: Array, shrinkage: float) -> Whitening:
    kept = scale > 0
    rows = spread * scale
    is_wide = len(rows) < kept.sum()
    products = rows @ rows.T if is_wide else (rows.T @ rows)[np.ix_(kept, kept)]
    values, vectors = np.linalg.eigh(products)
    # Few rows span few of many dimensions. Flattening all that they span would shrink the
    # templates and leave new probes as they are, so only the strongest axes are brought down, to
    # the level of the next.
    rank = int((values > 1e-6 * max(values[-1], 1)).sum())
    count = min(rank // _ROWS_PER_AXIS, _MOST_AXES)
    floor, values, strongest = values[-count - 1], values[::-1][:count], vectors.T[::-1][:count]
    axes = np.zeros((count, len(scale)), np.float32)
    if is_wide:
        axes[:] = (strongest / np.sqrt(values)[:, None]) @ rows
    else:
        axes[:, kept] = strongest
    gains = np.sqrt((shrinkage + floor) / (shrinkage + values)) - 1
    anchor = float(np.sqrt(_ANCHOR * kept.sum()))
    return Whitening(scale.astype(np.float32), axes, gains.astype(np.float32), anchor)
