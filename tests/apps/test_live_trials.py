import json
from dataclasses import replace

import deployed
import numpy as np
import pytest
import simulated
from edfio import EdfAnnotation
from hypothesis import given
from hypothesis import strategies as st
from promise import assert_same, predictions
from websockets.sync.client import connect

import soundmind
from soundmind import Trials
from soundmind.apps.live.events import Dropped, Marker, Opened
from soundmind.apps.live.session import Session
from soundmind.recording import Annotation
from soundmind.runtime.model import Model

FILE = deployed.eeg_file(trials=Trials(epoch=(-0.5, 1.5), events={"1": "calm", "2": "tense"}))
MODEL = Model(FILE, threads=1)
RATE = 250
SAMPLES = deployed.eeg_of(("calm", 4), ("tense", 5), rate=RATE)
EVENTS = [(0.1, "1"), (1.234, "Stimulus/S  1"), (2, "response"), (5, "2"), (5.3, "2"), (8, "2")]
OPENED = Opened("cap", RATE, simulated.CHANNELS)
RECORDING = replace(
    soundmind.read(SAMPLES, rate=RATE, channel_names=simulated.CHANNELS),
    annotations=[Annotation(at_s, at_s, text) for at_s, text in EVENTS],
)


@given(st.lists(st.integers(0, SAMPLES.shape[1]), max_size=4).map(sorted), st.integers(0, 5))
def test_markers_give_the_answers_of_predict_whenever_they_come(edges, place):
    source = np.split(SAMPLES, edges, axis=1)
    source[place:place] = [Marker(text, at_s) for at_s, text in EVENTS]
    updates = list(Session(MODEL).follow([OPENED, *source]))
    assert [answer["label"] for answer in predictions(updates)] == ["calm", "tense", "tense"]
    assert_same(predictions(updates), predictions(MODEL.predict(RECORDING)))
    assert sum(getattr(update, "event", "") == "skipped" for update in updates) == 2


def test_a_trial_across_a_gap_is_skipped_and_later_ones_keep_their_time():
    before, _, after = np.split(SAMPLES, [500, 750], axis=1)
    source = [OPENED, Marker("1", 1.234), before, Dropped(1), after, Marker("2", 5)]
    updates = list(Session(MODEL).follow(source))
    assert [update.event for update in updates[:-1]] == [
        *["connected", "dropped", "skipped", "recovered"]
    ]
    assert_same(predictions(updates), predictions(MODEL.predict(RECORDING))[1:2])


def test_a_replayed_file_is_cut_at_its_events_or_continuously(tmp_path):
    marks = [EdfAnnotation(at_s, None, text) for at_s, text in EVENTS]
    path = simulated.write_edf(tmp_path / "a.edf", SAMPLES, RATE, annotations=marks)
    at_events = predictions(soundmind.stream(MODEL, file=path, speed=np.inf))
    assert_same(at_events, predictions(MODEL.predict(path)))
    steady = predictions(soundmind.stream(MODEL, file=path, speed=np.inf, every_s=1.5))
    assert [answer["start"] for answer in steady] == [0, 1.5, 3, 4.5, 6]
    assert_same(steady[3:4], at_events[1:2])


def test_the_socket_takes_markers():
    start = {"rate": RATE, "channels": simulated.CHANNELS, "dtype": "float64"}
    before, after = (part.T.tobytes() for part in np.split(SAMPLES, [5 * RATE], axis=1))
    late = {"event": "marker", "code": "S1", "time": 1.234}
    messages = [start, before, late, {"event": "marker", "code": 2}, after, {"event": "end"}]
    with deployed.serving(FILE) as address, connect(f"ws://{address}/stream", proxy=None) as client:
        for message in messages:
            client.send(message if isinstance(message, bytes) else json.dumps(message))
        answers = [answer for answer in map(json.loads, client) if "label" in answer]
    assert_same(answers, predictions(MODEL.predict(RECORDING))[:2])


def test_a_stream_that_lacks_a_channel_says_so_once_and_agrees_with_predict():
    front_end = FILE.manifest.front_end.model_copy(update={"repairs": True})
    model = Model(deployed.eeg_file(front_end=front_end), threads=1)
    names = simulated.CHANNELS[:0:-1]
    updates = list(Session(model).follow([Opened("cap", RATE, names), SAMPLES[:0:-1]]))
    assert [getattr(update, "event", "") for update in updates].count("repaired") == 1
    timeline = model.timeline(SAMPLES[:0:-1], rate=RATE, channel_names=names)
    assert_same(predictions(updates), predictions(timeline))


def test_only_the_windows_with_a_dead_channel_say_so():
    front_end = FILE.manifest.front_end.model_copy(update={"repairs": True})
    model, samples = Model(deployed.eeg_file(front_end=front_end), threads=1), SAMPLES.copy()
    dies_s = samples.shape[1] // RATE // 2
    samples[0, int(dies_s * RATE) :] = 0
    first, *_, last = model.timeline(samples, rate=RATE, channel_names=simulated.CHANNELS)
    assert (len(first.findings), len(last.findings)) == (0, 1)
    updates = Session(model).follow([Opened("cap", RATE, simulated.CHANNELS), samples])
    [told] = (update for update in updates if getattr(update, "event", "") == "repaired")
    assert dies_s < told.time <= dies_s + 2 * front_end.window_s


def test_markers_are_refused_where_they_mean_nothing():
    with pytest.raises(soundmind.InputError, match="for a model of trials"):
        Session(Model(deployed.eeg_file()), at_markers=True)
    with pytest.raises(soundmind.InputError, match="not classified at markers"):
        list(Session(MODEL, every_s=1).follow([OPENED, Marker()]))
    with pytest.raises(soundmind.InputError, match="1,000 markers are waiting"):
        list(Session(MODEL).follow([OPENED, *(Marker(at_s=n + 1) for n in range(1001))]))
