"""The rule that finds events, and their figures, on outputs that we make up."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from soundmind.tasks.events.figures import Annotated, Span, event_figures, event_rates, match_events
from soundmind.tasks.events.target import Baseline, EventDecider, Events
from soundmind.tasks.events.tracker import Meter, Tracker
from soundmind.tasks.target import InnerFolds

DECIDER = EventDecider(usual=(-5, -5), thresholds=(1, 1), allotted=(1, 1), spread=1)


def detect(logits, decider=DECIDER, starts=None, size=10**6):
    starts = np.arange(len(logits), dtype=float) if starts is None else starts
    columns = expit(logits), starts, starts + 1, np.ones((len(logits), 30))
    meter, found = Meter(decider.usual, 1, is_sound=False), []
    tracker = Tracker(decider.thresholds, is_sound=False)
    for first in range(0, len(logits), size):
        found += tracker.push(meter.measure(*(column[first : first + size] for column in columns)))
    return sorted(each[:3] for each in found + tracker.finish())


def test_classes_are_followed_apart_however_the_windows_come():
    logits = np.full((900, 2), -5.0)
    logits[20:800, 0], logits[30, 1], logits[40:45, 1] = 4, 2, 0.5
    assert detect(logits) == detect(logits, size=7) == [(20, 800, 0), (30, 31, 1)]


def test_no_event_spans_a_gap():
    logits = np.array([[-5, -5]] * 10 + [[4, -5]] * 4, float)
    starts = np.arange(14.0) + 0.5 * (np.arange(14) >= 12)
    assert detect(logits, starts=starts) == [(10, 12, 0), (12.5, 14.5, 0)]


def test_an_event_in_the_first_or_last_window_reaches_the_edge_of_the_recording():
    logits, starts = np.full((11, 2), -5.0), np.arange(11.0) * 2
    logits[[0, 5, 10], 0] = 4
    meter = Meter(DECIDER.usual, 2, is_sound=False)
    tracker = Tracker(DECIDER.thresholds, is_sound=False)
    measured = meter.measure(expit(logits), starts, starts + 4, np.ones((11, 30)))
    found = tracker.push(measured) + tracker.finish()
    assert [each[:2] for each in found] == [(0, 3), (11, 13), (21, 24)]


def test_the_baseline_is_a_quantile_of_the_last_300_windows():
    logits = np.random.default_rng(0).uniform(0, 3, (400, 2))
    offsets = Baseline((0, 0)).offsets(logits)
    for row in range(1, 400):
        recent = np.sort(logits[max(row - 300, 0) : row], axis=0)
        usual = recent[int(0.45 * len(recent))]
        assert offsets[row] == pytest.approx((len(recent) * usual + 1) / (len(recent) + 1))


@pytest.mark.parametrize("offset", [0, 3])
def test_the_rate_of_false_alarms_holds_at_a_site_that_scores_higher(offset):
    rng = np.random.default_rng(0)
    logits, y = rng.gumbel(-3, 0.6, (3000, 2)), np.zeros((3000, 2))
    y[50::100, 0] = y[70::100, 1] = 1
    rows = np.arange(3000)
    inner = InnerFolds(expit(logits + 8 * y), y, rows, rows // 600, y)
    decider = Events(classes=("a", "b")).fit_decider(inner)
    site = rng.gumbel(-3 + offset, 0.6, (2 * 3600, 2))
    few, many = (len(detect(site, decider.at((), {"false_alarms": aim}))) / 2 for aim in (5, 100))
    assert few <= 5
    assert 20 < many <= 100


def test_each_detection_is_right_mistaken_or_a_false_alarm():
    truth = [Span(10, 20, 0), Span(15, 18, 1), Span(50, 60, 0)]
    detected = [Span(9, 12, 0), Span(17, 21, 0), Span(52, 53, 1), Span(50, 59, 0), Span(70, 71, 1)]
    figures = event_figures([Annotated("a", 1820, truth, detected)], "xy", cross_validated=False)
    assert (figures.recall.value, figures.precision.value) == pytest.approx((2 / 3, 2 / 5))
    assert (figures.recall_alone.value, figures.recall_overlapped.value) == (1, 0.5)
    assert (figures.mistaken, figures.false_alarms_per_hour.value) == (2, 2)
    rates = event_rates([Annotated("a", 1820, truth, detected)])
    assert rates == pytest.approx({"recall": 2 / 3, "precision": 2 / 5, "false_alarms_per_hour": 2})


def test_as_many_events_are_matched_as_can_be():
    rng = np.random.default_rng(0)
    for _ in range(200):
        truth, detected = (
            [Span(at, at + rng.integers(1, 8), rng.integers(2)) for at in rng.integers(0, 20, 10)]
            for _ in range(2)
        )
        fits = np.array(
            [[t[2] == d[2] and t[0] < d[1] and d[0] < t[1] for d in detected] for t in truth]
        )
        matches = match_events(truth, detected)
        assert fits[matches >= 0, matches[matches >= 0]].all()
        assert len(set(matches) - {-1}) == (matches >= 0).sum()
        assert (matches >= 0).sum() == fits[linear_sum_assignment(fits, maximize=True)].sum()


def test_an_alarm_that_never_stops_finds_one_event_by_chance():
    truth = [Span(start, start + 1, 0) for start in range(5, 100, 10)]
    figures = event_figures(
        [Annotated("a", 100, truth, [Span(0, 100, 0)])], "x", cross_validated=False
    )
    assert figures.recall.value == pytest.approx(0.1)
    assert not figures.beats_chance


@pytest.mark.parametrize("count", [10, 20, 55, 100])
def test_finding_events_at_regular_times_is_no_chance(count):
    truth = [Span(10 * number + 5, 10 * number + 6, 0) for number in range(count)]
    figures = event_figures([Annotated("a", 10 * count, truth, truth)], "x", cross_validated=False)
    assert figures.chance <= 0.4
    assert figures.beats_chance


def test_finding_every_event_of_five_people_counts_as_five_successes():
    spans = [[Span(at, at + 5, 0, person) for at in (10, 35, 62, 95)] for person in "abcde"]
    people = [Annotated(own[0].group, 120, own, own) for own in spans]
    figures = event_figures(people, "x", cross_validated=False)
    assert figures.recall.low == pytest.approx(0.025 ** (1 / 5))
    assert figures.beats_chance


def test_the_interval_of_false_alarms_covers_the_rate_where_sites_differ():
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        sites = [
            Annotated(str(site), 600, [], [Span(at, at + 1, 0) for at in range(count)])
            for site, count in enumerate(rng.poisson(rng.gamma(1, 2, 8)))
        ]
        rate = event_figures(sites, "x", cross_validated=False).false_alarms_per_hour
        covered.append(rate.low <= 12 <= rate.high)
    assert np.mean(covered) >= 0.9


@pytest.mark.filterwarnings("ignore")
def test_matching_agrees_with_sed_eval():
    """Events of one length overlap exactly where their onsets lie within that length."""
    sed_eval = pytest.importorskip("sed_eval")
    rng = np.random.default_rng(0)
    for _ in range(200):
        truth, detected = (
            [Span(at, at + 2, rng.integers(3)) for at in rng.uniform(0, 30, rng.integers(1, 30))]
            for _ in range(2)
        )
        theirs = sed_eval.sound_event.EventBasedMetrics(
            ["0", "1", "2"], t_collar=2.0, evaluate_offset=False, event_matching_type="optimal"
        )
        theirs.evaluate(
            *(
                [
                    {"filename": "a", "onset": start, "offset": stop, "event_label": str(label)}
                    for start, stop, label, _ in spans
                ]
                for spans in (truth, detected)
            )
        )
        ours = event_figures([Annotated("a", 32, truth, detected)], "012", cross_validated=False)
        expected = theirs.overall_f_measure()
        assert (match_events(truth, detected) >= 0).sum() == theirs.overall["Ntp"]
        assert ours.recall.value == pytest.approx(expected["recall"])
        assert ours.precision.value == pytest.approx(expected["precision"])
