"""Merging windows into events, with a stand-in for the model that knows the truth."""

import itertools
import tracemalloc

import numpy as np
import pytest

from soundmind.frontend.description import FrontEnd
from soundmind.runtime.events import Event, Track, clock, merge_windows
from soundmind.runtime.votes import Window

RATE, WINDOW_S, CLASSES = 100, 4, ("bark", "siren")


def events_in(spans, *, modality="sound", floor=0.0, duration_s=40, unsure=(), gap=(0, 0)):
    """`spans` are (start, stop, class, amplitude). A window names what is loudest in it."""
    times = np.arange(duration_s * RATE) / RATE
    amplitudes, truth = np.full(len(times), floor, float), np.full(len(times), -1)
    for start, stop, label, amplitude in spans:
        within = (times >= start) & (times < stop)
        amplitudes[within], truth[within] = amplitude, CLASSES.index(label)
    samples = amplitudes * (-1) ** np.arange(len(times))

    def window(start_s):
        cut = slice(start_s * RATE, (start_s + WINDOW_S) * RATE)
        energy = np.array([(samples[cut][truth[cut] == n] ** 2).sum() for n in range(2)])
        probabilities = np.where(energy == energy.max(), 0.9, 0.1)
        sure = bool(energy.any()) and start_s not in unsure
        return Window(start_s, samples[None, cut], probabilities, probabilities, sure)

    starts = [s for s in range(duration_s - WINDOW_S + 1) if s + WINDOW_S <= gap[0] or s >= gap[1]]
    return list(merge_windows(map(window, starts), front_end(modality), CLASSES, "a.wav"))


def front_end(modality):
    return FrontEnd(modality=modality, rate=RATE, window_s=WINDOW_S, hop_s=WINDOW_S)


def spans_of(events):
    return [(event.start, event.stop, event.label) for event in events]


@pytest.mark.parametrize("floor", [0, 0.02])
def test_a_brief_sound_is_placed_far_finer_than_a_window(floor):
    (event,) = events_in([(10.2, 10.6, "bark", 0.1)], floor=floor)
    assert event == Event("a.wav", 10.2, 10.6, "bark", confidence=0.9, level=-20)


def test_short_pauses_are_bridged_and_count_in_the_level():
    barks = [(start, start + 1, "bark", 1) for start in (5, 7, 20)]
    events = events_in(barks)
    assert spans_of(events) == [(5, 8, "bark"), (20, 21, "bark")]
    assert [event.level for event in events] == [round(10 * np.log10(2 / 3), 1), 0]


def test_a_quiet_sound_is_not_swallowed_by_a_loud_neighbour():
    events = events_in([(5, 10, "siren", 1), (12, 18, "bark", 0.02)])
    assert spans_of(events) == [(5, 10, "siren"), (12, 18, "bark")]


def test_sounds_reach_both_ends_of_the_recording():
    assert spans_of(events_in([(0, 40, "siren", 1)])) == [(0, 40, "siren")]


def test_where_the_model_is_not_sure_there_is_no_event():
    first, second = events_in([(0, 40, "siren", 1)], unsure=range(15, 23))
    assert (first.stop, second.start) == (18, 23)
    assert not events_in([])


def test_a_few_sure_windows_among_unsure_ones_make_no_event():
    assert not events_in([(0, 40, "siren", 1)], unsure=[s for s in range(40) if s % 3])


def test_one_unsure_window_does_not_split_an_event():
    assert len(events_in([(0, 40, "siren", 1)], unsure=[15])) == 1


def test_no_event_spans_a_gap_in_the_recording():
    events = events_in([(0, 40, "siren", 1)], gap=(20, 21))
    assert spans_of(events) == [(0, 20, "siren"), (21, 40, "siren")]


def test_eeg_counts_at_any_amplitude_and_its_level_is_in_microvolts():
    spans = [(0, 10, "bark", 3), (10, 11, "bark", 300), (11, 20, "bark", 3)]
    (event,) = events_in(spans, modality="eeg", duration_s=20)
    assert (event.start, event.stop) == (0, 20)
    assert event.level == pytest.approx(((19 * 9 + 90_000) / 20) ** 0.5, rel=0.01)


def test_memory_does_not_grow_with_the_length_of_an_event():
    samples = (-1.0) ** np.arange(WINDOW_S * RATE)[None]

    def peak(count):
        windows = (
            Window(start, samples, *np.array([[0.9, 0.1]] * 2), True) for start in range(count)
        )
        tracemalloc.start()
        (event,) = merge_windows(windows, front_end("sound"), CLASSES, "")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert event.stop == count - 1 + WINDOW_S
        return most

    assert peak(200) < 1.5 * peak(20)


def test_events_come_before_the_recording_ends():
    samples = (-1.0) ** np.arange(WINDOW_S * RATE)[None]
    endless = (Window(s, samples, *np.array([[0.9, 0.1]] * 2), s < 5) for s in itertools.count())
    assert next(merge_windows(endless, front_end("sound"), CLASSES, "")).start == 0


def test_time_is_shared_among_the_hours_that_an_event_spans():
    events = [Event("", 3590, 7205, "siren", 1, 0), Event("", 1, 3, "bark", 1, 0)]
    seconds = Track("", 7300, events).seconds_by_hour(CLASSES)
    assert seconds.tolist() == [[2, 0, 0], [10, 3600, 5]]


def test_the_clock_carries_what_it_rounds():
    assert [clock(3599.96, 1), clock(61.24, 1), clock(90_000)] == [
        "1:00:00.0",
        "0:01:01.2",
        "25:00:00",
    ]
