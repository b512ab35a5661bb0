import json
import os

import numpy as np
import pytest
import simulated

import soundmind


def spoilt_study(folder, people):
    """take1 does not open, and take2 fails only once its samples are read."""
    table = simulated.write_study(folder, "eeg", people)
    (folder / "take1.edf").write_text("not EEG")
    samples = simulated.eeg(np.random.default_rng(0), "calm")
    samples[0, 300] = np.nan
    np.savez(folder / "take2.npz", data=samples, rate=128, channels=simulated.CHANNELS)
    table.write_text(table.read_text().replace("take2.edf", "take2.npz"))
    return table


@pytest.mark.parametrize("people", [2, 7], ids=["too small to split", "split"])
def test_inspect_describes_the_rest(tmp_path, people):
    found = soundmind.inspect(spoilt_study(tmp_path, people))
    lost = [finding["files"] for finding in found["findings"] if finding["kind"] == "unreadable"]
    assert sorted(lost) == [("take1.edf",), ("take2.npz",)]
    assert found["data"]["items"] == 2 * people - 2


def test_features_name_the_files_that_they_skip(tmp_path, capsys):
    options = {"features": "rhythms", "per": "item", "skip_unreadable": True}
    assert len(soundmind.features_table(spoilt_study(tmp_path, 2), **options)) == 2
    said = capsys.readouterr().err
    assert all(name in said for name in ("take1.edf", "take2.npz"))


def test_names_that_are_not_utf8_are_escaped_in_all_that_a_run_writes(tmp_path):
    rng = np.random.default_rng(0)
    try:
        study = tmp_path / os.fsdecode(b"\xe9tude")
        for number, label in enumerate(simulated.CLASSES * 6):
            (folder := study / f"{label}\udce9").mkdir(parents=True, exist_ok=True)
            simulated.write_edf(folder / f"sub-{number}_\udcff.edf", simulated.eeg(rng, label, 4))
    except (OSError, UnicodeError):
        pytest.skip("this system has no such names")
    soundmind.train(study, run := tmp_path / "run", model="classic")
    assert soundmind.load(run).classes == ("calm\\udce9", "tense\\udce9")
    assert json.loads((run / "results.json").read_bytes())["data"]["name"] == study.name
    assert "\\udce9tude" in (run / "report.html").read_text(encoding="utf-8")
    assert "sub-0_\\udcff.edf" in (run / "predictions.csv").read_text(encoding="utf-8")
