import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from soundmind import InputError
from soundmind.learn.estimators.self_training import SelfTraining


class Echo(ClassifierMixin, BaseEstimator):
    """Its probability of class 1 is the first feature."""

    def fit(self, X, y, tag=None):
        self.classes_, self.tags_ = np.unique(y), tag
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])


@parametrize_with_checks(
    [SelfTraining(LogisticRegression())],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 is no class"},
)
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_unlabelled_rows_mend_a_boundary_that_few_labels_had_tilted():
    truth = np.arange(400) % 2
    points = np.random.default_rng(0).normal(size=(400, 2)) * [0.4, 1.5] + np.outer(truth, [4, 0])
    points[:2], labels = [[0, -1.5], [4, 1.5]], np.r_[0, 1, np.full(398, -1)]
    taught, alone = (SelfTraining(LogisticRegression(), rounds=n) for n in (10, 0))
    assert alone.fit(points, labels).score(points, truth) < 0.97
    assert taught.fit(points, labels).score(points, truth) > 0.99


def test_only_sure_predictions_are_adopted_and_given_labels_stay():
    rows = np.array([[0.99], [0.01], [0.9], [0.8], [0.1]])
    labels = np.array([0, 1, -1, -1, -1])
    taught = SelfTraining(Echo()).fit(rows, labels, tag=list("abcde"))
    assert taught.labels_.tolist() == [0, 1, 1, -1, 0]
    assert taught.adopted_in_.tolist() == [0, 0, 1, -1, 1]
    assert taught.estimator_.tags_.tolist() == list("abce")
    assert labels.tolist() == [0, 1, -1, -1, -1]


def test_the_windows_of_an_item_are_adopted_together_or_not_at_all():
    rows = np.array([[0.0], [1.0], [0.99], [0.7], [0.99], [0.4]])
    taught = SelfTraining(Echo()).fit(rows, [0, 1, -1, -1, -1, -1], items=[0, 1, 9, 9, 5, 5])
    assert taught.labels_.tolist() == [0, 1, 1, 1, -1, -1]


@pytest.mark.parametrize(
    ("labels", "message"), [([-1, -1, -1], "Every row is unlabelled"), (["a", "b", -1], "object")]
)
def test_unusable_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        SelfTraining(Echo()).fit(np.zeros((3, 1)), labels)
