import numpy as np
import pytest

from soundmind.errors import InputError
from soundmind.signal.ica import fast_ica

RNG = np.random.default_rng(0)
SOURCES = np.stack([RNG.laplace(size=4000), RNG.uniform(size=4000), np.sin(np.arange(4000) / 7)])
MIXED = RNG.normal(size=(3, 3)) @ SOURCES
WIDE = RNG.normal(size=(8, 8)) @ RNG.laplace(size=(8, 4000))


@pytest.mark.parametrize("gains", [1, [[1e-6], [1], [1e6]]])
def test_independent_sources_are_recovered(gains):
    unmixing, _ = fast_ica(MIXED * gains)
    correlations = np.corrcoef(SOURCES, unmixing @ (MIXED * gains))[:3, 3:]
    assert np.abs(correlations).max(axis=1).min() > 0.995


@pytest.mark.parametrize(
    ("x", "rank"),
    [
        pytest.param(WIDE, 8, id="full"),
        pytest.param(WIDE[:1], 1, id="one channel"),
        pytest.param(WIDE - WIDE.mean(axis=0), 7, id="average reference"),
        pytest.param((500 * (WIDE - WIDE.mean(axis=0))).astype(np.int16), 7, id="16 bits"),
        pytest.param(WIDE[[0, 1, 1]], 2, id="repeated channel"),
        pytest.param(np.vstack([WIDE, np.full(4000, 0.1)]), 8, id="flat channel"),
        pytest.param(np.full((3, 100), 0.1), 0, id="all flat"),
    ],
)
def test_there_is_one_white_source_for_each_dimension(x, rank):
    unmixing, mixing = fast_ica(x)
    centred = x - x.mean(axis=1, keepdims=True)
    sources = unmixing @ centred
    np.testing.assert_allclose(sources @ sources.T / x.shape[1], np.eye(rank), atol=1e-9)
    np.testing.assert_allclose(mixing @ sources, centred, atol=1e-3 * np.abs(x).max())


def test_the_number_of_sources_can_be_limited():
    unmixing, mixing = fast_ica(WIDE, max_sources=3)
    np.testing.assert_allclose(unmixing @ mixing, np.eye(3), atol=1e-9)


def test_bad_input_is_explained():
    with pytest.raises(InputError, match=r"\(channels, samples\), not \(4000,\)"):
        fast_ica(WIDE[0])
    with pytest.raises(InputError, match="max_sources of 1 or more"):
        fast_ica(WIDE, max_sources=0)
