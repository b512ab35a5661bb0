import numpy as np
import pytest
import simulated
from sklearn.metrics import roc_auc_score

import soundmind
from soundmind.evaluation.diagnostics.curves import coverage_curve, roc_curves
from soundmind.evaluation.fit import Fit

ALPHA, O1 = 2, simulated.CHANNELS.index("O1")


def planted(people=10):
    """Only `calm` has a rhythm, at 10 Hz in O1."""
    study = simulated.study("eeg", people, strength=0)
    for samples, label in zip(study["data"], study["labels"], strict=True):
        if label == "calm":
            samples[O1] += 15 * np.sin(2 * np.pi * 10 * np.arange(samples.shape[1]) / 128)
    return study


@pytest.fixture(scope="module")
def results():
    return soundmind.train(**planted(), model="classic", full_report=True).results


def test_roc_areas_match_scikit_learn_even_with_ties():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=900)
    scores = (rng.random((900, 3)) + 0.4 * np.eye(3)[labels]).round(2)
    for number, curve in enumerate(roc_curves("abc", labels, scores)):
        assert curve["auc"] == pytest.approx(roc_auc_score(labels == number, scores[:, number]))
        for rates in (curve["true_positive_rate"], curve["false_positive_rate"]):
            assert (rates[0], rates[-1]) == (0, 1)
            assert rates == sorted(rates)
            assert len(rates) <= 80


def test_coverage_answers_the_most_confident_first():
    first = np.array([0.6, 0.99, 0.2, 0.6])
    curve = coverage_curve(np.array([1, 0, 1, 0]), np.stack([first, 1 - first], axis=1))
    assert curve == {"share": [0.25, 0.5, 1], "accuracy": [1, 1, 0.75]}


def test_association_finds_the_planted_rhythm_and_its_sign(results):
    pattern = np.array(results["association"]["by_channel"])
    assert np.unravel_index(pattern.argmin(), pattern.shape) == (O1, ALPHA)
    assert pattern[O1, ALPHA] < -0.8
    assert np.abs(pattern[:O1]).max() < 0.5


def test_swapping_hurts_only_where_the_rhythm_is(results):
    reliance = results["reliance"]
    for falls, planted_at in ((reliance["by_band"], ALPHA), (reliance["by_channel"], O1)):
        assert falls[planted_at] > 0.25
        assert np.abs(np.delete(falls, planted_at)).max() < 0.1


def test_swapping_works_on_clips_of_different_lengths():
    study = simulated.study("sound", 5, seconds=0.5)
    study["data"] = [clip[: 4000 + 300 * (n // 2)] for n, clip in enumerate(study["data"])]
    reliance = soundmind.train(**study, model="classic", full_report=True).results["reliance"]
    low_hz, high_hz = reliance["bands_hz"][np.argmax(reliance["by_band"])]
    assert any(low_hz <= pitch_hz <= high_hz for pitch_hz in (300, 1200))


def test_bands_that_the_filter_stops_are_left_out():
    results = soundmind.train(**planted(4), model="classic", settings={"band": "8,30"}).results
    assert results["association"]["bands_hz"] == [(8, 13), (13, 30)]
    assert results["reliance"] is results["learning_curve"] is None


def test_the_learning_curve_ends_at_the_headline(results):
    *_, last = curve = results["learning_curve"]
    assert [point["groups"] for point in curve] == [2, 4, 6, 8]
    assert last == {"groups": 8, **results["balanced_accuracy"]}


def test_the_learning_curve_really_trains_on_fewer_groups(monkeypatch):
    sizes, run_fit = [], Fit.run

    def counting(fit):
        if fit.calibrates:
            sizes.append(len(set(fit.train.group)))
        return run_fit(fit)

    monkeypatch.setattr(Fit, "run", counting)
    run = soundmind.train(**planted(5), model="classic", full_report=True)
    assert set(sizes) - {5} == {point["groups"] for point in run.results["learning_curve"]}


def test_the_worst_mistake_is_a_wrong_label_at_its_most_misleading_window():
    study = planted()
    study["labels"][4] = "tense"
    study["data"][4][O1, :512] = study["data"][5][O1, 512:1024]
    worst = soundmind.train(**study, model="classic").results["mistakes"][0]
    assert (worst["item"], worst["label"], worst["predicted"]) == (4, "tense", "calm")
    assert worst["window_s"][0] >= 4
