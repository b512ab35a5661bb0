from dataclasses import replace

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from soundmind.features.fatigue import FATIGUE_FEATURES
from soundmind.frontend.windows import Windows
from soundmind.graphs import Graph
from soundmind.papers.fatigue_crbm.classifiers import Neighbours, Svm
from soundmind.papers.fatigue_crbm.learner import FatigueLearner, hide_labels, thin
from soundmind.papers.fatigue_crbm.recipe import FatigueSettings
from soundmind.papers.fatigue_crbm.study import RegionStudy, regions_of
from soundmind.tasks.classes.target import Classes

QUICK = FatigueSettings(crbm_filters=4, epochs=5, learning_rate=0.01, rounds=1, trees=3)


def windows_of(people=10, channels=2, classes=2, each=4, planted=np.s_[:], strength=3, seed=0):
    """Everybody has an item of each class, and the class shifts the `planted` features."""
    item = np.repeat(np.arange(people * classes), each)
    label = item % classes
    features = np.random.default_rng(seed).standard_normal((len(item), channels, 13))
    features.T[planted] += strength * label
    table = features.reshape(len(item), -1).astype(np.float32)
    return Windows(
        {"fatigue": table},
        np.arange(len(item)),
        item,
        item // classes,
        label,
        Classes.numbered(classes),
    )


def fitted(windows, **changes):
    return FatigueLearner(QUICK.model_copy(update=changes)).fit(windows)


@pytest.mark.parametrize("classifier", ["svm", "forest", "knn", "cnn"])
@pytest.mark.parametrize(("channels", "classes", "filters"), [(1, 2, 4), (64, 2, 2), (3, 3, 0)])
def test_each_classifier_learns_and_its_graph_agrees(classifier, channels, classes, filters):
    train, test = (windows_of(channels=channels, classes=classes, seed=seed) for seed in (0, 1))
    learner = fitted(train, classifier=classifier, crbm_filters=filters)
    probabilities = learner.predict(test.without_labels())
    assert (probabilities.argmax(axis=1) == test.y).mean() > 0.85
    exported = Graph(learner.export())({"fatigue": test["fatigue"]})
    np.testing.assert_allclose(exported["probabilities"], probabilities, atol=1e-4)
    np.testing.assert_array_equal(exported["embedding"], learner.embed(test))
    assert ("accuracy" in learner.details()) == (classifier == "cnn"), "a network shows its curves"


def test_the_svm_and_the_neighbours_score_as_scikit_learn_does():
    train, test = (windows_of(strength=0.3, seed=seed) for seed in (0, 1))
    rows, labels, new, ones = train["fatigue"], train.y, test["fatigue"], np.ones(len(train))
    margins = SVC(C=10, gamma=0.02).fit(rows, labels).decision_function(new)
    ours = Svm(10, 0.02 * rows.var(axis=0).sum()).fit(rows, labels, ones).scores(new)
    np.testing.assert_allclose(ours[:, 1] - ours[:, 0], margins, atol=5e-3)
    votes = KNeighborsClassifier(7).fit(rows, labels).predict_proba(new)
    np.testing.assert_allclose(Neighbours(7).fit(rows, labels, ones).scores(new), votes)


def test_hidden_labels_are_adopted_but_have_no_effect_of_their_own():
    windows = windows_of(people=20)
    hidden = hide_labels(windows, 0.7, seed=0)
    learner = fitted(windows, hide_labels=0.7)
    counts = learner.details()["self_training"]
    assert (counts["labelled"], counts["unlabelled"]) == (48, 112)
    assert counts["adopted"] > 50
    assert counts["adopted_right"] > 0.9
    assert set(learner.held_out.windows.rows) <= set(hidden.rows[hidden.y >= 0])
    np.testing.assert_array_equal(learner.predict(windows), fitted(hidden).predict(windows))


def test_hiding_takes_whole_items_and_leaves_each_class_two_groups():
    windows = windows_of(people=12)
    windows = replace(windows, group=np.where(windows.group == 11, 1, 0))
    hidden = hide_labels(windows, 0.99, seed=0)
    shown = hidden.take(hidden.y >= 0)
    assert len(shown) == 4 * 4
    assert set(zip(shown.y, shown.group, strict=True)) == {(0, 0), (0, 1), (1, 0), (1, 1)}


def test_thinning_keeps_rare_classes_short_items_and_unlabelled_rows():
    item = np.repeat([0, 1, 2, 3], [500, 3, 4, 200])
    windows = Windows(
        {}, np.arange(len(item)), item, item, np.array([0, 0, 1, -1])[item], Classes.numbered(2)
    )
    assert np.bincount(thin(windows, 20, seed=0).item).tolist() == [13, 3, 4, 20]
    assert len(thin(windows, 507, seed=0)) == len(windows)


def test_regions_follow_the_paper_and_unnamed_channels_are_one():
    epoc = ("AF3", "F7", "FC5", "T7", "P7", "O1", "O2")
    assert regions_of(epoc) == {
        "frontal": [0, 1],
        "central": [2],
        "temporal": [3],
        "parietal": [4],
        "occipital": [5, 6],
    }
    assert regions_of(("ch1", "ch2")) == {"all channels": [0, 1]}


def study_of(train, test):
    people = [f"p{item // 10}" for item in range(test.item.max() + 1)]
    return RegionStudy(QUICK, {"frontal": [0], "occipital": [1]}, [(train, test)], people, seed=0)


def test_the_study_finds_the_planted_region_and_feature():
    planted = np.s_[FATIGUE_FEATURES.index("fuzzy_entropy"), 1]
    study = study_of(*(windows_of(20, planted=planted, strength=4, seed=seed) for seed in (0, 1)))
    table = study.features_table()
    row, column = table["highlight"]
    assert table["row_names"][row].startswith("occipital")
    assert table["column_names"][column].endswith("FE")
    assert table["picked_balanced_accuracy"] == table["values"][row][column] == 1
    assert np.mean(table["values"][:3]) < 0.6
    by_classifier, by_person = study.crbm_tables()
    assert by_person["row_names"] == sorted(set(study.people))
    assert np.mean(by_person["values"], axis=0).argmax() == 1
    frontal, occipital = by_classifier["values"]
    assert max(frontal) < 0.75 < min(occipital)


def test_the_heat_map_holds_the_correlations_of_the_training_windows():
    train = windows_of(20, planted=np.s_[:2, :], strength=4)
    table = study_of(train, windows_of(20, seed=1)).correlations_table()
    channels = train["fatigue"].reshape(len(train), -1, len(FATIGUE_FEATURES)).swapaxes(0, 1)
    expected = np.mean([np.corrcoef(channel.T) for channel in channels], axis=0)
    np.testing.assert_allclose(table["values"], expected, atol=1e-5)


def test_the_test_side_has_no_say_in_the_pick():
    train = windows_of(20, planted=np.s_[:, 0])
    table = study_of(train, windows_of(20, planted=np.s_[:, 1], seed=1)).features_table()
    assert table["row_names"][table["highlight"][0]].startswith("frontal")
    assert table["picked_balanced_accuracy"] < 0.65
