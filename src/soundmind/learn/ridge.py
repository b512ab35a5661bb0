"""Ridge regression, with each group's held-out predictions in closed form."""

from collections.abc import Iterator, Sequence

import numpy as np

from soundmind.recording import Array


def ridge_paths(
    design: Array, targets: Array, groups: Array, penalties: Sequence[float]
) -> tuple[Array, Array]:
    """Fit (rows, features) to (rows, outputs) once for each penalty.

    Returns the coefficients as (features, outputs, penalties), and as (rows, outputs, penalties)
    what a fit without a row's whole group predicts for it. The latter is exact: leaving out the
    rows g turns their residuals r into (I - H[g, g])^-1 r, where H is the hat matrix. So one
    eigendecomposition serves every inner fold and every penalty.
    """
    variances, axes = _principal_axes(design)
    scores = design @ axes
    projected = scores.T @ targets
    coefficients, held_out = [], []
    for penalty in penalties:
        shrink = (1 / (variances + penalty)).astype(design.dtype)
        solution = shrink[:, None] * projected
        residuals = (targets - scores @ solution).astype(np.float64)
        for rows in _groups_by_size(groups):
            residuals[rows] = _left_out(scores[rows] * np.sqrt(shrink), residuals[rows])
        coefficients.append(axes @ solution)
        held_out.append(targets - residuals)
    return np.stack(coefficients, axis=-1), np.stack(held_out, axis=-1)


def _principal_axes(design: Array) -> tuple[Array, Array]:
    """The squared singular values and right singular vectors, from the smaller Gram matrix."""
    tall = design.shape[0] > design.shape[1]
    gram = design.T @ design if tall else design @ design.T
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    real = values > values[-1] * np.finfo(design.dtype).eps
    values, vectors = values[real], vectors[:, real]
    if tall:
        return values, vectors.astype(design.dtype)
    return values, design.T @ (vectors / np.sqrt(values)).astype(design.dtype)


def _groups_by_size(groups: Array) -> Iterator[Array]:
    """Row numbers as (groups, size) arrays, so that groups of one size are solved together."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        yield order[starts[sizes == size, None] + np.arange(size)]


def _left_out(roots: Array, residuals: Array) -> Array:
    """(I - roots roots^T)^-1 residuals, by the smaller of the two equivalent systems."""
    rows, rank = roots.shape[1:]
    transposed = roots.swapaxes(1, 2)
    if rows <= rank:
        return np.linalg.solve(np.eye(rows) - roots @ transposed, residuals)
    inner = np.linalg.solve(np.eye(rank) - transposed @ roots, transposed @ residuals)
    return residuals + roots @ inner
