import pickle

import numpy as np
import pytest
import sklearn
import torch
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from torch import nn

from soundmind.errors import InputError
from soundmind.learn.estimators.classifiers import NetworkClassifier, RidgeEnsembleClassifier
from soundmind.nets.eegnet import EEGNet


def linear(shape):
    return nn.Linear(shape.samples, shape.classes)


def estimators():
    return [RidgeEnsembleClassifier(), NetworkClassifier(linear, epochs=3, learning_rate=0.1)]


each_estimator = pytest.mark.parametrize("estimator", estimators(), ids=["ridge", "network"])


def people(effect, seed=0):
    """Twenty people with a label and a look of their own, and ten rows each."""
    rng, groups = np.random.default_rng(seed), np.arange(200) // 10
    rows = rng.standard_normal((20, 30))[groups] + 0.1 * rng.standard_normal((200, 30))
    return rows + effect * (groups % 2)[:, None], np.array(["no", "yes"])[groups % 2], groups


@each_estimator
def test_it_passes_the_checks_of_scikit_learn(estimator):
    invariances = ("check_methods_sample_order_invariance", "check_methods_subset_invariance")
    rounding = dict.fromkeys(invariances, "asks for 1e-7 of float32 products")
    check_estimator(estimator, expected_failed_checks=rounding, on_skip=None)

    rows, labels, groups = people(effect=1)
    predict = sklearn.clone(estimator).fit(rows, labels, groups).predict_proba
    np.testing.assert_allclose(predict(rows[::-7]), predict(rows)[::-7], atol=1e-5)


@each_estimator
def test_groups_are_routed_to_it_through_a_pipeline(estimator):
    rows, labels, groups = people(effect=2)
    with sklearn.config_context(enable_metadata_routing=True):
        last = sklearn.clone(estimator).set_fit_request(groups=True)
        pipeline, params = make_pipeline(StandardScaler(), last), {"groups": groups}
        assert cross_val_score(pipeline, rows, labels, cv=GroupKFold(3), params=params).min() > 0.9


@each_estimator
def test_groups_keep_it_from_being_sure_of_what_only_tells_people_apart(estimator):
    (rows, labels, groups), strangers = people(effect=0), people(effect=0, seed=1)[0]
    grouped, ungrouped = (
        sklearn.clone(estimator)
        .fit(rows, labels, given)
        .predict_proba(strangers)
        .max(axis=1)
        .mean()
        for given in (groups, None)
    )
    assert grouped < 0.75 < ungrouped


def test_a_given_module_is_left_untouched_and_checkpoints_are_written(tmp_path):
    module = nn.Linear(30, 2)
    before = module.weight.clone()
    fitted = NetworkClassifier(module, epochs=2, checkpoints=tmp_path / "new").fit(*people(2))
    assert torch.equal(module.weight, before)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["member1.safetensors"]
    assert len(pickle.dumps(fitted)) < people(2)[0].size * 4


def test_it_takes_windows_and_refuses_others_of_another_length():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    windows = rng.standard_normal((90, 3, 64))
    windows[np.arange(90), labels] += 4 * np.sin(np.arange(64))
    fitted = NetworkClassifier(EEGNet, epochs=8, learning_rate=0.02).fit(windows[:75], labels[:75])
    assert fitted.score(windows[75:], labels[75:]) > 0.9
    with pytest.raises(InputError, match=r"\(3, 60\).*\(3, 64\)"):
        fitted.predict(windows[..., :60])
