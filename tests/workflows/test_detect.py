import csv
import json
import re
import runpy
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import simulated
import soundfile
from edfio import EdfAnnotation
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import soundmind
from soundmind.apps.live.events import Detected, Opened
from soundmind.apps.live.session import Session
from soundmind.apps.server.app import create_app
from soundmind.cli import app
from soundmind.data.loading import load_dataset
from soundmind.data.scenes import in_blocks, make_scenes, whole_recordings
from soundmind.errors import InputError
from soundmind.signal.noises import coloured_noise
from soundmind.workflows.preparation import prepare

RATE = 16_000
PITCHES = {"horn": 500, "<whistle>": 2600}
STREET = [(6, 10, "horn"), (8, 9, "<whistle>"), (20, 20.4, "<whistle>")]


def tone(rng, label, seconds):
    times = np.arange(round(seconds * RATE)) / RATE
    return 0.1 * np.sin(2 * np.pi * PITCHES[label] * rng.uniform(0.95, 1.05) * times)


def place(rng, seconds, events=()):
    sound = 0.02 * coloured_noise(seconds * RATE, RATE, rng, slope_db=rng.uniform(-4, -2))
    for start, stop, label in events:
        sound[round(start * RATE) : round(stop * RATE)] += tone(rng, label, stop - start)
    return sound


@pytest.fixture(scope="module", autouse=True)
def little_mixing():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("soundmind.data.scenes._MOST_VARIED_ROUNDS", 1)
        patch.setattr("soundmind.data.soundscapes.LENGTH_S", 10)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Clips of two tones, three backgrounds, and a street with the true labels beside it."""
    folder, rng = tmp_path_factory.mktemp("detect"), np.random.default_rng(0)
    for name in "sites", "street":
        (folder / name).mkdir()
    rows = ["path,label,source,fold"]
    for number, label in enumerate([*PITCHES] * 9):
        clip = np.pad(tone(rng, label, rng.uniform(0.4, 2)), RATE // 4)
        soundfile.write(folder / f"{number}.wav", clip + rng.normal(0, 1e-3, len(clip)), RATE)
        rows.append(f"{number}.wav,{label},s{number},{number % 3}")
    (folder / "clips.csv").write_text("\n".join(rows))
    for name in "abc":
        soundfile.write(folder / "sites" / f"{name}.wav", place(rng, 30), RATE)
    soundfile.write(folder / "street" / "20240531_055950.wav", place(rng, 30, STREET), RATE)
    labels = "".join(f"{start}\t{stop}\t{label}\n" for start, stop, label in STREET)
    (folder / "street" / "20240531_055950.txt").write_text(labels)
    return folder


@pytest.fixture(scope="module")
def street(folder):
    return folder / "street" / "20240531_055950.wav"


@pytest.fixture(scope="module")
def run(folder):
    arguments = ["-o", "run", "--model", "classic", "--background", "sites"]
    with chdir(folder):
        printed = command("train", "clips.csv", "--detect", *arguments)
    assert "simulated soundscapes" in printed
    return folder / "run"


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_headline_is_by_event_and_counts_each_background_once(run):
    results = json.loads((run / "results.json").read_text(encoding="utf-8"))
    assert (results["task"], results["simulated"], results["items"]) == ("events", True, 36)
    assert results["recall"]["low"] > results["chance"]
    assert results["recall"]["value"] > 0.8
    assert results["precision"]["value"] > 0.8
    assert results["background_hours"] == pytest.approx(90 / 3600, rel=0.01)
    # So short a background cannot show a low rate.
    assert results["false_alarms_per_hour"]["high"] > 100
    page = (run / "report.html").read_text(encoding="utf-8")
    assert "Events found against false alarms" in page
    assert "<whistle>" not in page


def test_overlapping_and_brief_events_are_found_with_their_clock_times(run, street, tmp_path):
    events = soundmind.monitor(run, street, tmp_path).events
    assert [event.label for event in events] == [label for *_, label in STREET]
    assert [events[0].start, events[0].stop] == pytest.approx([6, 10], abs=0.1)
    assert [events[2].start, events[2].stop] == pytest.approx([20, 20.4], abs=0.1)
    assert events[2].level == pytest.approx(10 * np.log10(0.1**2 / 2 + 0.02**2), abs=1)
    with (tmp_path / "events.csv").open(encoding="utf-8-sig") as file:
        clocks = [row["clock"][:19] for row in csv.DictReader(file)]
    assert clocks[::2] == ["2024-05-31T05:59:56", "2024-05-31T06:00:10"]
    page = (tmp_path / "timeline.html").read_text(encoding="utf-8")
    counts = page.partition("By hour of the day")[2].partition("</table>")[0]
    assert re.findall(r">(\d+)</td>", counts) == ["1", "1", "1", "0"]


def test_a_stream_an_upload_and_a_file_give_the_same_events(run, street):
    def fields(events):
        return sorted((e["start"], e["stop"], e["label"], e["level"]) for e in events)

    expected = fields(map(vars, soundmind.monitor(run, street).events))
    lines = command("stream", run, "--file", street, "--speed", "inf", "--json").splitlines()
    assert any(sorted(json.loads(line).get("labels", ())) == sorted(PITCHES) for line in lines)
    assert fields(e for e in map(json.loads, lines) if e.get("event") == "detected") == expected
    with TestClient(create_app(soundmind.load(run)), base_url="http://127.0.0.1") as client:
        answer = client.post("/predict", files={"file": ("a.wav", street.read_bytes())})
    assert fields(answer.json()["events"]) == expected


def test_a_stream_tells_of_an_event_at_the_same_time_however_its_blocks_fall(run, street):
    model, recording = soundmind.load(run), soundmind.read(street)

    def notices(blocks):
        opened = Opened("street", recording.rate, recording.channels)
        updates = Session(model).follow([opened, *np.array_split(recording.data, blocks, axis=1)])
        return [(at, each.time) for at, each in enumerate(updates) if isinstance(each, Detected)]

    assert len(notices(1)) == len(STREET)
    assert notices(1) == notices(100)


def test_score_counts_events_in_annotated_recordings_and_none_that_were_trained_on(run, folder):
    results = json.loads(command("score", run, folder / "street", "--json"))
    assert [results[key]["value"] for key in ("recall", "precision")] == [1, 1]
    assert results["background_hours"] == pytest.approx((30 - 4.4) / 3600, rel=0.01)
    assert "trained on all" in command("score", run, folder / "sites")


def test_thresholds_follow_the_rate_and_the_site_without_retraining(run, tmp_path):
    def thresholds(**point):
        return np.array(soundmind.load(run, **point).manifest.calibration.decider.thresholds)

    assert (thresholds(false_alarms=0.1) > thresholds()).all()
    rng = np.random.default_rng(1)
    harbour = tmp_path / "harbour.wav"
    soundfile.write(
        harbour, place(rng, 60, [(start, start + 1, "horn") for start in range(1, 58, 5)]), RATE
    )
    assert len(soundmind.monitor(run, harbour).events) > 8
    assert not soundmind.monitor(run, harbour, background=harbour).events
    with pytest.raises(InputError, match="need 60 s"):
        soundmind.load(run, background=run.parent / "street")


def test_no_source_or_background_is_mixed_into_two_folds(folder):
    audited = prepare(whole_recordings(load_dataset(folder / "clips.csv"), ())[0])
    sites = list(map(soundmind.read, (folder / "sites").iterdir()))
    folds = {}
    for scene in make_scenes(audited.plan, audited.split, {}, sites, RATE, 0):
        for name in scene.site, *(span.group for span in scene.truth):
            assert folds.setdefault(name, scene.fold) == scene.fold
    assert all(folds[f"s{number}"] == number % 3 for number in range(18))
    assert {folds[site.name] for site in sites} == {0, 1, 2}


def test_blocks_of_one_recording_cut_no_event(folder):
    whole, marks = whole_recordings(load_dataset(folder / "street"), ())
    blocks = in_blocks(whole, marks).items
    assert len(blocks) > 2
    for start, stop, _ in STREET:
        assert sum(b.start <= start + 1e-3 and stop <= b.stop + 1e-3 for b in blocks) == 1


def test_events_that_never_pause_for_long_still_fill_every_block(tmp_path):
    events = [EdfAnnotation(start, 1, "spike") for start in range(1, 100, 3)]
    signal = simulated.eeg(np.random.default_rng(0), "calm", 100)
    path = simulated.write_edf(tmp_path / "dense.edf", signal, annotations=events)
    blocks = in_blocks(*whole_recordings(load_dataset(path), ())).items
    assert [block.fold for block in blocks] == list("12345")
    assert all(after.start - before.stop >= 4 for before, after in pairwise(blocks))
    edges = [edge for block in blocks for edge in (block.start, block.stop)]
    assert not any(each.onset < edge < each.onset + 1 for each in events for edge in edges)


def test_eeg_is_learnt_from_spans_with_the_rest_as_background(tmp_path):
    rng, (calm, tense), rows = np.random.default_rng(0), simulated.CLASSES, []
    for person in range(4):
        parts = [simulated.eeg(rng, label, s) for label, s in [(calm, 40), (tense, 12)] * 2]
        simulated.write_edf(tmp_path / f"{person}.edf", np.hstack(parts))
        rows += [f"{person}.edf,p{person},{start},{start + 12},seizure" for start in (40, 92)]
    (tmp_path / "spans.csv").write_text("\n".join(["path,subject,start,stop,label", *rows]))
    run = soundmind.train(tmp_path / "spans.csv", detect=True, model="classic")
    assert "unseen people" in run.headline
    assert "Above chance, but see the findings: few groups" in run.report
    assert not run.results["simulated"]
    assert run.results["recall"]["value"] > 0.8
    assert run.results["background_hours"] == pytest.approx(4 * 80 / 3600, rel=0.01)
    first, _ = soundmind.monitor(run.model, tmp_path / "0.edf").events
    assert [first.start, first.stop] == pytest.approx([40, 52], abs=3)


def test_events_too_close_for_the_window_are_told_the_one_that_finds_them(tmp_path):
    rng, starts = np.random.default_rng(0), range(2, 40, 3)
    for person in range(3):
        signal = simulated.eeg(rng, "calm", 60)
        for start in starts:
            signal[:, 128 * start : 128 * (start + 1)] = simulated.eeg(rng, "tense", 1, strength=3)
        events = [EdfAnnotation(start, 1, "spindle") for start in starts]
        simulated.write_edf(tmp_path / f"sub-{person}.edf", signal, annotations=events)
    usual, short = (
        soundmind.train(tmp_path, detect=True, model="classic", settings=settings)
        for settings in ({}, {"window_s": 1})
    )
    assert "try --window 1." in usual.report
    assert "try --window" not in short.report
    assert short.score > 0.8 > usual.score


@pytest.mark.parametrize("name", ["auto", "convnext-feca"])
def test_the_pretrained_recipes_make_detectors_of_one_class(name, folder, street, tmp_path):
    quick = Path(__file__).parents[1] / "recipes" / "quick" / f"{name.replace('-', '_')}.py"
    settings = runpy.run_path(str(quick))["settings"]("sound", tmp_path)
    clips = [folder / f"{number}.wav" for number in range(0, 6, 2)]
    run = soundmind.train(clips, labels=["horn"] * 3, detect=True, model=name, settings=settings)
    assert run.results["background"]["simulated"]
    assert "no real background" in run.findings[0].message
    timeline = soundmind.monitor(run.model, street, false_alarms=3600)
    assert {event.label for event in timeline.events} == {"horn"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_alarms": 1}, "needs --detect"),
        ({"detect": True, "false_alarms": 0}, "cannot aim at 0"),
        ({"detect": True, "sensitivity": 0.9}, "not for a detector"),
        ({"detect": True, "background_class": "wind"}, "which no item has"),
        ({"detect": True, "background_class": list(PITCHES)}, "no event to detect"),
    ],
)
def test_options_that_cannot_work_are_refused(folder, options, message):
    with pytest.raises(InputError, match=message):
        soundmind.train(folder / "clips.csv", model="classic", **options)
