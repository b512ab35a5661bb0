import numpy as np
import pytest

from soundmind.learn.ridge.gram import cholesky, invert_triangle


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 7, 300])
def test_the_inverted_factor_whitens_its_matrix(size, dtype):
    rows = np.random.default_rng(0).standard_normal((3 * size, size))
    lower = np.asfortranarray(np.tril(rows.T @ rows), dtype)
    cholesky(lower)
    invert_triangle(lower)
    np.testing.assert_allclose(lower @ rows.T @ rows @ lower.T, np.eye(size), atol=1e-4)


def test_a_matrix_that_has_no_factor_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        cholesky(-np.eye(3, order="F"))
