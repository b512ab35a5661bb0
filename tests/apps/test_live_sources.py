"""Real LSL outlets, kept on this machine, and a microphone that is simulated."""

import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count, islice, takewhile
from types import SimpleNamespace
from uuid import uuid4

import deployed
import numpy as np
import pylsl
import pytest
import simulated
from promise import assert_same, predictions

import soundmind
from soundmind.apps.live import lsl, microphone
from soundmind.apps.live.events import Absent, Dropped, Opened
from soundmind.apps.live.streaming import stream
from soundmind.recording import Annotation
from soundmind.runtime.model import Model
from soundmind.tasks.trials import Trials

MODEL = Model(deployed.eeg_file(), threads=1)
ONLY_THIS_MACHINE = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
AddressesOverride = {127.0.0.1}
Interfaces = {127.0.0.1}
[lab]
KnownPeers = {127.0.0.1}
SessionID = %s
[tuning]
MulticastMinRTT = 0.01
[log]
level = -3
"""


@pytest.fixture(scope="module", autouse=True)
def _own_lab():
    # The session hides these streams from any other run, and the others from this one.
    pylsl.set_config_content(ONLY_THIS_MACHINE % uuid4().hex)


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    searches, resolve = count(), pylsl.resolve_streams

    def search(_):
        # The product would search forever.
        number = next(searches)
        assert number < 12, "no stream was found"
        return resolve(0.3 * (1 + number // 3))

    monkeypatch.setattr(pylsl, "resolve_streams", search)
    monkeypatch.setattr(microphone, "_SILENT_S", 0.01)
    monkeypatch.setattr(microphone, "_RETRY_S", 0)


def headset(name, source_id="one", labels=("ECG", *simulated.CHANNELS[::-1])):
    info = pylsl.StreamInfo(name, "EEG", len(labels), 128, "double64", source_id)
    info.set_channel_labels(list(labels))
    info.set_channel_units("millivolts")
    return pylsl.StreamOutlet(info)


@contextmanager
def sending(outlet, microvolts, numbers):
    """Send these of the samples as `headset` describes them, once someone listens."""

    def send():
        assert outlet.wait_for_consumers(60)
        rows = np.vstack([microvolts[0], microvolts[::-1]]).T[numbers] / 1000
        outlet.push_chunk(rows, list(1000 + numbers / 128))

    thread = threading.Thread(target=send)
    thread.start()
    yield
    thread.join()


def events(updates):
    return [getattr(update, "event", None) or update.label for update in updates]


def test_an_lsl_stream_is_predicted_through_a_drop_and_a_loss_and_published(monkeypatch):
    samples = deployed.eeg_of(("calm", 4), ("tense", 3))
    options = {"publish": "states", "alert": "tense", "hold_s": 2}
    with closing(stream(MODEL, **options)) as updates:
        assert next(updates).event == "waiting"
        inlets = [
            pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=60)[0], recover=False)
            for name in ("states", "states-events")
        ]
        for inlet in inlets:
            inlet.open_stream(60)
        outlet = headset("cap")
        with sending(outlet, samples, np.delete(np.arange(7 * 128), range(512, 640))):
            first = list(islice(updates, 7))
        assert events(first) == [
            *["connected", "calm", "calm", "dropped", "recovered", "tense", "alert"]
        ]
        recording = soundmind.read(samples, rate=128, channel_names=simulated.CHANNELS)
        gapped = soundmind.Recording(**vars(recording) | {"gaps": ((512, 640),)})
        assert_same(predictions(first), predictions(MODEL.timeline(gapped)))

        assert inlets[0].info().get_channel_labels() == list(simulated.CLASSES)
        for window in predictions(first):
            shares = list(window["probabilities"].values())
            assert inlets[0].pull_sample(60)[0] == pytest.approx(shares, abs=1e-6)
        markers = [inlets[1].pull_sample(60)[0][0] for _ in range(4)]
        assert markers[-1] == "alert: tense has held for 2.0 s."

        del outlet
        assert next(updates).event == "lost"
        stranger, outlet = headset("cap", "another"), headset("cap")
        with sending(outlet, samples, np.arange(256)):
            again = list(islice(updates, 3))
        assert events(again) == ["connected", "recovered", "calm"]
        assert again[-1].start > 7
        assert not stranger.have_consumers()

        monkeypatch.setattr(lsl, "_SILENT_S", 0.1)
        assert "silent" in next(updates).message
        with sending(outlet, samples, np.arange(640, 896)):
            assert events(islice(updates, 3)) == ["connected", "recovered", "tense"]


def test_unsuitable_lsl_streams_are_named():
    outlets = [headset("left"), headset("right", "two", labels=("", ""))]
    with pytest.raises(soundmind.InputError, match=r"Several.*left.*right"):
        list(islice(stream(MODEL), 2))
    with pytest.raises(soundmind.InputError, match="right has 2 channels, but --channel-names"):
        list(islice(stream(MODEL, lsl="two", channel_names=["O1"]), 2))
    del outlets


class PortAudioError(Exception):
    pass


def simulated_portaudio(listings, openings):
    """Each start lists the next devices, of which the first is the default.

    Each opening of a device fails, or delivers chunks of (value, whether samples were lost).
    """
    listed, starts = [], [1]

    def initialize():
        starts[0] += 1
        if starts[0] == 1:
            del listings[0]
            list_devices()

    def terminate():
        starts[0] -= 1

    def list_devices():
        common = {"hostapi": 0, "max_input_channels": 1, "default_samplerate": 16_000.0}
        listed[:] = [common | {"name": name, "index": at} for at, name in enumerate(listings[0])]

    @contextmanager
    def input_stream(rate, *, device, callback, blocksize, **_):
        if (chunks := openings[listed[device]["name"]].pop(0)) is None:
            raise PortAudioError("Device unavailable")
        buffer = np.empty((blocksize, 1), np.float32)
        for buffer[:], lost in chunks:
            callback(buffer, blocksize, None, SimpleNamespace(input_overflow=lost))
        yield

    list_devices()
    return SimpleNamespace(
        InputStream=input_stream,
        PortAudioError=PortAudioError,
        query_devices=lambda *which: listed[0] if which else listed,
        _initialize=initialize,
        _terminate=terminate,
    )


def test_the_microphone_reports_overflows_and_is_found_again_in_another_socket(monkeypatch):
    first, second = "USB (hw:1,0)", "USB (hw:2,0)"
    portaudio = simulated_portaudio(
        [[first, "Built-in"], ["Built-in"], ["Built-in", second], ["Built-in", second]],
        {first: [[(1, False), (2, True)]], second: [None, [(3, False)]]},
    )
    monkeypatch.setitem(sys.modules, "sounddevice", portaudio)
    told = islice(microphone.read_microphone(), 7)
    assert [event[0, 0] if isinstance(event, np.ndarray) else type(event) for event in told] == [
        *[Opened, 1, Dropped, 2, Absent, Opened, 3]
    ]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylsl", None)
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    for model in (MODEL, Model(deployed.sound_file())):
        with pytest.raises(soundmind.SoundmindError, match=r"pip install .*\[live\]"):
            next(stream(model))


def test_a_model_of_epochs_answers_at_the_markers_of_a_second_stream():
    model = Model(deployed.eeg_file(trials=Trials(epoch=(-0.5, 1.5), events={"go": "calm"})))
    samples = deployed.eeg_of(("calm", 4), ("tense", 4))
    outlet = headset("cap")
    cues = pylsl.StreamOutlet(pylsl.StreamInfo("cues", "Markers", 1, 0, "string", "cues"))

    def send():
        assert outlet.wait_for_consumers(60)
        rows = np.vstack([samples[0], samples[::-1]]).T / 1000
        # The headset's clock runs 1% slow, and the markers are looked for while samples come.
        stamps_s, sent = 1000 + np.arange(len(rows)) * 1.01 / 128, 0
        while not cues.wait_for_consumers(0.1) and sent < 600:
            outlet.push_sample(rows[sent], stamps_s[sent])
            sent += 1
        for text, sample in ("go", 200), ("blink", 300), ("go", 700):
            cues.push_sample([text], stamps_s[sample] + 0.001)
        outlet.push_chunk(rows[sent:], list(stamps_s[sent:]))

    thread = threading.Thread(target=send)
    thread.start()
    with closing(stream(model, lsl="cap")) as updates:
        before_loss = takewhile(lambda update: getattr(update, "event", "") != "lost", updates)
        answers = list(islice((own for own in before_loss if hasattr(own, "label")), 2))
    thread.join()
    recording = soundmind.read(samples, rate=128, channel_names=simulated.CHANNELS)
    marks = [Annotation(sample / 128, sample / 128, "go") for sample in (200, 700)]
    expected = model.predict(replace(recording, annotations=marks))
    assert_same(predictions(answers), predictions(expected))
