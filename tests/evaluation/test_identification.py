import numpy as np
import pytest
from scipy.special import ndtr

from soundmind.evaluation.diagnostics.identification import equal_error_rate, identification_figures


def test_normal_scores_give_the_closed_form():
    people = np.arange(20_000) % 10
    scores = np.random.default_rng(0).standard_normal((20_000, 10)) + 2 * np.eye(10)[people]
    assert equal_error_rate(scores, people) == pytest.approx(ndtr(-1), abs=0.005)
    figures = identification_figures(scores, people)
    assert figures["rank_1"] == (scores.argmax(axis=1) == people).mean()
    assert figures["cmc"] == sorted(figures["cmc"])
    assert figures["cmc"][-1] == 1
    det = figures["det"]
    crossing = np.interp(figures["equal_error_rate"], det["false_accepts"], det["false_rejects"])
    assert crossing == pytest.approx(figures["equal_error_rate"], abs=0.01)


def test_perfect_scores_make_no_errors_and_ties_earn_nothing():
    perfect, tied = (identification_figures(s, np.arange(4)) for s in (np.eye(4), np.ones((4, 4))))
    assert (perfect["rank_1"], perfect["equal_error_rate"]) == (1, 0)
    assert (tied["rank_1"], tied["equal_error_rate"]) == (0, 0.5)
