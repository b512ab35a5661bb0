import json
from dataclasses import replace

import deployed
import numpy as np
import pytest
import simulated
import soundfile
from edfio import EdfAnnotation
from hypothesis import given
from hypothesis import strategies as st
from promise import assert_same, cut, predictions
from typer.testing import CliRunner

import soundmind
from soundmind.apps.live import replay
from soundmind.apps.live.events import Absent, Dropped, Notice, Opened
from soundmind.apps.live.session import Session
from soundmind.apps.live.stamps import StampWatch
from soundmind.apps.live.streaming import stream
from soundmind.cli import app
from soundmind.runtime.model import Model
from soundmind.runtime.model_file import Trials, write_model_file
from soundmind.runtime.remembered import ReadingOptions

MODEL = Model(deployed.eeg_file(), threads=1)
OPENED = Opened("headset", 128, simulated.CHANNELS)


def timeline(samples, rate=128, model=MODEL):
    return predictions(model.timeline(samples, rate=rate, channel_names=simulated.CHANNELS))


def story(*events, **options):
    """Each notice as its event and time, and each window as its label and start."""
    return [
        (update.event, update.time) if isinstance(update, Notice) else (update.label, update.start)
        for update in Session(MODEL, **options).follow([OPENED, *events])
    ][1:]


@given(st.integers(20, 2000), st.sampled_from([128, 250, 256.3]), st.integers(0, 99))
def test_any_chunks_of_any_length_give_the_timeline(length, rate, seed):
    samples = deployed.eeg_of(("calm", 4), ("tense", 12))[:, :length]
    updates = Session(MODEL).follow([replace(OPENED, rate=rate), *cut(samples, seed)])
    assert_same(predictions(updates), timeline(samples, rate))


@pytest.mark.parametrize("channels", [1, 2, 9])
def test_sound_reaches_the_encoder_bit_for_bit(channels, tmp_path, monkeypatch):
    model, seen = Model(deployed.sound_file(), threads=1), []
    describe = model.extractor.describe
    monkeypatch.setattr(model.extractor, "describe", lambda x: seen.append(x) or describe(x))
    noise = np.random.default_rng(0).standard_normal((60_000, channels)) / 5
    soundfile.write(tmp_path / "a.wav", noise, 44_100, "FLOAT")
    recording = soundmind.read(tmp_path / "a.wav")
    list(model.timeline(recording))
    from_file, seen[:] = np.concatenate(seen), []
    chunks = cut(np.ascontiguousarray(recording.data), seed=0)
    list(Session(model).follow([Opened("live", 44_100, recording.channels), *chunks]))
    np.testing.assert_array_equal(np.concatenate(seen), from_file)


def test_channels_are_matched_by_name():
    samples = deployed.eeg_of(("tense", 4))
    names = ("COUNTER", "EEG O1-REF", "c3", "Pz", "FP2", "Fp1")
    shuffled = np.vstack([samples[:1] * np.nan, samples[[3, 2, 0, 1, 0]]])
    updates = Session(MODEL).follow([Opened("headset", 128, names), shuffled])
    assert_same(predictions(updates), timeline(samples))
    with pytest.raises(soundmind.InputError, match="headset lacks O1"):
        Session(MODEL).feed(Opened("headset", 128, simulated.CHANNELS[:3]))


def test_after_a_drop_it_says_so_waits_for_a_whole_window_and_recovers():
    calm, tense = deployed.eeg_of(("calm", 2)), deployed.eeg_of(("tense", 2))
    assert story(calm, Dropped(0.5), calm[:, :128], Dropped(0.5), tense) == [
        *[("calm", 0), ("dropped", 2), ("dropped", 3.5), ("recovered", 6), ("tense", 4)]
    ]
    assert story(calm, Absent("Gone."), replace(OPENED, after_s=3), tense) == [
        *[("calm", 0), ("lost", 2), ("connected", 5), ("recovered", 7), ("tense", 5)]
    ]


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_missing_values_are_one_gap_however_they_are_cut(value):
    samples = deployed.eeg_of(("calm", 7))
    samples[2, 256:640] = value
    for chunks in ([samples], cut(samples, seed=0)):
        assert story(*chunks) == [("calm", 0), ("dropped", 2), ("recovered", 7), ("calm", 5)]


def test_the_alert_fires_once_for_each_state_that_holds():
    samples = deployed.eeg_of(("tense", 4), ("calm", 2), ("tense", 10), ("calm", 2), ("tense", 6))
    alerts = [time for what, time in story(samples, alert="tense", hold_s=5) if what == "alert"]
    assert alerts == [12, 24]


def test_the_alert_repeats_while_the_state_lasts(tmp_path, command):
    write_model_file(tmp_path / "model.smind", deployed.eeg_file())
    samples = deployed.eeg_of(("tense", 14), ("calm", 2), ("tense", 6))
    replay = ["stream", ".", "--file", simulated.write_edf(tmp_path / "a.edf", samples)]
    replay += ["--speed", "inf", "--json", "--hold", 4]
    lines = map(json.loads, command(*replay, "--alert", "tense", "--repeat", 4)[1].splitlines())
    assert [line["time"] for line in lines if line.get("event") == "alert"] == [4, 8, 12, 20]
    assert "--alert" in command(*replay, "--repeat", 4)[2]
    assert "cannot repeat" in command(*replay, "--alert", "tense", "--repeat", 0)[2]


def test_a_gap_or_a_dead_signal_holds_no_state():
    tense = deployed.eeg_of(("tense", 4))
    assert "alert" not in dict(story(tense, Dropped(0.1), tense, alert="tense", hold_s=5))
    for label in simulated.CLASSES:
        assert "alert" not in dict(story(np.zeros((4, 1280)), alert=label, hold_s=1))


def test_predicting_more_often_keeps_the_timelines_windows():
    samples = deployed.eeg_of(("calm", 6))
    often = predictions(Session(MODEL, every_s=0.5).follow([OPENED, samples]))
    assert len(often) == 9
    assert_same(often[::4], timeline(samples))


def test_bad_options_are_named():
    epochs = Model(deployed.eeg_file(trials=Trials(epoch=(0, 2))))
    for model, options, cause in [
        (MODEL, {"alert": "tired"}, "'calm', 'tense'"),
        (MODEL, {"alert": "calm", "hold_s": float("nan")}, "--hold"),
        (MODEL, {"every_s": 0}, r"0\.1 to 2"),
        (MODEL, {"file": "a.edf", "lsl": "x"}, "one source"),
        (MODEL, {"device": "1"}, "takes EEG"),
        (epochs, {"markers": "cues", "every_s": 1}, "do not go with --every"),
    ]:
        with pytest.raises(soundmind.InputError, match=cause):
            next(stream(model, **options))


def test_an_alert_that_could_never_fire_is_refused():
    front_end = MODEL.manifest.front_end.trained_down_to(128)
    model, slow = Model(deployed.eeg_file(front_end=front_end)), replace(OPENED, rate=64)
    assert Session(model).feed(slow)[0].event == "connected"
    with pytest.raises(soundmind.InputError, match="86 Hz or more"):
        Session(model, alert="calm").feed(slow)


def test_a_model_is_taken_by_path_and_says_how_its_files_were_read(tmp_path):
    file = deployed.eeg_file(reading=ReadingOptions(rate=128))
    write_model_file(tmp_path / "model.smind", file)
    np.save(tmp_path / "a.npy", deployed.eeg_of(("calm", 2)))
    with pytest.raises(soundmind.InputError, match="was trained with --rate 128"):
        next(stream(tmp_path, file=tmp_path / "a.npy"))


def test_a_stream_hears_only_the_channels_that_are_picked(tmp_path):
    model = Model(deployed.sound_file(), threads=1)
    stereo = np.random.default_rng(0).standard_normal((40_000, 2)) * [0.2, 0]
    soundfile.write(file := tmp_path / "a.wav", stereo, 16_000)
    heard = predictions(stream(model, file=file, speed=np.inf, channels=["ch2"]))
    assert_same(heard, predictions(model.timeline(file, channels=["ch2"])))
    assert {window["reason"] for window in heard} == {"the signal is silent or flat"}
    with pytest.raises(soundmind.InputError, match="has no channel left"):
        next(stream(model, file=file, channels=["left"]))
    with pytest.raises(soundmind.InputError, match="finds its own channels"):
        Session(MODEL, channels=["O1"])


def test_a_replay_keeps_the_files_pace(monkeypatch):
    now = [0.0]
    clock = {"monotonic": lambda: now[0], "sleep": lambda s: now.append(now.pop() + s)}
    monkeypatch.setattr(replay, "time", type("Clock", (), clock))
    recording = soundmind.read(deployed.eeg_of(("calm", 6)), rate=128)
    played = 0
    _, whole = replay.replay(recording, speed=np.inf)
    np.testing.assert_array_equal(whole, recording.data)
    assert now == [0]
    for event in replay.replay(recording, speed=2):
        played += (size := getattr(event, "shape", (0, 0))[1])
        assert size <= 7
        assert now[0] == pytest.approx(played / 128 / 2)
    assert played == 6 * 128


def test_the_command_replays_a_file_with_gaps_as_predict_reads_it(tmp_path):
    bad = [EdfAnnotation(5, 1, "BAD"), EdfAnnotation(7, 0.5, "BAD")]
    file = simulated.write_edf(tmp_path / "a.edf", deployed.eeg_of(("tense", 14)), annotations=bad)
    write_model_file(tmp_path / "model.smind", deployed.eeg_file(classes=("calm", "te\x1bnse")))

    def run(command, *options):
        return CliRunner().invoke(app, [command, str(tmp_path), *options]).stdout.splitlines()

    replaying = ("--file", str(file), "--speed", "inf", "--alert", "te\x1bnse", "--hold", "6")
    lines = list(map(json.loads, run("stream", *replaying, "--json")))
    expected = list(map(json.loads, run("predict", str(file), "--timeline", "--json")))
    assert_same([line for line in lines if "event" not in line], expected)
    events = [line["event"] for line in lines if "event" in line]
    assert events == ["connected", "dropped", "dropped", "recovered", "alert"]
    shown = run("stream", *replaying)
    assert len(shown) == len(lines)
    assert all(line.isprintable() for line in shown)
    assert "13.5 s  ALERT: te nse has held for 6.0 s." in "".join(shown)


def drops(stamps_s, rate=256, chunk=12):
    """Where the watch finds drops, how many samples each is, and how many it lets through."""
    watch, passed, found = StampWatch(rate), 0, []
    for first in range(0, len(stamps_s), chunk):
        stamps = stamps_s[first : first + chunk]
        for event in watch.push(stamps[None], stamps):
            if isinstance(event, Dropped):
                found.append((passed, round(event.duration_s * rate)))
            else:
                np.testing.assert_array_equal(event[0], stamps_s[passed : passed + event.shape[1]])
                passed += event.shape[1]
    return found, passed


@pytest.mark.parametrize("chunk", [1, 12, 700])
def test_even_stamps_show_a_single_lost_sample(chunk):
    stamps_s = 1000 + np.delete(np.arange(2000), [600, *range(700, 740)]) / 256
    assert drops(stamps_s, chunk=chunk) == ([(600, 1), (699, 40)], len(stamps_s))


@pytest.mark.parametrize("true_rate", [256, 255, 258])
def test_bunches_jitter_and_drift_are_no_loss(true_rate):
    bunches_s = np.arange(600) * 12 / true_rate + np.random.default_rng(0).exponential(0.01, 600)
    bunches_s[200] += 0.6
    stamps_s = np.repeat(np.maximum.accumulate(bunches_s), 12)
    assert drops(stamps_s) == ([], len(stamps_s))
    ((place, lost),), _ = drops(np.delete(stamps_s, range(3600, 3720)))
    assert place == 3600
    assert lost == pytest.approx(120, abs=4)
