import csv
import json
import os
import re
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
from soundmind.apps.nback.sitting import Sitting, StalePageError
from soundmind.apps.nback.task import Task
from soundmind.cli import app
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions

SHANGHAI = timezone(timedelta(hours=8))
NOON = datetime(2025, 3, 14, 12, tzinfo=SHANGHAI)
START = {"kind": "start", "subject": "p1"}


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def rest_event(block, score, started, seconds=10):
    times = {"started": started.timestamp(), "stopped": started.timestamp() + seconds}
    return {"kind": "rest", "block": block, "score": score, "complete": True, **times}


def trial_event(number, shown_s=0, answer=None, reaction_s=None):
    row = {"kind": "trial", "number": number, "shown": NOON.timestamp() + shown_s}
    return row | {"scored": answer is not None, "answer": answer, "reaction_s": reaction_s}


def record(sitting, *events):
    for event in events:
        sitting.record(EVENT.validate_python(event))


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
    assert status(server, START) == 409
    assert status(server, rest | {"score": 10}) == 400
    trial = {"kind": "trial", "number": 4, "scored": True, "answer": None, "reaction_s": None}
    assert status(server, trial | {"shown": rest["started"]}) == 400
    assert [status(server, rest), status(server, rest)] == [200, 200]
    (row,) = rows_of(server.sitting.folder / "rests.csv")
    assert row["subject"] == "'=1+1"
    assert datetime.fromisoformat(row["started"]) == NOON


def test_no_page_restates_what_another_has_saved(tmp_path):
    overtaken = rest_event("before", 3, NOON) | {"complete": False}
    rest, trial = rest_event("before", 4, NOON + timedelta(0, 5)), trial_event(2, 0, "same", 0.5)
    with Sitting(tmp_path, Task()) as sitting:
        record(sitting, START, START, overtaken, rest, rest, trial_event(2), trial, trial)
        saved = {path: path.read_bytes() for path in sitting.folder.glob("*.*s*")}
        late_rest = rest_event("before", 9, NOON + timedelta(0, 60))
        for event in (START, overtaken, late_rest, trial_event(2, 60)):
            with pytest.raises(StalePageError):
                record(sitting, event)
        assert len(saved) == 3
        assert saved == {path: path.read_bytes() for path in saved}


def test_only_the_same_recent_sitting_is_taken_up(tmp_path):
    def takes_up(trials=30, **options):
        with Sitting(tmp_path, Task(trials), **options) as other:
            return other.folder == sitting.folder

    with Sitting(tmp_path, Task()) as sitting:
        record(sitting, START, rest_event("before", 3, NOON), trial_event(1))
        assert not takes_up()
    assert takes_up(subject="p1")
    assert not any([takes_up(subject="p2"), takes_up(9), takes_up(seed=1), takes_up(resume=False)])
    os.utime(sitting.folder / "unfinished.json", (0, 0))
    assert not takes_up(subject="p1")
    with Sitting(tmp_path, Task(), resume=True) as again:
        assert again.plan() == sitting.plan() | {"confirmed": False}
        record(again, trial_event(2), rest_event("after", 7, NOON + timedelta(0, 60)))
    assert [len(rows_of(path)) for path in tmp_path.glob("*/*")] == [2, 2]
    with pytest.raises(InputError, match="no unfinished sitting"):
        takes_up(resume=True)


def test_the_summary_counts_each_person_once(tmp_path, command):
    def sit(subject, before, after, *answers):
        with Sitting(tmp_path, Task(), resume=False) as sitting:
            record(sitting, START | {"subject": subject}, rest_event("before", before, NOON))
            stimuli = sitting.progress.stimuli
            for number, (is_right, reaction_s) in enumerate(answers, 2):
                is_same = stimuli[number - 1] == stimuli[number - 2]
                answer = "same" if is_same == is_right else "different"
                record(sitting, trial_event(number, number, answer, reaction_s))
            record(sitting, trial_event(30))
            if after:
                record(sitting, rest_event("after", after, NOON + timedelta(0, 60)))

    sit("p1", 2, 6, (True, 0.4), (True, 0.4), (True, 0.7), (False, 2.0))
    sit("P-01", 4, 8, (True, 0.4), (True, 0.4), (True, 0.7), (False, 2.0))
    sit("q2", 2, 4, (True, 0.6), (True, 0.8))
    sit("p3", 9, None)
    summary = json.loads(command("nback", "-o", ".", "--summary", "--json")[1])
    assert [row["sittings"] for row in summary["people"]] == [2, 1]
    means = [summary["mean"][name] for name in ("sleepiness_after", "accuracy", "reaction_s")]
    assert means == pytest.approx([5.5, 0.875, 0.6])
    changes = {name: change["value"] for name, change in summary["change"].items()}
    assert changes == pytest.approx({"sleepiness": 3, "reaction_s": 0.25, "accuracy": -0.25})
    assert (summary["fatigued"], len(summary["unfinished"])) == ({"before": 0, "after": 1}, 1)
    assert "+3.0 (95% interval -9.7 to +15.7)" in command("nback", "-o", ".", "--summary")[1]
    for trials in tmp_path.glob("*/trials.csv"):
        trials.write_text(trials.read_text("utf-8").replace(",0.4,", ",NaN,"), "utf-8")
    assert "NaN is no measurement" in command("nback", "-o", ".", "--summary")[2]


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
    with pytest.raises(InputError, match="does not say when it began") as refusal:
        link_recording(tmp_path, tmp_path / "bare.npy", "p1", rate=128)
    assert not re.search(r"\d\d:\d\d", str(refusal.value))
    with pytest.raises(InputError, match=r"no rest of p9\. It has those of p1"):
        link_recording(tmp_path, tmp_path / "bare.npy", "p9", rate=128)
    command = ["nback", "-o", str(tmp_path), "--subject", "p1", "--rate", "128"]
    command += ["--eeg", str(tmp_path / "bare.npy"), "--eeg-start", "2025-03-14 11:59:58.5"]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert [row["start"] for row in rows_of(tmp_path / "study.csv")] == ["6.500", "26.500"]
    link_recording(tmp_path, tmp_path / "bare.npy", "p1", started=NOON)
    items = load_dataset(tmp_path / "study.csv", DataOptions()).items
    assert [(item.recording.rate, item.recording.duration_s) for item in items] == [(128, 10)] * 2


def test_each_rest_may_have_its_own_file_and_linking_again_adds_nothing(tmp_path):
    write_rests(tmp_path)
    first = write_eeg(tmp_path / "first.edf", NOON, seconds=13)
    second = write_eeg(tmp_path / "second.edf", NOON + timedelta(0, 20), seconds=20)
    for eeg in (first, second, first):
        linked = link_recording(tmp_path, eeg, "p1")
    assert spans(linked) == [(5, 13, "3")]
    assert linked.warnings == ["The rest after the task, at 12:00:25, is not in this recording."]
    assert [row["path"] for row in rows_of(linked.table)] == ["first.edf", "second.edf"]


def test_linking_a_renamed_file_keeps_what_the_user_added(tmp_path):
    write_rests(tmp_path)
    eeg = write_eeg(tmp_path / "a.edf", NOON)
    table = link_recording(tmp_path, eeg, "p1").table
    rows = [{"Note": note} | row for note, row in zip(["咖啡", "=x"], rows_of(table), strict=True)]
    rows.append(dict.fromkeys(rows[0], "") | {"path": "a.edf", "subject": "p1", "start": "36"})
    simulated.write_rows(table, rows)
    table.write_bytes(table.read_text("utf-8-sig").replace("path", "Path").encode("gbk"))
    renamed, earlier = eeg.rename(tmp_path / "b.edf"), NOON - timedelta(0, 1)
    for _ in range(2):
        assert not link_recording(tmp_path, renamed, "p1", started=earlier, encoding="gbk").warnings
        assert [(row["Note"], row["Path"], row["start"]) for row in rows_of(table)] == [
            *[("咖啡", "b.edf", "6.000"), ("'=x", "b.edf", "26.000"), ("", "b.edf", "36")]
        ]
    link_recording(tmp_path, renamed, "p1", started=NOON + timedelta(0, 20))
    assert [row["start"] for row in rows_of(table)] == ["5.000", "36"]
    copy = link_recording(tmp_path, write_eeg(tmp_path / "copy.edf", NOON), "p1")
    assert "also linked to b.edf" in copy.warnings[0]


def test_another_table_is_replaced_only_by_force(tmp_path, command):
    write_rests(tmp_path)
    table = simulated.write_rows(tmp_path / "study.csv", [{"path": "a.edf", "label": "mine"}])
    link = ["nback", "-o", ".", "--subject", "p1", "--eeg", write_eeg(tmp_path / "a.edf", NOON)]
    assert "--force" in command(*link)[2]
    assert rows_of(table) == [{"path": "a.edf", "label": "mine"}]
    assert "has no streams" in command(*link, "--force", "--stream", "amp")[1]
    assert [row["label"] for row in rows_of(table)] == ["3", "7"]


def test_a_rest_that_is_broken_off_at_once_gives_no_row(tmp_path):
    sitting = Sitting(tmp_path, Task())
    false_start = rest_event("before", 3, NOON + timedelta(0, 2), 0.001) | {"complete": False}
    cut_short = rest_event("before", 4, NOON + timedelta(0, 5), 6) | {"complete": False}
    record(sitting, START, false_start, cut_short)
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
        record(sitting, *events)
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
