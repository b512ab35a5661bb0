import json
import os
import subprocess
import sys

import deployed
import pytest
import simulated

from soundmind.cli import display
from soundmind.runtime.model_file import write_model_file


def test_the_demo_says_that_it_is_simulated(command, tmp_path):
    status, out, _ = command("demo")
    assert status == 0
    assert "simulated" in out
    assert "simulated" in (tmp_path / "soundmind-demo" / "report.html").read_text(encoding="utf-8")


def test_inspect_train_score_and_predict(command, tmp_path):
    table = simulated.write_study(tmp_path / "study", "eeg")
    inspected = json.loads(command("inspect", table, "--json")[1])
    options = ("--band", "2,30", "--reference", "average", "--set", "window_s=2", "--notch", "none")
    assert command("train", table, "-o", "run", *options)[0] == 0
    results = json.loads((tmp_path / "run" / "results.json").read_text())
    assert results["split"] == inspected["split"]
    assert (
        results["settings"].items() >= {"band_hz": [2, 30], "window_s": 2, "notch_hz": []}.items()
    )

    new = simulated.write_study(tmp_path / "new", "eeg", seed=1)
    scored = json.loads(command("score", "run/model.smind", new, "--json", "--new-people")[1])
    assert scored["balanced_accuracy"]["value"] == 1

    _, out, _ = command("predict", "run/model.smind", "new/take0.edf", "new/take1.edf", "--json")
    lines = [json.loads(line) for line in out.splitlines()]
    assert [list(line) for line in lines] == [
        ["path", "label", "probabilities", "sure", "reason"]
    ] * 2
    assert [(line["path"], line["label"]) for line in lines] == [
        ("new/take0.edf", "calm"),
        ("new/take1.edf", "tense"),
    ]


def test_predicting_loads_no_training_library(command, tmp_path):
    command("train", simulated.write_study(tmp_path / "study", "eeg", 4), "-o", "run")
    arguments = ["-X", "importtime", "-m", "soundmind", "predict", "run", "study/take0.edf"]
    ended = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rsplit("|")[-1].strip() for line in ended.stderr.splitlines()}
    assert "take0.edf: calm" in ended.stdout
    assert "onnxruntime" in loaded
    assert not loaded & {"torch", "sklearn", "scipy", "numba", "mne", "huggingface_hub", "onnx"}


def test_inspect_describes_data_that_train_would_refuse(command, tmp_path):
    status, out, _ = command("inspect", simulated.write_study(tmp_path / "study", "sound", 2))
    assert status == 0
    assert "calm (2), tense (2)" in out
    assert "too few groups" in out


def test_models_lists_settings_with_their_defaults(command):
    status, out, _ = command("models")
    assert status == 0
    assert all(text in out for text in ("auto (eeg)", "classic (sound)", "notch_hz=50,60"))


def test_a_name_reaches_the_terminal_as_text(capsys):
    display.say("a\x1b[2Jb\u202ec\udcffd 猫 👩\u200d🔧")
    assert capsys.readouterr().out == "a [2Jb c\\udcffd 猫 👩\u200d🔧\n"


def test_all_bad_files_are_listed_at_once(command, tmp_path):
    table = simulated.write_study(tmp_path / "study", "sound")
    (table.parent / "take1.wav").unlink()
    (table.parent / "take5.wav").write_text("not sound")
    status, out, err = command("train", table, "-o", "run")
    assert (status, out) == (2, "")
    assert "take1.wav" in err
    assert "take5.wav" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "nowhere", "-o", "run"], "nowhere does not exist"),
        (["train", ".", "-o", "run", "--set", "window"], "--set takes NAME=VALUE"),
        (["inspect", ".", "--epoch", "1"], "--epoch takes two times"),
        (["predict", "none.smind", "a.wav"], "no model file at none.smind"),
        (["models", "magic"], "no model magic"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(command, arguments, message):
    status, out, err = command(*arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    write_model_file(tmp_path / "model.smind", deployed.eeg_file(classes=("平静", "紧张")))
    simulated.write_edf(tmp_path / "a.edf", deployed.eeg_of(("calm", 4)))
    ended = subprocess.run(
        [sys.executable, "-m", "soundmind", "predict", ".", "a.edf", "--json"],
        capture_output=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        check=True,
    )
    assert '"label": "平静"' in ended.stdout.decode()
