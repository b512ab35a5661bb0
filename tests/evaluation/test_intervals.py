import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from soundmind.tasks import target
from soundmind.tasks.classes.target import Classes
from soundmind.tasks.intervals import score
from soundmind.tasks.target import Verdict


def outcome(seed, count=60, classes=3, skill=0.5):
    rng = np.random.default_rng(seed)
    labels = np.append(np.arange(classes), rng.integers(classes, size=count - classes))
    return labels, np.where(rng.random(count) < skill, labels, rng.integers(classes, size=count))


@given(st.integers(0, 999), st.floats(0, 1), st.integers(2, 60))
def test_the_interval_holds_the_value_and_agrees_with_the_p_value(seed, skill, clusters):
    labels, predicted = outcome(seed, skill=skill)
    found = score(labels, predicted, np.arange(60) % clusters, cross_validated=True)
    assert found.value == pytest.approx(metrics.balanced_accuracy_score(labels, predicted))
    assert 0 <= found.low <= found.value <= found.high <= 1
    assert (found.p_value < 0.05) == (found.low > found.chance)


def test_repeating_a_persons_item_adds_no_certainty():
    labels, predicted = outcome(0)
    once = score(labels, predicted, np.arange(60), cross_validated=True)
    tenfold = score(
        *np.repeat([labels, predicted, np.arange(60)], 10, axis=1), cross_validated=True
    )
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high), abs=0.01)


@pytest.mark.parametrize(("people", "items", "rare"), [(10, 20, 0.5), (30, 1, 0.2), (100, 5, 0.2)])
def test_the_interval_covers_a_known_accuracy_without_being_vast(people, items, rare):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(people), items)
    labels = (person < rare * people).astype(int)
    rows = []
    for _ in range(300):
        right = rng.random(len(person)) < rng.beta(3, 1, people)[person]
        found = score(labels, np.where(right, labels, 1 - labels), person, cross_validated=False)
        rows.append((found.value, found.low, found.high))
    value, low, high = np.transpose(rows)
    assert ((low <= 0.75) & (high >= 0.75)).mean() >= 0.9
    assert (high - low).mean() < 1.6 * 3.92 * value.std()


def test_the_summary_agrees_with_scikit_learn():
    labels, predicted = outcome(1)
    verdicts = [
        Verdict(said, *[0.1 + 0.7 * np.eye(3)[said]] * 3, None if said == true else "?")
        for said, true in zip(predicted, labels, strict=True)
    ]
    groups = [f"g{index % 4}" for index in range(60)]
    tested = target.Tested(labels, verdicts, groups, np.arange(60) % 4, cross_validated=True)
    summary = Classes.numbered(3).figures(tested).model_dump()
    assert summary["kappa"]["value"] == pytest.approx(metrics.cohen_kappa_score(labels, predicted))
    auc = metrics.roc_auc_score(labels, tested.column("outputs"), multi_class="ovr")
    assert summary["auc"]["value"] == pytest.approx(auc)
    assert summary["confusion"] == metrics.confusion_matrix(labels, predicted).tolist()
    ours = [
        [row[key] for row in summary["per_class"]] for key in ("precision", "recall", "f1", "items")
    ]
    np.testing.assert_allclose(ours, metrics.precision_recall_fscore_support(labels, predicted))
    for kind, own in summary["over_classes"].items():
        expected = metrics.precision_recall_fscore_support(labels, predicted, average=kind)
        np.testing.assert_allclose(list(own.values()), expected[:3])
    first_group = metrics.balanced_accuracy_score(labels[::4], predicted[::4])
    assert summary["per_group"][0]["balanced_accuracy"] == pytest.approx(first_group)
    error = abs(0.8 - (labels == predicted).mean())
    assert summary["calibration"]["expected_error"] == pytest.approx(error)
