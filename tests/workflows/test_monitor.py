import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import simulated
import soundfile
from typer.testing import CliRunner

import soundmind
from soundmind.cli import app
from soundmind.data.labels.label_formats import read_label_track
from soundmind.data.loading import load_dataset
from soundmind.errors import InputError
from soundmind.workflows import monitor as monitoring
from soundmind.workflows.monitor import monitor

RATE = simulated.SOUND_RATE
NAMES = {"calm": "=calm", "tense": "<b>tense</b>"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("sound") / "run", simulated.study("sound")
    study["labels"] = [NAMES[label] for label in study["labels"]]
    soundmind.train(output=folder, model="classic", settings={"window_s": 1}, **study)
    return folder / "model.smind"


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """Calm from 2 to 6 s, white noise from 8 to 11 s, and tense, 20 dB lower, from 13 to 17 s."""
    rng, pause = np.random.default_rng(5), np.zeros(2 * RATE)
    calm, tense = (simulated.sound(rng, label, 4) for label in simulated.CLASSES)
    parts = pause, calm, pause, rng.normal(0, 0.05, 3 * RATE), pause, tense / 10, pause
    path = tmp_path_factory.mktemp("street") / "street.wav"
    soundfile.write(path, np.concatenate(parts), RATE)
    return path


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)], catch_exceptions=False).stdout


def test_sounds_become_events_and_silence_and_noise_do_not(model, street):
    calm, tense = monitor(model, street).events
    assert [calm.label, tense.label] == list(NAMES.values())
    assert [calm.start, calm.stop, tense.start, tense.stop] == pytest.approx(
        [2, 6, 13, 17], abs=0.5
    )
    level = 10 * np.log10(0.2**2 / 2 + 0.05**2)
    assert [calm.level, tense.level] == pytest.approx([level, level - 20], abs=0.3)


def test_the_table_the_labels_and_the_page_hold_the_events_as_text(model, street, tmp_path):
    events = monitor(model, street, tmp_path).events
    with (tmp_path / "events.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["'=calm", NAMES["tense"]]
    assert [float(row["level_dbfs"]) for row in rows] == [event.level for event in events]
    marks = read_label_track(tmp_path / "street.events.txt")
    assert [(m.start_s, m.stop_s, m.text) for m in marks] == [
        (e.start, e.stop, e.label) for e in events
    ]
    page = (tmp_path / "timeline.html").read_text(encoding="utf-8")
    assert "2 events in 0:00:19" in page
    assert page.count("<rect") - page.count("<title>not sure") == 2
    assert "&lt;b&gt;tense" in page
    assert "<b>tense" not in page


def test_doubt_is_shown_apart_from_events_and_silence(model, street, tmp_path):
    timeline = monitor(model, street, tmp_path)

    def is_unsure(time):
        return any(start < time < stop for start, stop in timeline.tracks[0].unsure)

    assert [is_unsure(time) for time in (0.5, 4, 9.5, 15, 18.5)] == [0, 0, 1, 0, 0]
    assert "<title>not sure" in timeline.page
    assert "street.wav" in (tmp_path / "unsure.csv").read_text(encoding="utf-8")


def test_the_raven_table_holds_the_events_and_passes_for_no_true_labels(model, street, tmp_path):
    shutil.copy(street, tmp_path)
    events = monitor(model, tmp_path / street.name, tmp_path).events
    (tmp_path / "events.csv").unlink()
    (tmp_path / "unsure.csv").unlink()
    assert not load_dataset(tmp_path / street.name).classes
    (tmp_path / "events-street.selections.txt").rename(tmp_path / "street.selections.txt")
    items = load_dataset(tmp_path / street.name).items
    assert [(i.start, i.stop, i.label) for i in items] == [
        (e.start, e.stop, e.label) for e in events
    ]


def test_a_stopped_run_goes_on_from_its_last_finished_file(model, street, tmp_path, monkeypatch):
    files = [shutil.copy(street, tmp_path / f"{name}.wav") for name in "ab"]
    expected, read, find = monitor(model, files).tracks, [], monitoring.find_events

    def stop(event):
        if "b.wav" in event.path:
            raise KeyboardInterrupt

    def noting(model, part, **options):
        read.append(part.recording.files[0])
        return find(model, part, **options)

    with pytest.raises(KeyboardInterrupt):
        monitor(model, files, tmp_path / "out", on_event=stop)
    monkeypatch.setattr(monitoring, "find_events", noting)
    assert monitor(model, files, tmp_path / "out").tracks == expected
    assert read == files[1:]


def test_earlier_results_are_kept_unless_forced(model, street, tmp_path):
    (tmp_path / "street.events.txt").write_text("mended by hand")
    with pytest.raises(InputError, match="--force"):
        monitor(model, street, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["street.events.txt"]
    monitor(model, street, tmp_path, force=True)
    assert len(read_label_track(tmp_path / "street.events.txt")) == 2


def test_recordings_of_one_name_get_their_own_labels(model, street, tmp_path):
    soundfile.write(tmp_path / "street.flac", np.zeros(100), RATE)
    timeline = monitor(model, [street, tmp_path / "street.flac"], tmp_path / "out")
    assert [len(track.events) for track in timeline.tracks] == [2, 0]
    assert {path.name for path in (tmp_path / "out").glob("*.events.txt")} == {
        "1-street.events.txt",
        "2-street.events.txt",
    }
    assert "sure of no class" in timeline.page


def test_eeg_gives_events_in_microvolts(tmp_path):
    model = soundmind.train(model="classic", **simulated.study("eeg")).model
    rng = np.random.default_rng(5)
    samples = np.hstack([simulated.eeg(rng, label, 30) for label in simulated.CLASSES])
    events = monitor(model, simulated.write_edf(tmp_path / "a.edf", samples), tmp_path).events
    for label, start in zip(simulated.CLASSES, (0, 30), strict=True):
        own = [event for event in events if event.label == label]
        assert all(start - 2 <= event.start < event.stop <= start + 32 for event in own)
        assert sum(event.stop - event.start for event in own) > 24
    assert all(5 < event.level < 15 for event in events)
    assert "level_uv" in (tmp_path / "events.csv").read_text(encoding="utf-8")


def test_the_command_prints_events_and_with_json_the_models_own_windows(model, street, tmp_path):
    lines = predict(model, street, "--timeline").splitlines()
    assert [("dBFS" in line, name in line) for line, name in zip(lines, NAMES, strict=True)] == [
        (True, True)
    ] * 2
    windows = predict(model, street, "--timeline", "--json")
    assert [json.loads(line)["start"] for line in windows.splitlines()] == list(range(19))
    assert predict(model, street, "--timeline", "--json", "-o", tmp_path) == windows
    assert (tmp_path / "timeline.html").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [(["-o", "out"], "Pass --timeline"), (["--timeline", "--hop", "2"], "between 0.01 and 1 s")],
)
def test_options_that_make_no_sense_are_refused(model, street, options, message):
    with pytest.raises(InputError, match=message):
        predict(model, street, *options)


def test_it_needs_neither_torch_nor_scikit_learn(model, street, tmp_path):
    code = (
        "import sys; from soundmind.workflows.monitor import monitor; monitor(*sys.argv[1:]); "
        "assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, model, street, tmp_path], check=True)
