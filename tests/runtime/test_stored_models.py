"""Model files of every released format must keep giving the same predictions.

They were trained on the studies of tests/simulated.py. Never make them anew: add a folder for each
new format.
"""

import json
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import soundmind
from soundmind import ModelFileError
from soundmind.runtime.model_file import FORMAT_VERSION, read_model_file

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_every_format_has_stored_models():
    for version in range(1, FORMAT_VERSION + 1):
        assert list((FIXTURES / f"models-format-{version}").glob("*.smind"))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("models-*/*.smind")), ids=lambda p: p.stem)
def test_a_stored_model_predicts_as_it_did(path):
    model = soundmind.load(path)
    with np.load(path.with_name("inputs.npz")) as inputs:
        if model.manifest.front_end.modality == "sound":
            prediction = model.predict(inputs["sound"], rate=22_050)
        else:
            prediction = model.predict(inputs["eeg"], rate=250, channel_names=["C3", "O1"])
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    found = prediction.probabilities or {"value": prediction.value, "high": prediction.high}
    assert found == pytest.approx(expected, abs=1e-4)


STORED = FIXTURES / "models-format-1" / "auto-eeg.smind"


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"format_version": 1', b'"format_version": 99'), (b'"rhythms": 1', b'"rhythms": 99')],
)
def test_a_model_from_a_later_release_asks_for_an_upgrade(tmp_path, old, new):
    with ZipFile(STORED) as stored, ZipFile(tmp_path / "later.smind", "w") as later:
        for name in stored.namelist():
            later.writestr(name, stored.read(name).replace(old, new))
    with pytest.raises(
        ModelFileError, match=r"later\.smind was made by a newer soundmind.*Upgrade"
    ):
        soundmind.load(tmp_path / "later.smind")


@given(st.floats(0, 0.99), st.booleans())
def test_a_cut_or_corrupted_model_is_refused_or_is_the_same_model(tmp_path_factory, place, cut):
    content = bytearray(STORED.read_bytes())
    at = int(place * len(content))
    content[at:] = b"" if cut else bytes([content[at] ^ 0xFF]) + content[at + 1 :]
    path = tmp_path_factory.mktemp("damaged") / "model.smind"
    path.write_bytes(content)
    # A zip has bytes that nothing reads, such as its dates.
    with suppress(ModelFileError):
        loaded = read_model_file(path)
        assert not cut
        assert loaded.learner == read_model_file(STORED).learner
        assert loaded.manifest == read_model_file(STORED).manifest
