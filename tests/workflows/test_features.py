import numpy as np
import pandas as pd
import pytest
import simulated
from typer.testing import CliRunner

from soundmind import InputError
from soundmind.cli import app
from soundmind.workflows.features import FEATURE_SETS, features_table

SINE = 20 * np.sin(2 * np.pi * 10 * np.arange(12 * 128) / 128)
BARE = {"rate": 128, "channel_names": ["O1"]}


def test_eeg_features_are_in_microvolts_and_need_no_labels():
    table = features_table([SINE[None]], **BARE)
    assert table[["start", "stop"]].to_numpy().tolist() == [[0, 4], [4, 8], [8, 12]]
    assert table["label"].isna().all()
    assert len(table.filter(like="O1_").columns) == 13
    for name in ("O1_hjorth_activity", "O1_welch_power"):
        np.testing.assert_allclose(table[name], 20**2 / 2, rtol=0.03)


def test_an_item_is_the_mean_of_its_windows_that_are_not_rejected():
    spoilt = SINE.copy()
    spoilt[700] = 5000
    arguments = {"data": [spoilt[None]], "settings": {"reject": 500}, **BARE}
    windows, items = (features_table(per=per, **arguments) for per in ("window", "item"))
    assert windows["fault"].fillna("").tolist() == ["", "rejected", ""]
    assert items.loc[0, ["start", "stop", "windows"]].tolist() == [0, 12, 2]
    np.testing.assert_allclose(
        items.filter(like="O1_").loc[0], windows.filter(like="O1_").loc[[0, 2]].mean(), rtol=1e-5
    )


def test_rows_keep_the_order_of_the_table_and_the_times_of_the_file(tmp_path):
    for name in "ab":
        simulated.write_edf(tmp_path / f"{name}.edf", SINE[None], channels=["O1"])
    spans = [("a", "=1+1", 8), ("b", "x", 0), ("a", "y", 2)]
    rows = [{"path": f"{n}.edf", "label": x, "start": at, "stop": at + 4} for n, x, at in spans]
    source = simulated.write_rows(tmp_path / "spans.csv", rows)
    table = features_table(source, tmp_path / "out" / "features.csv")
    assert table[list(rows[0])].to_dict("records") == rows
    assert pd.read_csv(tmp_path / "out" / "features.csv")["label"][0] == "'=1+1"


@pytest.mark.parametrize("modality", ["eeg", "sound"])
def test_the_command_writes_every_set_and_replaces_nothing_unasked(modality, tmp_path):
    source, output = simulated.write_study(tmp_path, modality, people=1), tmp_path / "out.csv"
    sets = ",".join(FEATURE_SETS[modality])
    command = ["features", str(source), "-o", str(output), "--features", sets, "--per", "item"]
    assert CliRunner().invoke(app, command).exit_code == 0
    written = pd.read_csv(output)
    assert written["label"].tolist() == list(simulated.CLASSES)
    assert written["subject"].tolist() == ["p0", "p0"]
    expected = features_table(source, features=sets, per="item").iloc[:, 6:]
    pd.testing.assert_frame_equal(written.iloc[:, 6:], expected, check_dtype=False)

    output.write_text("mine")
    assert "--force" in str(CliRunner().invoke(app, command).exception)
    assert output.read_text() == "mine"
    assert CliRunner().invoke(app, [*command, "--force"]).exit_code == 0
    assert output.read_text("utf-8") != "mine"


def test_cleaning_takes_out_a_blink():
    eeg = simulated.eeg(np.random.default_rng(0), "calm", seconds=40)
    eeg[0, 4400:4450] += 300 * np.hanning(50)
    raw, cleaned = (
        features_table([eeg], clean=clean, rate=128, channel_names=simulated.CHANNELS)
        for clean in (False, True)
    )
    assert cleaned["Fp1_delta_energy"].max() < raw["Fp1_delta_energy"].max() / 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": "timbre"}, "Choose from measures"),
        ({"per": "person"}, "per window or per item"),
        ({"output": "features.xlsx"}, "written as CSV"),
    ],
)
def test_bad_requests_say_what_to_do(arguments, message):
    with pytest.raises(InputError, match=message):
        features_table([SINE[None]], **arguments, **BARE)
