import tracemalloc
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from soundmind.frontend.windows import Windows
from soundmind.graphs import Graph
from soundmind.learn.calibration import CalibratedLearner
from soundmind.learn.ensemble import RidgeEnsemble, View
from soundmind.learn.learner import Scaling
from soundmind.learn.ridge import feature_maps, gram
from soundmind.learn.ridge import solver as ridge
from soundmind.learn.ridge.feature_maps import Landmarks
from soundmind.learn.ridge.solver import Basis, ridge_paths
from soundmind.tasks.classes.target import Classes
from soundmind.tasks.target import softmax


def as_windows(labels, **arrays):
    rows = np.arange(len(labels))
    arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
    return Windows(arrays, rows, rows, rows // 4, labels, Classes.numbered(labels.max() + 1))


@contextmanager
def in_small_pieces():
    """Blocks, strips, batches and groups that count as large, all of a few rows."""
    with (
        patch.multiple(ridge, BLOCK_VALUES=40, _KEPT_VALUES=100, _SMALL_GROUP=2),
        patch.object(gram, "_STRIP", 3),
        patch("soundmind.frontend.windows._BATCH_BYTES", 500),
    ):
        yield


@pytest.mark.parametrize("pieces", [nullcontext, in_small_pieces])
@given(st.integers(8, 40), st.integers(1, 30), st.integers(2, 8), st.integers(0, 99))
def test_held_out_predictions_are_those_of_a_refit_without_the_group(
    pieces, rows, columns, groups, seed
):
    rng = np.random.default_rng(seed)
    design, targets = rng.standard_normal((rows, columns)), rng.standard_normal((rows, 2))
    group = rng.permutation(np.r_[:groups, (groups * rng.random(rows - groups) ** 3).astype(int)])
    with pieces():
        coefficients, held_out = ridge_paths(design.__getitem__, targets, group, [0.3, 5.0])
    for index, penalty in enumerate([0.3, 5.0]):
        peer = Ridge(penalty, fit_intercept=False)
        np.testing.assert_allclose(
            coefficients[..., index], peer.fit(design, targets).coef_.T, atol=1e-8
        )
        for left_out in (group == number for number in range(groups)):
            expected = peer.fit(design[~left_out], targets[~left_out]).predict(design[left_out])
            np.testing.assert_allclose(held_out[left_out, :, index], expected, atol=1e-8)


@pytest.mark.parametrize("pieces", [nullcontext, in_small_pieces])
@given(st.integers(8, 40), st.integers(2, 20), st.integers(2, 8), st.integers(0, 99))
def test_a_group_is_left_out_together_with_its_features(pieces, rows, columns, groups, seed):
    rng = np.random.default_rng(seed)
    design, targets = rng.standard_normal((rows, columns)), rng.standard_normal((rows, 2))
    group = rng.permutation(np.r_[:groups, (groups * rng.random(rows - groups) ** 3).astype(int)])
    overlap = np.cov(rng.standard_normal((columns, 3 * columns)))
    basis = Basis(overlap, rng.choice(group, columns // 2))
    with pieces():
        _, held_out = ridge_paths(design.__getitem__, targets, group, [0.3], basis)
    for number in range(groups):
        left_out = group == number
        kept = np.setdiff1d(np.arange(columns), np.flatnonzero(basis.groups == number))
        free = design[:, kept] @ np.linalg.inv(np.linalg.cholesky(overlap[kept][:, kept])).T
        peer = Ridge(0.3, fit_intercept=False).fit(free[~left_out], targets[~left_out])
        np.testing.assert_allclose(
            held_out[left_out, :, 0], peer.predict(free[left_out]), atol=1e-7
        )


def test_a_kernel_view_does_as_well_on_its_inner_folds_as_on_new_people():
    rng = np.random.default_rng(0)
    item = np.arange(4000) // 10
    person, label = item // 2, item % 2
    effect, people = 0.4 * rng.standard_normal(60), 1.5 * rng.standard_normal((200, 60))
    x = label[:, None] * effect + people[person] + rng.standard_normal((4000, 60))
    windows = Windows(
        {"x": x.astype(np.float32)}, np.arange(4000), item, person, label, Classes.numbered(2)
    )
    train, test = windows.take(person < 30), windows.take(person >= 30)
    learner = RidgeEnsemble([View(("x",), (0.003,), gamma=1.5, landmarks=100)]).fit(train)
    inner = (learner.held_out.outputs.argmax(axis=1) == train.y).mean()
    outer = (learner.predict(test).argmax(axis=1) == test.y).mean()
    assert outer > 0.65
    assert inner == pytest.approx(outer, abs=0.06)


@pytest.mark.parametrize("rows", [12, 60])
def test_a_penalty_alone_gives_what_it_gives_among_others(rows):
    rng = np.random.default_rng(0)
    design, targets = rng.standard_normal((rows, 20)), rng.standard_normal((rows, 2))
    groups = np.minimum(np.arange(rows) // 2, 4)
    with in_small_pieces():
        alone = ridge_paths(design.__getitem__, targets, groups, [5.0])
        among = ridge_paths(design.__getitem__, targets, groups, [0.3, 5.0])
    for one, several in zip(alone, among, strict=True):
        np.testing.assert_allclose(one[..., 0], several[..., 1])


def test_a_fit_in_small_pieces_is_the_fit_in_one():
    rng = np.random.default_rng(0)
    item = np.sort(rng.integers(0, 12, 200))
    x = (item[:, None] % 2 + rng.standard_normal((200, 9))).astype(np.float32)
    windows = Windows({"x": x}, np.arange(200), item, item // 2, item % 2, Classes.numbered(2))
    views = [View(("x",), (0.2, 2.0)), View(("x",), (0.03,), gamma=1.0, landmarks=30)]
    whole = RidgeEnsemble(views).fit(windows)
    with in_small_pieces():
        pieced = RidgeEnsemble(views).fit(windows)
    expected = whole.predict(windows)
    np.testing.assert_allclose(pieced.predict(windows), expected, atol=1e-4)
    expected = whole.held_out.outputs
    np.testing.assert_allclose(pieced.held_out.outputs, expected, atol=1e-4)


@pytest.mark.parametrize("group_size", [1, 50, 20_000])
def test_the_design_is_never_held_whole(group_size):
    rng = np.random.default_rng(0)
    design = rng.standard_normal((40_000, 100), np.float32)
    groups = np.arange(len(design)) // group_size
    with patch.multiple(ridge, BLOCK_VALUES=2**16, _KEPT_VALUES=2**17):
        tracemalloc.start()
        ridge_paths(design.__getitem__, design[:, :1], groups, [1.0])
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < design.nbytes / 3


@pytest.mark.parametrize(("rows", "columns"), [(3000, 200), (200, 300)])
@pytest.mark.parametrize("largest_double", [0, 1024])
def test_collinear_columns_and_a_tiny_penalty_survive_rounding(rows, columns, largest_double):
    rng = np.random.default_rng(0)
    causes = 1 + 0.3 * rng.standard_normal((rows, 3))
    design = (causes @ rng.random((3, columns))).astype(np.float32)
    groups = np.minimum(np.arange(rows), rows // 2)
    with patch.object(gram, "_LARGEST_DOUBLE", largest_double):
        _, held_out = ridge_paths(design.__getitem__, causes, groups, [1e-12])
    np.testing.assert_allclose(held_out[..., 0], causes, atol=0.01)


def test_a_view_that_only_knows_the_groups_gets_no_weight():
    rng = np.random.default_rng(0)
    labels = np.arange(240) // 4 % 2
    windows = as_windows(
        labels,
        telling=labels[:, None] + rng.standard_normal((240, 3)),
        personal=np.repeat(rng.standard_normal((60, 80)), 4, axis=0),
    )
    views = [View(("telling",), (0.2,)), View(("personal",), (0.003,), gamma=1.5)]
    learner = RidgeEnsemble(views).fit(windows)
    assert learner.details()["view_weights"] == {"telling (linear)": 1, "personal (kernel)": 0}
    assert Graph(learner.export()).inputs == ("telling",)


def test_the_kernel_learns_what_no_line_can_with_fewer_landmarks_than_rows():
    points = np.random.default_rng(0).standard_normal((800, 2))
    windows = as_windows((points.prod(axis=1) > 0).astype(int), x=points)
    learner = RidgeEnsemble([View(("x",), (0.03,), gamma=1.5, landmarks=50)])
    predicted = learner.fit(windows.take(slice(600))).predict(windows.take(slice(600, None)))
    assert (predicted.argmax(axis=1) == windows.y[600:]).mean() > 0.9


def test_a_kernel_of_nearly_equal_landmarks_survives_a_tiny_penalty():
    points = np.random.default_rng(0).standard_normal((1500, 2))
    windows = as_windows((points.prod(axis=1) > 0).astype(int), x=points)
    learner = RidgeEnsemble([View(("x",), (1e-12,), gamma=0.7)]).fit(windows)
    assert (learner.held_out.outputs.argmax(axis=1) == windows.y).mean() > 0.9


def test_the_exact_kernel_is_what_landmarks_approach():
    rng = np.random.default_rng(0)
    item = np.sort(rng.integers(0, 24, 150))
    x = (item[:, None] % 2 + 2 * rng.standard_normal((150, 30))).astype(np.float32)
    windows = Windows({"x": x}, np.arange(150), item, item // 2, item % 2, Classes.numbered(2))
    views = [View(("x",), (0.03,), gamma=1.0, landmarks=200)]
    exact = RidgeEnsemble(views).fit(windows)
    with patch.object(feature_maps, "_MOST_ROWS_PER_LANDMARK", 0):
        approximate = RidgeEnsemble(views).fit(windows)
    np.testing.assert_allclose(exact.predict(windows), approximate.predict(windows), atol=0.01)
    np.testing.assert_allclose(exact.held_out.outputs, approximate.held_out.outputs, atol=0.01)


def test_training_rows_that_are_landmarks_get_the_similarities_of_any_row():
    rng, rows = np.random.default_rng(0), np.arange(120)
    x = rng.standard_normal((120, 5), np.float32)
    windows = Windows(
        {"x": x}, rows, rows // 6, rows // 12, rows // 6 % 2, Classes.numbered(2)
    ).take(rows % 3 > 0)
    landmarks = Landmarks(windows, ("x",), gamma=1.0, count=50, rng=rng)
    np.testing.assert_allclose(landmarks.of_training(windows), landmarks(windows), atol=1e-5)


def test_a_rare_class_is_found_as_often_as_a_common_one():
    rng = np.random.default_rng(0)
    labels = (rng.random(4000) < 0.1).astype(int)
    windows = as_windows(labels, x=2 * labels[:, None] + rng.standard_normal((4000, 1)))
    learner = RidgeEnsemble([View(("x",), (0.2,))]).fit(windows)
    right = learner.predict(windows).argmax(axis=1) == labels
    assert right[labels == 1].mean() == pytest.approx(right[labels == 0].mean(), abs=0.06)


def test_a_kernel_does_not_hand_new_people_to_the_more_varied_class():
    rng = np.random.default_rng(0)
    person = np.arange(4000) // 4
    labels = person % 2
    people = rng.standard_normal((1000, 200))[person]
    spreads = 0.7 + 0.3 * labels[:, None]
    windows = as_windows(labels, x=people + spreads * rng.standard_normal((4000, 200)))
    learner = RidgeEnsemble([View(("x",), (0.003,), gamma=1.5)]).fit(windows.take(slice(240)))
    predicted = learner.predict(windows.take(slice(240, None))).argmax(axis=1)
    assert predicted.mean() == pytest.approx(0.5, abs=0.08)
    assert (predicted == labels[240:]).mean() > 0.83


def test_calibration_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((5000, 3))
    labels = (softmax(logits).cumsum(axis=1) < rng.random((5000, 1))).sum(axis=1)
    assert Scaling.fit(4 * logits, as_windows(labels)).factor[0] == pytest.approx(0.25, rel=0.08)


def test_a_graph_that_disagrees_with_its_learner_is_not_saved():
    class Drifting(RidgeEnsemble):
        def predict(self, windows):
            return super().predict(windows)[:, ::-1]

    labels = np.arange(40) % 2
    windows = as_windows(
        labels, x=labels[:, None] + np.random.default_rng(0).random((40, 2)), fault=0 * labels
    )
    with pytest.raises(RuntimeError, match="exported graph is off"):
        CalibratedLearner.fit(Drifting([View(("x",), (0.2,))]), windows).export(windows)
