"""Ridge regression for a few telling features among many, such as the frequencies of a flicker.

Each feature is scaled by how much it varies with the targets, so that the penalty falls hardest on
the others. That uses the labels, so there is no closed form for held-out predictions: each inner
fold is screened and solved anew.
"""

from collections.abc import Sequence

import numpy as np

from soundmind.learn.ridge.gram import Gram
from soundmind.learn.ridge.solver import BLOCK_VALUES, Design, keeping
from soundmind.recording import Array

_FOLDS = 5
# A feature's scale is its covariance with the targets to this power.
_POWER = 1.5
_MOST_FEATURES, _MOST_FEATURES_PER_OUTPUT = 256, 16


def screened_paths(
    design: Design, targets: Array, groups: Array, penalties: Sequence[float], neighbours: int
) -> tuple[Array, Array]:
    """As `ridge_paths`, for a design whose last column is the intercept's.

    A feature is judged together with so many `neighbours` on each side.
    """
    _, folds = np.unique(groups, return_inverse=True)
    folds %= _FOLDS
    features, count = design(np.arange(1)).shape[1], folds.max() + 1
    size = max(BLOCK_VALUES // features, 1)
    blocks = np.split(np.arange(len(groups)), range(size, len(groups), size))
    read = keeping(design)
    # The last fit is the one on all rows.
    trains_on = folds != np.arange(count + 1)[:, None]

    moments = np.zeros((count + 1, features, targets.shape[1] + 1))
    for rows in blocks:
        block = read(rows)
        moments += block.T @ (np.hstack([targets[rows], block[:, -1:]]) * trains_on[:, rows, None])
    screens = [_screen(own, neighbours) for own in moments]

    grams = [Gram(len(chosen), block.dtype) for chosen, _ in screens]
    for rows in blocks:
        block = read(rows)
        for gram, (chosen, scales), trains in zip(grams, screens, trains_on, strict=True):
            gram.add(block.take(chosen, axis=1)[trains[rows]] * scales)

    solutions = np.zeros((count + 1, features, targets.shape[1], len(penalties)), block.dtype)
    for solution, gram, (chosen, scales), own in zip(
        solutions, grams, screens, moments, strict=True
    ):
        right = own[chosen, :-1] * scales[:, None]
        solved = [gram.factor(each).solve(right) for each in np.maximum(penalties, gram.rounding)]
        solution[chosen] = np.stack(solved, axis=-1) * scales[:, None, None]

    held_out = np.empty((*targets.shape, len(penalties)))
    for rows in blocks:
        block = read(rows)
        for fold, solution in enumerate(solutions[:-1]):
            is_held = folds[rows] == fold
            held_out[rows[is_held]] = np.tensordot(block[is_held], solution, 1)
    return solutions[-1], held_out


def _screen(moments: Array, neighbours: int) -> tuple[Array, Array]:
    """The features to keep and their scales, from their products with the targets and with 1."""
    totals, weight = moments[-1, :-1], max(moments[-1, -1], 1e-30)
    covariances = moments[:-1, :-1] - np.outer(moments[:-1, -1], totals / weight)
    squares = np.pad((covariances**2).sum(axis=1), neighbours, "edge")
    scales = np.convolve(squares, np.ones(2 * neighbours + 1), "valid") ** (_POWER / 2)
    scales /= np.sqrt(np.mean(scales**2)) + 1e-30
    most = max(_MOST_FEATURES, _MOST_FEATURES_PER_OUTPUT * len(totals))
    chosen = np.sort(np.argsort(-scales, kind="stable")[:most])
    # Features that are all but switched off would only bring slow subnormal numbers.
    kept = np.maximum(scales[chosen], 1e-4)
    return np.append(chosen, len(scales)), np.append(kept, 1).astype(np.float32)
