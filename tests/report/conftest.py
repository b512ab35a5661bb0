from pathlib import Path

import numpy as np
import pytest
from simulated import CHANNELS, EEG_RATE, eeg, write_edf, write_rows

import soundmind
from soundmind.workflows.compare import compare

AWKWARD = ("<script>alert(1)</script>", "=1+1", "困倦", 'a "long" & ' + "unbroken" * 12)


@pytest.fixture(scope="session")
def awkward_labels():
    return AWKWARD


@pytest.fixture(scope="session")
def awkward_runs(tmp_path_factory) -> Path:
    """A folder with `train/` and `compare/`, on noise under names that invite trouble."""
    folder, rng = tmp_path_factory.mktemp("awkward"), np.random.default_rng(0)
    rows = []
    for number in range(16):
        path = write_edf(folder / f"@{number}&amp;.edf", eeg(rng, "calm", 4), EEG_RATE, CHANNELS)
        subject = f"=2+{number // 4}<img src=x>"
        rows.append({"path": path.name, "label": AWKWARD[number % 4], "subject": subject})
    table = write_rows(folder / "study.csv", rows)
    command = "soundmind train '<script>'"
    soundmind.train(table, folder / "train", model="classic", full_report=True, command=command)
    models = {AWKWARD[0]: "classic", AWKWARD[3]: "classic:window_s=2"}
    compare(table, folder / "compare", models=models)
    return folder
