from itertools import product

import numpy as np
import pytest
from scipy.signal import correlate2d
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from soundmind import InputError
from soundmind.learn.estimators.crbm import ConvolutionalRBM, _sample
from soundmind.learn.estimators.selection import PearsonPcaSelector


def stripes(count, seed):
    """Flat 6x6 maps with stripes along the lines (class 0) or the columns (class 1)."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    maps = np.repeat(rng.standard_normal((count, 6, 1)), 6, axis=2)
    maps[labels == 1] = maps[labels == 1].swapaxes(1, 2)
    return (maps + 0.3 * rng.standard_normal(maps.shape)).reshape(count, -1), labels


@parametrize_with_checks([ConvolutionalRBM(2, epochs=1), PearsonPcaSelector(2)])
def test_they_are_scikit_learn_estimators(estimator, check):
    check(estimator)


def test_the_reconstruction_error_falls_on_maps_that_it_has_not_seen():
    (seen, _), (unseen, _) = stripes(200, 0), stripes(100, 1)
    machines = (ConvolutionalRBM(columns=6, epochs=n, random_state=0) for n in (0, 3, 20))
    untrained, briefly, fully = (m.fit(seen).reconstruction_error(unseen) for m in machines)
    assert untrained > briefly > fully
    assert fully < untrained / 3


def test_its_features_separate_what_no_linear_model_of_the_input_can():
    def accuracy(*steps):
        pipeline = make_pipeline(*steps, StandardScaler(), LogisticRegression(max_iter=500))
        return pipeline.fit(*stripes(400, 0)).score(*stripes(200, 1))

    assert accuracy() < 0.65
    assert accuracy(ConvolutionalRBM(columns=6, epochs=20, random_state=0)) > 0.85


def test_pooling_gives_the_boltzmann_probability_that_one_unit_of_a_block_is_on():
    maps, _ = stripes(40, 0)
    machine = ConvolutionalRBM(3, columns=6, random_state=0).fit(maps)
    pooled = machine.transform(maps[:1]).reshape(machine.output_shape_)
    for number, line, column in product(range(3), repeat=3):
        kernel = machine.weights_[number].reshape(3, 3)
        drive = correlate2d(maps[0].reshape(6, 6), kernel, "same") + machine.hidden_bias_[number]
        odds = np.exp(drive[2 * line : 2 * line + 2, 2 * column : 2 * column + 2]).sum()
        assert pooled[number, line, column] == pytest.approx(odds / (1 + odds))


def test_at_most_one_unit_of_a_block_is_drawn_and_each_as_often_as_it_should_be():
    chances = np.array([0.1, 0.5, 0.0, 0.2], np.float32)
    states = _sample(np.tile(chances[None, :, None], 20_000), np.random.default_rng(0))
    assert states.sum(axis=1).max() == 1
    np.testing.assert_allclose(states.mean(axis=-1)[0], chances, atol=0.01)


@pytest.mark.parametrize(("lines", "pooled_lines"), [(1, 1), (2, 1), (5, 3), (64, 32)])
def test_any_number_of_lines_works_and_wild_values_stay_finite(lines, pooled_lines):
    maps = 1e4 * np.random.default_rng(0).standard_normal((8, lines * 11))
    machine = ConvolutionalRBM(2, columns=11, kernel=5, random_state=0).fit(maps)
    assert machine.output_shape_ == (2, pooled_lines, 6)
    assert np.isfinite(machine.transform(maps)).all()


def test_rows_that_make_no_map_are_refused():
    with pytest.raises(InputError, match="10 values do not make a map with lines of 3"):
        ConvolutionalRBM(columns=3).fit(np.ones((4, 10)))


def test_selection_drops_constants_and_copies_in_every_channel_alike():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((300, 3, 6))
    features[..., 1] = 7
    features[..., 4] = -50 * features[..., 2]
    selector = PearsonPcaSelector(4, per_channel=6).fit(features.reshape(300, -1))
    assert selector.kept_.tolist() == [0, 2, 3, 5]
    kept = selector.transform(features.reshape(300, -1))
    np.testing.assert_array_equal(kept, features[..., [0, 2, 3, 5]].reshape(300, -1))


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
def test_of_a_correlated_pair_the_one_that_the_components_explain_stays(order):
    shared, *noise = np.random.default_rng(0).standard_normal((3, 2000))
    table = np.column_stack([shared, shared + 0.5 * noise[0], shared + noise[1]])[:, order]
    kept = PearsonPcaSelector(2, components=1).fit(table).kept_
    assert sorted(np.take(order, kept)) == [0, 2]
