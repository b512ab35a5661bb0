import numpy as np
import pytest
from loaded import column, load, refusal


def silence(labels):
    return np.ones((len(labels), 1, 8))


def test_a_score_is_picked_and_cut_with_the_cut_itself_high(clips, write):
    clips("a.wav", "b.wav", "c.wav")
    table = write("t.csv", "path;label;KSS score\na.wav;x;4,5\nb.wav;x;5\nc.wav;x;\n")
    assert column(load(table, label="kss_score", cut=5), "label") == ["low", "high", None]
    assert "needs a score" in refusal(table, cut=5)
    assert "Choose one of: kssscore, label" in refusal(table, label="mood")
    assert "Multi-label" in refusal(table, label="label,KSS score")


def test_a_score_that_is_no_number_is_named():
    labels = ["3", "tired"]
    assert "item 2 has the score 'tired'" in refusal(silence(labels), labels=labels, rate=8, cut=5)


@pytest.mark.parametrize("labels", [[1.5, 2.25, 7.1, 3.3, 9], [*range(18, 40), 20, 21]])
def test_continuous_targets_are_refused_by_name(labels):
    message = refusal(silence(labels), labels=labels, rate=8)
    assert "continuous" in message
    assert "--cut" in message


@pytest.mark.parametrize(
    "labels",
    [
        ["dog;cat", "dog"],
        ["a,b", "a", "b"],
        ["['a', 'b']", "['a']"],
        [["a", "b"], ["a"]],
        np.eye(2),
    ],
)
def test_multi_label_targets_are_refused_by_name(labels):
    assert "Multi-label" in refusal(silence(labels), labels=labels, rate=8)


@pytest.mark.parametrize(
    "labels",
    [
        list(np.arange(8, 16, 0.25)) * 2,
        list(range(10)),
        [f"{n:03}" for n in range(30)],
        ["ADHD, inattentive", "ADHD, combined", "ADHD"],
    ],
)
def test_classes_may_be_numbers_or_hold_commas(labels):
    assert len(load(silence(labels), labels=labels, rate=8).classes) == len(set(labels))
