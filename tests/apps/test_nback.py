import csv
import json
import threading
from datetime import UTC, datetime, timedelta, timezone
from http.client import HTTPConnection
from itertools import pairwise

import numpy as np
import pytest
import simulated
from edfio import Edf, EdfSignal, Recording
from typer.testing import CliRunner

import soundmind
from soundmind import InputError
from soundmind.apps.nback.events import EVENT
from soundmind.apps.nback.linking import link_recording
from soundmind.apps.nback.server import TaskServer
from soundmind.apps.nback.sitting import Sitting
from soundmind.apps.nback.task import Task
from soundmind.cli import app

SHANGHAI = timezone(timedelta(hours=8))
NOON = datetime(2025, 3, 14, 12, tzinfo=SHANGHAI)
START = {"kind": "start", "subject": "p1"}


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def rest_event(block, score, started, seconds=10):
    times = {"started": started.timestamp(), "stopped": started.timestamp() + seconds}
    return {"kind": "rest", "block": block, "score": score, "complete": True, **times}


def write_rests(study, started=NOON, subject="p1", session="first"):
    """Rests from 5 to 15 s and from 25 to 35 s after `started`."""
    (study / session).mkdir(parents=True)
    rows = [
        {"subject": subject, "block": block, "label": score}
        | {"started": started + timedelta(0, at), "stopped": started + timedelta(0, at + 10)}
        for block, score, at in (("before", 3, 5), ("after", 7, 25))
    ]
    simulated.write_rows(study / session / "rests.csv", rows)


def write_eeg(path, started, samples=None, seconds=40, rate=128):
    if samples is None:
        samples = simulated.eeg(np.random.default_rng(0), "calm", seconds, rate)[:1]
    names = simulated.CHANNELS
    signals = [EdfSignal(row, rate, label=name) for row, name in zip(samples, names, strict=False)]
    dated = {"recording": Recording(startdate=started.date()), "starttime": started.time()}
    Edf(signals, **dated).write(path)
    return path


def spans(linked):
    return [(float(row["start"]), float(row["stop"]), row["label"]) for row in linked.rows]


def test_a_third_of_the_stimuli_repeat_and_no_other_differs_by_colour_alone():
    stimuli = Task(trials=300).stimuli(seed=0)
    assert stimuli == Task(trials=300).stimuli(seed=0)
    assert sum(a == b for a, b in pairwise(stimuli)) == 100
    assert sum((a.shape, a.place) == (b.shape, b.place) for a, b in pairwise(stimuli)) == 100


@pytest.mark.parametrize("setting", [{"trials": 1}, {"rest_s": 0}, {"blank_s": float("nan")}])
def test_impossible_timings_are_refused(setting):
    with pytest.raises(InputError):
        Task(**setting)


@pytest.fixture
def server(tmp_path):
    with TaskServer(Sitting(tmp_path, Task(trials=3))) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def status(server, event=None, path=None, **headers):
    connection = HTTPConnection(*server.server_address)
    method, route = ("GET", "plan") if event is None else ("POST", "events")
    headers = {"Origin": f"http://{server.host}"} | headers
    connection.request(method, path or server.root + route, event and json.dumps(event), headers)
    with connection.getresponse() as reply:
        return reply.status


def test_only_its_own_page_is_served_and_heard(server):
    assert server.server_address[0] == "127.0.0.1"
    assert status(server) == 200
    assert status(server, path="/plan") == 404
    assert status(server, path=f"{server.root}server.py") == 404
    assert status(server, Host="example.test") == 404
    assert status(server, START, Host="example.test") == 403
    assert status(server, START, Origin="http://example.test") == 403
    assert status(server, START | {"subject": "x" * 3000}) == 413
    assert not server.sitting.plan()["started"]


def test_bad_events_are_refused_and_names_stay_text(server):
    rest = rest_event("before", 3, NOON)
    assert status(server, rest) == 400
    assert status(server, START | {"subject": " "}) == 400
    assert status(server, START | {"subject": "=1+1"}) == 200
    assert status(server, START) == 400
    assert status(server, rest | {"score": 10}) == 400
    trial = {"kind": "trial", "number": 4, "scored": True, "answer": None, "reaction_s": None}
    assert status(server, trial | {"shown": rest["started"]}) == 400
    assert [status(server, rest), status(server, rest)] == [200, 200]
    (row,) = rows_of(server.sitting.folder / "rests.csv")
    assert row["subject"] == "'=1+1"
    assert datetime.fromisoformat(row["started"]) == NOON


def test_a_port_in_use_is_an_error_that_leaves_no_sitting(server, tmp_path):
    port, study = str(server.server_address[1]), tmp_path / "other"
    result = CliRunner().invoke(app, ["nback", "-o", str(study), "--port", port, "--no-browser"])
    assert "Leave out --port" in str(result.exception)
    assert not list(study.iterdir())


@pytest.mark.parametrize("zone", [SHANGHAI, UTC])
def test_a_recording_may_state_local_time_or_utc(zone, tmp_path):
    write_rests(tmp_path)
    write_rests(tmp_path, NOON + timedelta(0, 2), "p2", "neighbour")
    eeg = write_eeg(tmp_path / "p1.edf", NOON.astimezone(zone))
    assert spans(link_recording(tmp_path, eeg, "p1")) == [(5, 15, "3"), (25, 35, "7")]


def test_a_clock_that_fits_two_sittings_is_not_guessed(tmp_path):
    write_rests(tmp_path)
    write_rests(tmp_path, NOON + timedelta(hours=8), session="evening")
    eeg = write_eeg(tmp_path / "p1.edf", NOON)
    with pytest.raises(InputError, match=r"--eeg-start 2025-03-14T12:00:00\+08:00 or"):
        link_recording(tmp_path, eeg, "p1")
    rows = link_recording(tmp_path, eeg, "p1", started=NOON).rows
    assert {row["session"] for row in rows} == {"first"}


def test_a_wrong_or_missing_clock_needs_the_start_time(tmp_path):
    write_rests(tmp_path)
    with pytest.raises(InputError, match="no rest lies in it: they began at 2025-03-14 12:00:25"):
        link_recording(tmp_path, write_eeg(tmp_path / "off.edf", NOON - timedelta(3)), "p1")
    np.save(tmp_path / "bare.npy", np.random.default_rng(0).standard_normal((2, 40 * 128)))
    with pytest.raises(InputError, match="does not say when it began"):
        link_recording(tmp_path, tmp_path / "bare.npy", "p1", rate=128)
    with pytest.raises(InputError, match=r"no rest of p9\. It has those of p1"):
        link_recording(tmp_path, tmp_path / "bare.npy", "p9", rate=128)
    command = ["nback", "-o", str(tmp_path), "--subject", "p1", "--rate", "128"]
    command += ["--eeg", str(tmp_path / "bare.npy"), "--eeg-start", "2025-03-14 11:59:58.5"]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert [row["start"] for row in rows_of(tmp_path / "study.csv")] == ["6.500", "26.500"]


def test_each_rest_may_have_its_own_file_and_linking_again_adds_nothing(tmp_path):
    write_rests(tmp_path)
    first = write_eeg(tmp_path / "first.edf", NOON, seconds=13)
    second = write_eeg(tmp_path / "second.edf", NOON + timedelta(0, 20), seconds=20)
    for eeg in (first, second, first):
        linked = link_recording(tmp_path, eeg, "p1")
    assert spans(linked) == [(5, 13, "3")]
    assert linked.warnings == ["The rest after the task, at 12:00:25, is not in this recording."]
    assert [row["path"] for row in rows_of(linked.table)] == ["second.edf", "first.edf"]


def test_a_rest_that_is_broken_off_at_once_gives_no_row(tmp_path):
    sitting = Sitting(tmp_path, Task())
    false_start = rest_event("before", 3, NOON + timedelta(0, 2), 0.001) | {"complete": False}
    cut_short = rest_event("before", 4, NOON + timedelta(0, 5), 6) | {"complete": False}
    for event in (START, false_start, cut_short):
        sitting.record(EVENT.validate_python(event))
    eeg = write_eeg(tmp_path / "p1.edf", NOON.astimezone())
    assert spans(link_recording(tmp_path, eeg, "p1")) == [(5, 11, "4")]


def test_a_headset_export_with_unix_times_is_placed_and_its_breaks_are_reported(tmp_path):
    write_rests(tmp_path)
    times = NOON.timestamp() + np.delete(np.arange(40 * 128), np.s_[2000:2100]) / 128
    samples = np.random.default_rng(0).standard_normal(len(times))
    rows = [{"timestamps": time, "AF7": x} for time, x in zip(times, samples, strict=True)]
    linked = link_recording(tmp_path, simulated.write_rows(tmp_path / "muse.csv", rows), "p1")
    assert spans(linked)[0] == (5, 15, "3")
    assert "1 break" in linked.warnings[0]


def test_sittings_and_their_recordings_train_a_model(tmp_path):
    """Outside its rests each recording shows the other class, so misplaced rows would fail."""
    study, rng = tmp_path / "study", np.random.default_rng(0)
    for person in range(6):
        began = (NOON + timedelta(days=person)).astimezone()
        lead_s, subject = 3 + 4 * person, f"p{person}"
        sitting = Sitting(study, Task())
        events = [
            START | {"subject": subject},
            rest_event("before", 4, began + timedelta(0, lead_s)),
            rest_event("after", 5, began + timedelta(0, lead_s + 30)),
        ]
        for event in events:
            sitting.record(EVENT.validate_python(event))
        labels = ("tense", "calm", "tense", "calm", "tense", "calm")
        parts = zip(labels, (lead_s, 10, 10, 10, 10, 10), strict=True)
        samples = np.hstack([simulated.eeg(rng, label, seconds) for label, seconds in parts])
        eeg = write_eeg(tmp_path / f"{subject}.edf", began, samples)
        table = link_recording(study, eeg, subject).table

    run = soundmind.train(table, cut=5, model="classic")
    assert run.results["split"]["unseen"] == "subject"
    assert run.balanced_accuracy == 1
    tired = simulated.eeg(rng, "tense")
    assert run.model.predict(tired, rate=128, channel_names=simulated.CHANNELS).label == "high"
