from unittest.mock import patch

import numpy as np
import pytest

from soundmind.learn.ridge import screening
from soundmind.learn.ridge.screening import screened_paths
from soundmind.learn.ridge.solver import ridge_paths

GROUPS = np.arange(80) // 16
TARGETS = np.float32(np.arange(80)[:, None] % 2 - 0.5)


def design(effect):
    """Only the first of 600 features knows the targets."""
    features = np.random.default_rng(0).standard_normal((80, 600))
    features[:, :1] += effect * TARGETS
    return np.hstack([features / np.sqrt(600), np.ones((80, 1))], dtype=np.float32)


def accuracy(held_out):
    return np.mean(np.sign(held_out[..., 0]) == np.sign(TARGETS))


def test_one_telling_feature_is_found_where_plain_ridge_drowns():
    problem = design(3).__getitem__, TARGETS, GROUPS, [10]
    assert accuracy(screened_paths(*problem, 0)[1]) > accuracy(ridge_paths(*problem)[1]) + 0.15


@pytest.mark.parametrize("block_values", [2**22, 5000])
@pytest.mark.parametrize("neighbours", [0, 2])
def test_held_out_scores_are_those_of_a_fit_that_never_saw_the_group(block_values, neighbours):
    rows, others = design(1), GROUPS != 2
    with patch.object(screening, "BLOCK_VALUES", block_values):
        _, held_out = screened_paths(rows.__getitem__, TARGETS, GROUPS, [1, 10], neighbours)
    refit, _ = screened_paths(
        rows[others].__getitem__, TARGETS[others], GROUPS[others], [1, 10], neighbours
    )
    np.testing.assert_allclose(held_out[~others], np.tensordot(rows[~others], refit, 1), atol=1e-4)


def test_constant_features_and_a_single_group_give_finite_scores():
    rows = np.eye(5, dtype=np.float32)[[4] * 80]
    for result in screened_paths(rows.__getitem__, TARGETS, 0 * GROUPS, [10], 0):
        assert np.isfinite(result).all()
