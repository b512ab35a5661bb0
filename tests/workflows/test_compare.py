import json

import numpy as np
import pytest
import simulated
from typer.testing import CliRunner

import soundmind
from soundmind.cli import app
from soundmind.workflows.compare import compare


def study(people=4):
    return simulated.study("eeg", people, seconds=8)


def test_a_model_that_cannot_hear_the_signal_loses(tmp_path):
    times = np.arange(512) / simulated.EEG_RATE
    data = simulated.study("eeg", 30, seconds=4, strength=0)
    for samples in data["data"][::2]:
        samples += 10 * np.sin(2 * np.pi * 40 * times) * np.hanning(512)
    found = compare(**data, output=tmp_path, models=["classic:band=1,8,window_s=4", "classic"])
    assert found.winner == "classic"
    assert found.headline.startswith("classic wins on unseen people")

    best, deaf = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))["models"]
    assert (deaf["settings"]["band_hz"], deaf["settings"]["window_s"]) == ([1, 8], 4)
    model = tmp_path / best["folder"] / "model.smind"
    assert best["model_bytes"] == model.stat().st_size
    assert f'href="{best["folder"]}/report.html"' in found.report
    reading = {"rate": simulated.EEG_RATE, "channel_names": simulated.CHANNELS}
    assert soundmind.load(model).predict(data["data"][0], **reading).label == "calm"


def test_each_model_gets_the_folds_and_predictions_that_train_gives_it():
    found = compare(
        **study(6), models={"a": "classic", "b": "auto"}, settings={"window": 2}, seed=3
    )
    alone = soundmind.train(**study(6), model="auto", settings={"window": 2}, seed=3)
    assert found.runs["b"].predictions == alone.predictions
    assert [r["fold"] for r in found.runs["a"].predictions] == [
        r["fold"] for r in alone.predictions
    ]
    assert "report.html" not in found.report


def test_the_command_says_when_there_is_no_winner_and_force_replaces_the_runs(tmp_path):
    table, output = simulated.write_study(tmp_path / "data", "eeg", people=4), tmp_path / "run"
    arguments = ["compare", str(table), "-o", str(output), "--model", "classic", "--model"]
    shown = CliRunner().invoke(app, [*arguments, "classic:window=2"], catch_exceptions=False)
    assert "no clear winner" in shown.stdout
    assert "best of 2" in shown.stdout
    with pytest.raises(soundmind.InputError, match="--force"):
        compare(table, output, models=["classic", "auto"])
    compare(table, output, models=["classic", "auto"], force=True)
    assert sorted(p.parent.name for p in output.rglob("*.smind")) == ["1-classic", "2-auto"]


def test_a_model_for_each_person(tmp_path):
    data = simulated.study("eeg", 2, seconds=30)
    compare(**data, output=tmp_path, models=["classic", "classic:window=2"], per_subject=True)
    assert len(list(tmp_path.glob("*/models/*.smind"))) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": ["auto"]}, "two or more"),
        ({"models": "auto"}, "two or more"),
        ({"models": ["auto", "auto"]}, "the same model"),
        ({"models": ["auto", "auto:overlap=0"]}, "the same model"),
        ({"models": ["auto", "auto:2"]}, "KEY=VALUE"),
        ({"models": ["auto", "auto:size=2"]}, "no setting size"),
        ({"models": ["auto", "classic:preset=paper"]}, "no preset paper"),
        ({"models": ["auto", "classic"], "preset": "paper"}, "takes the preset"),
        ({"models": ["auto", "classic:reference=Cz"]}, "no channel named"),
    ],
)
def test_bad_models_are_refused_before_any_is_trained(arguments, message, tmp_path, capsys):
    with pytest.raises(soundmind.InputError, match=message):
        compare(**study(), output=tmp_path / "run", **arguments)
    assert "Model 1" not in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
