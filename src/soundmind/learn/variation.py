"""Measures how people differ to a fitted learner, which is all that adapting needs later."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from soundmind.frontend.windows import Windows
from soundmind.learn.learner import Learner
from soundmind.recording import Array
from soundmind.rows import mean_by, sampled_rows
from soundmind.runtime.correction import (
    MOST_Z,
    ScoreVariation,
    Variation,
    scores_of,
    share_along,
    truth_of,
)

MOST_CLASSES = 100
_MOST_ROWS, _MOST_VALUES, _FEWEST_ROWS = 4000, 2**24, 6
_MOST_FEATURES, _DIRECTIONS, _DIRECTION_ROWS = 1024, 8, 192
# A few people understate how far off the next one, or the next session, may be.
_OFFSET_INFLATION, _LEAST_OFFSET_VARIANCE = 2.5, 0.02
_LEAST_WITHIN_SHARE = 0.1
_SLOPE_PRIOR = 0.01


class _Deviations(NamedTuple):
    """Rows less their means, scaled so that their mean square is an unbiased variance."""

    in_person: Array
    in_class: Array
    """Within one class of one person."""


def measure_variation(learner: Learner, windows: Windows) -> Variation | None:
    """Of a learner that was fitted to these windows. None if such a model cannot be adapted."""
    held, target, labelled = learner.held_out.windows, windows.target, windows.labelled()
    if target.activation == "Sigmoid" or target.width > MOST_CLASSES or len(held) < _FEWEST_ROWS:
        return None
    truth, people = truth_of(target, held.y), _people(held)
    in_truth = _deviations(truth, people, held).in_person
    if not in_truth.any():
        return None
    scores = scores_of(target, learner.held_out.outputs)
    in_person, in_class = _deviations(scores, people, held)
    narrow, wide = (rows.T @ rows / len(held) for rows in (in_class, in_person))
    jitter = (target.width / len(held) * np.trace(wide) / target.width + 1e-9) * np.eye(len(wide))
    ratios, axes = eigh(wide + jitter, narrow + jitter)

    response = np.linalg.lstsq(in_truth, in_person, rcond=1e-6)[0]
    truth_variance, agreement = (in_truth**2).sum(), (in_truth * in_person).sum()
    # Scores that hardly vary show no slope, so they get the one that calibrated scores would have.
    calibrated = 1 / target.width
    prior = _SLOPE_PRIOR * truth_variance / calibrated**2
    slope = (max(agreement, 0) + prior * calibrated) / ((in_person**2).sum() + prior)
    # A person's level of a quantity is to be predicted. Their mix of classes is mere chance.
    is_quantity = target.activation == "Identity"
    means, levels = mean_by(people, scores), mean_by(people, truth)
    offsets = means - (levels if is_quantity else levels @ response)
    means, offsets = ((each - each.mean(axis=0)) @ axes for each in (means, offsets))
    offset_variance = (means * offsets).sum(axis=0).clip(0) / max(len(means) - 1, 1)
    level_variance = ((means**2).sum(axis=0) / max(len(means) - 1, 1) - offset_variance).clip(0)
    # Some of that comes of the few windows that each person's mean is taken from.
    offset_variance = (offset_variance - np.mean(1 / np.bincount(people))).clip(0)
    pooled = (offset_variance + offset_variance.sum() / max(target.width - 1, 1)) / 2

    table, usual_share = _features(learner, labelled)
    statistics = ScoreVariation(
        mean=scores.mean(axis=0).tolist(),
        axes=axes.tolist(),
        class_variance=(ratios - 1).clip(0).tolist(),
        offset_variance=(_OFFSET_INFLATION * pooled).clip(_LEAST_OFFSET_VARIANCE).tolist(),
        level_variance=(is_quantity * level_variance).tolist(),
        truth_mean=truth.mean(axis=0).tolist(),
        truth_variance=truth_variance / len(held),
        level_ratio=is_quantity * levels.var() * len(held) / truth_variance,
        response=response.tolist(),
        slope=slope,
        explained=np.clip(slope * agreement / truth_variance, 0, 1),
        usual_share=usual_share,
    )
    return Variation(statistics, table)


def _people(windows: Windows) -> Array:
    """The groups from 0 up. Where a group has one label, all are taken as one site."""
    truth = truth_of(windows.target, windows.y)
    groups = np.unique(windows.group, return_inverse=True)[1]
    within = ((truth - mean_by(groups, truth)[groups]) ** 2).mean()
    return groups * (within > _LEAST_WITHIN_SHARE * truth.var(axis=0).mean())


def _deviations(values: Array, people: Array, windows: Windows) -> _Deviations:
    strata = windows.target.strata(windows.y)
    cells = people * (strata.max() + 1) + strata
    in_person = _centred(values, people)
    # With about one row for each person and class, the classes are taken to be alike in all.
    has_repeats = len(np.unique(cells)) < 0.7 * len(cells)
    return _Deviations(
        in_person, _centred(values, cells) if has_repeats else _centred(in_person, strata)
    )


def _centred(values: Array, keys: Array) -> Array:
    _, keys, counts = np.unique(keys, return_inverse=True, return_counts=True)
    shares = (1 / counts[keys]).astype(values.dtype)
    centred = (csr_array((shares, (keys, np.arange(len(keys))))) @ values)[keys]
    np.subtract(values, centred, out=centred)
    centred *= math.sqrt(len(keys) / max(len(keys) - len(counts), 1))
    return centred


def _features(learner: Learner, windows: Windows) -> tuple[Array, float]:
    """`Variation.table`, and the share of other people's variance that its directions hold."""
    most = min(_MOST_ROWS, _MOST_VALUES // learner.embed(windows.take(slice(1))).shape[1])
    # Drawn at random, because every other row may be of one class.
    order = np.random.default_rng(0).permutation(len(windows))
    sample = windows.take(np.sort(order[:most]))
    embedding, people = np.vstack([learner.embed(b) for b in sample.batches()]), _people(sample)
    in_person, in_class = _deviations(embedding, people, sample)
    wide, narrow = (np.einsum("ij,ij->j", each, each) / len(each) for each in (in_person, in_class))
    # A column that varies only by rounding would be blown up into noise.
    rounding = (1e-4 * embedding[0]) ** 2 + 1e-12
    relevance = (wide - narrow - rounding).clip(0) / (narrow + 0.1 * wide + rounding)
    count = np.clip(np.count_nonzero(wide > rounding), 1, _MOST_FEATURES)
    columns = np.sort(np.lexsort((wide <= rounding, -relevance))[:count])

    chosen, within = embedding[:, columns], np.sqrt(wide + rounding)[columns]
    rows = (in_person[:, columns] / within).clip(-MOST_Z, MOST_Z)
    is_fitted = (people if people.any() else sample.item) % 2 == 0
    fitted = rows[is_fitted][sampled_rows(is_fitted.sum(), _DIRECTION_ROWS)]
    blends = np.linalg.eigh(fitted @ fitted.T)[1][:, -_DIRECTIONS:]
    directions = np.linalg.qr(fitted.T @ blends)[0].T if len(fitted) else np.zeros((1, count))
    overall = np.maximum(chosen.std(axis=0), within)
    table = [columns, chosen.mean(axis=0), overall, within, np.sqrt(relevance[columns]), directions]
    return np.vstack(table, dtype=np.float32), share_along(directions, rows[~is_fitted])
