import json
import os

import deployed
import numpy as np
import pytest
import simulated

import soundmind
from soundmind.runtime.model_file import write_model_file


@pytest.fixture(autouse=True)
def clips(command, tmp_path):
    write_model_file(tmp_path / "model.smind", deployed.eeg_file())
    (tmp_path / "clips" / "deep").mkdir(parents=True)
    simulated.write_edf(tmp_path / "clips/a.edf", deployed.eeg_of(("calm", 8), ("tense", 4)))
    simulated.write_edf(tmp_path / "clips/deep/z.edf", deployed.eeg_of(("tense", 6)))
    (tmp_path / "clips/notes.txt").write_text("Recorded on Monday.")
    return tmp_path / "clips"


@pytest.fixture
def spoilt(clips):
    """One file that does not open, and one that fails only once its samples are read."""
    (clips / "b.edf").write_text("not EEG")
    samples = deployed.eeg_of(("calm", 6))
    samples[0, 300] = np.nan
    np.savez(clips / "c.npz", data=samples, rate=128, channels=simulated.CHANNELS)


def lines(out, *keys):
    return [tuple(map(json.loads(line).get, keys)) for line in out.splitlines()]


def test_a_folder_stands_for_its_recordings(command):
    status, out, _ = command("predict", ".", "clips", "--json")
    assert status == 0
    assert lines(out, "path", "label") == [("clips/a.edf", "calm"), ("clips/deep/z.edf", "tense")]


def test_a_folder_of_one_recording_gives_a_list():
    assert [each.label for each in soundmind.load(".").predict("clips/deep")] == ["tense"]


def test_a_table_gives_a_prediction_for_each_row(command, clips):
    rows = "a.edf;0;8;x\na.edf;8;;x\na.edf;50;60;x\na.edf;soon;;x\nz;;;y\n"
    (clips / "list.csv").write_text(f"take;start;stop;note\n{rows}")
    status, out, err = command("predict", ".", "clips/list.csv", "--json", "--column", "path=take")
    expected = [("calm", 0, 8), ("tense", 8, 12), ("tense", None, None)]
    assert lines(out, "label", "start", "stop") == expected
    assert status == 2
    assert all(words in err for words in ("2 problems", "row 4", "row 5"))


def test_a_table_picks_trials_counted_from_1(command, clips):
    np.save(clips / "t.npy", [deployed.eeg_of((label, 4)) for label in simulated.CLASSES])
    (clips / "list.csv").write_text("path,trial\nt.npy,2\nt.npy,0\nt.npy,last\n")
    reading = "--rate", 128, "--channel-names", ",".join(simulated.CHANNELS)
    _, out, err = command("predict", ".", "clips/list.csv", "--json", *reading)
    assert lines(out, "trial", "label") == [(2, "tense")]
    assert all(words in err for words in ("no trial 0", "'last'"))


def test_a_table_of_samples_is_still_a_recording(command, clips):
    header = ",".join(simulated.CHANNELS)
    np.savetxt("one.csv", deployed.eeg_of(("tense", 4)).T, "%.3f", ",", header=header, comments="")
    assert soundmind.load(".").predict("one.csv", rate=128).label == "tense"
    assert "--column" in command("predict", ".", "clips/a.edf", "--column", "path=take")[2]


def test_a_model_of_text_alone_takes_a_table_of_sentences(clips):
    write_model_file(clips / "model.smind", deployed.text_file())
    (clips / "said.csv").write_text("text\ngood morning\ngo away\n")
    predictions = soundmind.load(clips).predict(clips / "said.csv")
    assert [each.path for each in predictions] == ["good morning", "go away"]


@pytest.mark.parametrize("options", [["--json"], ["--json", "--timeline"], ["--timeline"]])
def test_bad_files_are_listed_and_the_rest_are_done(command, spoilt, options):
    status, out, err = command("predict", ".", "clips", "gone.edf", *options)
    assert status == 2
    assert all(name in out for name in ("a.edf", "z.edf"))
    assert all(words in err for words in ("3 problems", "b.edf", "c.npz", "gone.edf"))


def test_inspect_goes_on_too_and_exits_with_2(command, spoilt):
    status, out, err = command("inspect", "clips", "--json")
    assert (status, json.loads(out)["data"]["recordings"]) == (2, 2)
    assert all(name in err for name in ("b.edf", "c.npz"))
    assert command("inspect", "clips", "--skip-unreadable")[0] == 0


def test_the_events_of_the_good_files_are_written(command, spoilt, tmp_path):
    assert command("predict", ".", "clips", "--timeline", "-o", "out")[0] == 2
    written = {path.name for path in (tmp_path / "out").iterdir()}
    labels = {"a.events.txt", "z.events.txt", "events-a.selections.txt", "events-z.selections.txt"}
    assert written == {*labels, "events.csv", "unsure.csv", "timeline.html"}


def test_python_raises_unless_it_is_told_what_to_do_with_failures(spoilt):
    model, failures = soundmind.load("."), []
    with pytest.raises(soundmind.InputError, match=r"b\.edf"):
        model.predict("clips")
    assert len(model.predict("clips", on_failure=failures.append)) == len(failures) == 2


def test_a_name_that_is_not_utf8_comes_back_from_json(command, clips):
    try:
        name = os.fsdecode(b"clips/deep/caf\xe9.edf")
        (clips / "deep/z.edf").rename(name)
    except (OSError, UnicodeError):
        pytest.skip("this system has no such names")
    assert lines(command("predict", ".", "clips/deep", "--json")[1], "path") == [(name,)]
    assert "caf\\udce9.edf: tense" in command("predict", ".", name)[1]


def test_export_replaces_a_file_only_by_force(command, tmp_path):
    (file := tmp_path / "a.onnx").write_text("somebody's")
    status, _, err = command("export", ".", "-o", file)
    assert (status, file.read_text()) == (2, "somebody's")
    assert "--force" in err
    assert command("export", ".", "-o", file, "--force")[0] == 0
    assert file.stat().st_size > 100


@pytest.mark.parametrize("options", [[], ["--json"], ["--timeline"], ["--timeline", "--json"]])
def test_what_reading_put_right_is_told_once_on_standard_error(command, clips, options):
    (clips / "a.edf").write_bytes((clips / "a.edf").read_bytes()[:-3000])
    [finding] = soundmind.read(clips / "a.edf").findings
    status, output, errors = command("predict", "model.smind", "clips/a.edf", *options)
    assert (status, errors.count(finding.message), output.count(finding.message)) == (0, 1, 0)
