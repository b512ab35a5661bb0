import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from soundmind.errors import InputError
from soundmind.features.entropy import approximate_entropy, fuzzy_entropy, sample_entropy

each_entropy = pytest.mark.parametrize(
    "entropy", [sample_entropy, approximate_entropy, fuzzy_entropy]
)


def distances(templates):
    return np.abs(templates[:, None] - templates).max(axis=-1)


def matches(x, length, tolerance):
    return distances(sliding_window_view(x, length)) <= tolerance * x.std()


def direct_sample_entropy(x, order, tolerance):
    alike = np.triu(matches(x, order, tolerance)[:-1, :-1], 1).sum()
    longer = matches(x, order + 1, tolerance)
    still_alike = np.triu(longer, 1).sum()
    return np.log(alike / still_alike if still_alike else len(longer) * (len(longer) - 1) / 2)


def direct_approximate_entropy(x, order, tolerance):
    shorter, longer = (
        np.log(matches(x, length, tolerance).mean(axis=1)).mean() for length in (order, order + 1)
    )
    return shorter - longer


def direct_fuzzy_entropy(x, order, tolerance):
    def similarity(length):
        templates = sliding_window_view(x / x.std(), length)[: len(x) - order]
        apart = distances(templates - templates.mean(axis=1, keepdims=True))
        return np.triu(np.exp(-(apart**2) / tolerance), 1).sum()

    return np.log(similarity(order) / similarity(order + 1))


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(
    ("entropy", "direct"),
    [(sample_entropy, direct_sample_entropy), (approximate_entropy, direct_approximate_entropy)],
)
@given(
    extra=st.integers(2, 260),
    order=st.sampled_from([1, 2, 3, 7, 32]),
    tolerance=st.sampled_from([0.05, 0.2, 1.0, 3.0]),
    decimals=st.sampled_from([0, 1, 12]),
)
def test_counting_entropies_follow_their_definitions(
    entropy, direct, extra, order, tolerance, decimals
):
    x = noise(order + extra).round(decimals)
    expected = direct(x, order, tolerance)
    assert entropy(x, order=order, tolerance=tolerance) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("samples", [63, 64, 65, 66, 126, 127, 512])
def test_templates_at_the_edge_of_a_word_are_counted_once(samples):
    x = noise(samples)
    assert sample_entropy(x, tolerance=1) == pytest.approx(direct_sample_entropy(x, 2, 1))
    assert approximate_entropy(x) == pytest.approx(direct_approximate_entropy(x, 2, 0.2))


@given(
    samples=st.integers(10, 300),
    order=st.sampled_from([1, 2]),
    tolerance=st.sampled_from([0.05, 0.2, 1.0]),
)
def test_fuzzy_entropy_follows_its_definition(samples, order, tolerance):
    x = noise(samples)
    expected = direct_fuzzy_entropy(x, order, tolerance)
    assert fuzzy_entropy(x, order=order, tolerance=tolerance) == pytest.approx(expected, abs=1e-5)


def test_sample_entropy_of_white_noise_has_its_closed_form():
    chance_of_a_match = 0.11246  # erf(0.1)
    assert sample_entropy(noise(30_000)) == pytest.approx(-np.log(chance_of_a_match), abs=0.01)


@each_entropy
def test_unit_offset_and_sign_do_not_matter(entropy):
    x = noise(300)
    for changed in (x * 1e-6, x * 1e6, x + 4000, -x):
        assert entropy(changed) == pytest.approx(entropy(x), abs=1e-6)


@each_entropy
def test_a_rhythm_scores_below_noise(entropy):
    assert entropy(np.sin(np.arange(500) / 5)) < entropy(noise(500)) / 3


@each_entropy
@pytest.mark.parametrize("level", [0, 0.1, -4000.3])
def test_a_constant_scores_zero(entropy, level):
    assert entropy(np.full(101, level)) == pytest.approx(0, abs=1e-12)


@each_entropy
def test_a_short_window_without_a_match_is_finite(entropy):
    assert np.isfinite(entropy([0, 9, -7, 30], tolerance=1e-6))


def test_sample_entropy_without_a_match_is_its_upper_bound():
    assert sample_entropy([0, 9, -7, 30, 18, -25]) == pytest.approx(np.log(4 * 3 / 2))


@each_entropy
def test_integers_do_not_overflow(entropy):
    x = np.random.default_rng(0).integers(-32768, 32767, 200, dtype=np.int16)
    assert entropy(x) == entropy(x.astype(float))


@each_entropy
def test_each_signal_of_a_batch_scores_as_it_does_alone(entropy):
    x = noise(3, 70, 100)
    np.testing.assert_array_equal(entropy(x), [[entropy(row) for row in rows] for rows in x])


@each_entropy
@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, np.nan, 4, 5], {}, r"at \[2\] is nan"),
        ([1, 2, 3], {}, "4 or more samples"),
        (range(99), {"order": 0}, "order from 1 to 32"),
        (range(99), {"order": 33}, "order from 1 to 32"),
        (range(99), {"order": 2.5}, "whole order"),
        (range(99), {"tolerance": 0}, "tolerance above 0"),
        (range(99), {"tolerance": np.nan}, "tolerance above 0"),
    ],
)
def test_bad_input_is_explained(entropy, x, options, message):
    with pytest.raises(InputError, match=message):
        entropy(x, **options)
