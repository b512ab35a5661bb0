"""Ridge regression, with each group's held-out predictions in closed form.

Time is linear in the rows. Memory is a few squares of the rows or the features, whichever are
fewer, so the design matrix need not fit in it.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from soundmind.learn.ridge.gram import Factor, Gram, times_upper
from soundmind.recording import Array
from soundmind.rows import rows_by

Design: TypeAlias = Callable[[Array], Array]
"""Row numbers in, (rows, features) out."""

BLOCK_VALUES = 2**22
# Rows are needed twice, and those that are kept meanwhile need not be computed again.
_KEPT_VALUES = 2**24
_SMALL_GROUP = 64
# The dual problem needs no second pass over the rows, so it is the cheaper one up to here.
_DUAL_ROWS_PER_FEATURE = 1.3


class Allowance:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._free_bytes = most_bytes
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, wanted_bytes: int) -> Iterator[None]:
        """Wait until so much is free. Work that needs more than there is runs alone."""
        taken = min(wanted_bytes, self._most_bytes)
        with self._changed:
            self._changed.wait_for(lambda: self._free_bytes >= taken)
            self._free_bytes -= taken
        try:
            yield
        finally:
            with self._changed:
                self._free_bytes += taken
                self._changed.notify_all()


_MEMORY = Allowance(3 * 2**29)


class Basis(NamedTuple):
    """Features that were made from the rows, as similarities to a kernel's landmarks are."""

    overlap: Array
    """(features, features). Coefficients c cost the penalty times c^T overlap c."""
    groups: Array
    """The group that each of the first features was made from."""


def ridge_paths(
    design: Design,
    targets: Array,
    groups: Array,
    penalties: Sequence[float],
    basis: Basis | None = None,
) -> tuple[Array, Array]:
    """Fit the design's rows to (rows, outputs) targets, once for each penalty.

    Returns the coefficients as (features, outputs, penalties), and as (rows, outputs, penalties)
    what a fit without a row's whole group predicts for it. The latter is exact: leaving out the
    rows g turns their residuals r into (I - H[g, g])^-1 r, where H is the hat matrix. So one
    Cholesky factor serves every inner fold. Features made from a group are left out with it.
    A penalty that rounding would swallow is raised.
    """
    first = design(np.arange(1))
    rows, features = len(groups), first.shape[1]
    if rows > _DUAL_ROWS_PER_FEATURE * features or basis:
        values = 3 * features**2 + min(rows * features, _KEPT_VALUES) + 4 * BLOCK_VALUES
        paths = _by_features(design, targets, groups, penalties, features, basis)
    else:
        values = 3 * rows**2 + rows * features
        paths = _by_rows(design, targets, groups, penalties)
    with _MEMORY.reserve(4 * values):
        return _stacked(paths)


def kernel_paths(
    kernel: Array, targets: Array, groups: Array, penalties: Sequence[float]
) -> tuple[Array, Array]:
    """As `ridge_paths`, from the rows' inner products, which it overwrites. It weights the rows."""
    return _stacked(_dual(Gram.given(kernel), targets, groups, penalties))


def _stacked(paths: Iterator[tuple[Array, Array]]) -> tuple[Array, Array]:
    coefficients, held_out = zip(*paths, strict=True)
    return np.stack(coefficients, axis=-1), np.stack(held_out, axis=-1)


def _by_rows(
    design: Design, targets: Array, groups: Array, penalties: Sequence[float]
) -> Iterator[tuple[Array, Array]]:
    whole = design(np.arange(len(groups)))
    gram = Gram(len(whole), whole.dtype)
    gram.add(whole.T)
    for dual, held_out in _dual(gram, targets, groups, penalties):
        yield whole.T @ dual, held_out


def _dual(
    gram: Gram, targets: Array, groups: Array, penalties: Sequence[float]
) -> Iterator[tuple[Array, Array]]:
    """The dual problem, where I - H is the penalty times the penalised Gram matrix's inverse."""
    for penalty in np.maximum(penalties, gram.rounding):
        factor = gram.factor(penalty, overwrite=len(penalties) == 1)
        dual = factor.solve(targets)
        root = factor.into_root()
        held_out = targets.astype(float)
        for rows in _groups_by_size(groups):
            held_out[rows] -= np.linalg.solve(_inner_products(root[rows]), dual[rows])
        yield dual, held_out


def _by_features(
    design: Design,
    targets: Array,
    groups: Array,
    penalties: Sequence[float],
    features: int,
    basis: Basis | None,
) -> Iterator[tuple[Array, Array]]:
    """The primal problem: one pass over the rows sums the normal equations, and one holds out."""
    overlap, owners = basis or (None, groups[:0])
    packed, large = _blocks(groups, features)
    read = keeping(design)
    gram, moments = _normal_equations(read, targets, list(chain(packed, *large)), overlap)
    felt = np.maximum(penalties, gram.rounding)
    held_out = np.empty((len(felt), *targets.shape))

    # A large group is cheaper to take out of the sums, and then it need not fit in memory.
    for blocks in large:
        others, own_moments = _normal_equations(read, targets, blocks, overlap)
        others.become_rest_of(gram)
        lost = np.flatnonzero(owners == groups[blocks[0][0]])
        refits = np.stack(
            [_refit(others.factor(each), moments - own_moments, lost) for each in felt]
        )
        del others
        for rows in blocks:
            held_out[:, rows] = read(rows) @ refits

    for penalty, predicted in zip(felt, held_out, strict=True):
        factor = gram.factor(penalty, overwrite=len(penalties) == 1)
        solution = factor.solve(moments)
        root = factor.into_root()
        for rows in packed:
            residuals = _left_out(read(rows), targets[rows], groups[rows], owners, solution, root)
            predicted[rows] = targets[rows] - residuals
        yield solution, predicted


def _refit(factor: Factor, moments: Array, lost: Array) -> Array:
    """The best solution that has no coefficient for the `lost` features."""
    solution = factor.solve(moments)
    responses = factor.solve(np.arange(len(moments))[:, None] == lost)
    return solution - responses @ np.linalg.solve(responses[lost], solution[lost])


def _left_out(
    block: Array, targets: Array, groups: Array, owners: Array, solution: Array, root: Array
) -> Array:
    """The residuals of whole groups' rows, each under the fit without its group.

    A lost feature enters as one more row, with a target of 0 and an infinite weight. That puts
    a 0 where a row that is taken out has a 1 on the diagonal.
    """
    lost = np.flatnonzero(np.isin(owners, groups))
    residuals = np.vstack([targets - block @ solution, -solution[lost]], dtype=float)
    whitened = np.vstack([times_upper(block, root), root[lost]])
    for own in _groups_by_size(np.concatenate([groups, owners[lost]])):
        diagonal = np.eye(own.shape[1]) * (own < len(block))[:, None]
        residuals[own] = np.linalg.solve(diagonal - _inner_products(whitened[own]), residuals[own])
    return residuals[: len(block)]


def _blocks(groups: Array, features: int) -> tuple[list[Array], list[list[Array]]]:
    """Row numbers: blocks that are packed with whole small groups, and each large group's."""
    size = max(BLOCK_VALUES // features, 1)
    _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
    is_large = counts > max(features // 2, _SMALL_GROUP)
    block_of_group = np.cumsum(counts * ~is_large) // size
    small, large = np.flatnonzero(~is_large[group]), np.flatnonzero(is_large[group])
    return (
        [small[rows] for rows in rows_by(block_of_group[group[small]])],
        [np.split(large[rows], range(size, len(rows), size)) for rows in rows_by(group[large])],
    )


def keeping(design: Design) -> Design:
    """The design, remembering the first blocks that it is asked for."""
    kept: dict[int, Array] = {}
    room = _KEPT_VALUES

    def read(rows: Array) -> Array:
        nonlocal room
        if rows[0] in kept:
            return kept[rows[0]]
        block = design(rows)
        if block.size <= room:
            kept[rows[0]], room = block, room - block.size
        return block

    return read


def _normal_equations(
    read: Design, targets: Array, blocks: Sequence[Array], overlap: Array | None
) -> tuple[Gram, Array]:
    first = read(blocks[0])
    gram = Gram(first.shape[1], first.dtype, overlap)
    moments = np.zeros((first.shape[1], targets.shape[1]))
    for rows, block in zip(blocks, chain([first], map(read, blocks[1:])), strict=True):
        precise = block.astype(gram.product_type, copy=False)
        gram.add(precise)
        moments += precise.T @ targets[rows]
    return gram, moments


def _groups_by_size(groups: Array) -> Iterator[Array]:
    """Row numbers as (groups, size) arrays, so that groups of one size are solved together."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        yield order[starts[sizes == size, None] + np.arange(size)]


def _inner_products(rows: Array) -> Array:
    return rows @ rows.swapaxes(1, 2)
