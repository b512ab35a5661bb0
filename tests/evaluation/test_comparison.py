import numpy as np
import pytest

from soundmind.evaluation.comparison import rank

PEOPLE, ITEMS = 30, 10
LABELS, CLUSTERS = np.arange(PEOPLE * ITEMS) % 2, np.repeat(np.arange(PEOPLE), ITEMS)


def models(rng, accuracies):
    """Each model suits some people better than others."""
    chances = np.array(accuracies)[:, None] + rng.uniform(-0.25, 0.25, (len(accuracies), PEOPLE))
    return rng.random((len(accuracies), len(LABELS))) < chances[:, CLUSTERS]


def ranked(right, cross_validated=False):
    return rank(LABELS, right, CLUSTERS, cross_validated=cross_validated)


def test_a_far_better_model_wins_and_keeps_its_score():
    right = models(np.random.default_rng(0), [0.4, 0.75, 0.45])
    ranking = ranked(right, cross_validated=True)
    assert ranking.winner == 1
    assert ranking.after_choosing == pytest.approx(right[1].mean(), abs=0.005)


def test_a_leader_must_beat_every_other_model():
    ranking = ranked(models(np.random.default_rng(0), [0.75, 0.3, 0.75]))
    assert ranking.winner is None
    assert sorted(ranking.contenders) == [0, 2]


def test_the_same_predictions_do_not_prove_the_models_equal():
    (pair,) = ranked(models(np.random.default_rng(0), [0.7]).repeat(2, axis=0)).differences
    assert pair.low < pair.value == 0 < pair.high
    assert pair.p_value == 1


def test_a_lead_that_one_person_makes_is_no_win():
    right = np.ones((2, len(LABELS)), dtype=bool)
    right[1, CLUSTERS == 0] = False
    assert ranked(right).winner is None
    assert rank(LABELS, right, np.arange(len(LABELS)), cross_validated=False).winner == 0


def test_the_difference_is_in_balanced_accuracy():
    labels = np.array([0] * 18 + [1] * 2)
    right = np.stack([labels == 0, np.ones(20, dtype=bool)])
    (pair,) = rank(labels, right, np.arange(20), cross_validated=True).differences
    assert (pair.first, pair.value) == (1, pytest.approx(0.5))


def test_among_equal_models_intervals_hold_together_and_choosing_is_allowed_for():
    rng = np.random.default_rng(1)
    studies = [models(rng, [0.7] * 5) for _ in range(150)]
    rankings = [ranked(right) for right in studies]
    pairs = [pair for ranking in rankings for pair in ranking.differences]
    assert np.mean([any(d.low > 0 for d in ranking.differences) for ranking in rankings]) < 0.08
    assert all((pair.low > 0) == (pair.p_value < 0.05) for pair in pairs)
    assert np.mean([right.mean(axis=1).max() for right in studies]) > 0.73
    assert np.mean([r.after_choosing for r in rankings]) == pytest.approx(0.7, abs=0.01)
