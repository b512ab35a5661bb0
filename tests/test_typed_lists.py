"""A list of names means the same at every entrance, however it is typed."""

import json

import deployed
import numpy as np
import pytest
import simulated
import soundfile

import soundmind
from soundmind.apps.live.events import Opened
from soundmind.apps.live.session import Session
from soundmind.runtime.model import Model
from soundmind.runtime.model_file import write_model_file

SILENT = "the signal is silent or flat"


@pytest.fixture(params=[",".join, ", ".join, lambda names: f" {','.join(names)},"])
def typed(request):
    return request.param


def test_names_for_an_array(typed):
    names = typed(["O1", "O2", "Fz"])
    recording = soundmind.read(np.ones((3, 500)), rate=128, channel_names=names)
    assert recording.channels == ("O1", "O2", "Fz")


def test_a_channel_of_stereo(typed, command, tmp_path):
    stereo = np.random.default_rng(0).standard_normal((40_000, 2)) * [0.2, 0]
    soundfile.write(sound := tmp_path / "a.wav", stereo, 16_000)
    write_model_file(file := tmp_path / "a.smind", deployed.sound_file())
    model, channels = Model(deployed.sound_file()), typed(["ch2"])

    assert model.predict(sound).reason != SILENT
    assert model.predict(sound, channels=channels).reason == SILENT
    _, out, _ = command("predict", file, sound, "--channels", channels, "--json")
    assert json.loads(out)["reason"] == SILENT
    session = Session(model, channels=channels)
    session.feed(Opened("a", 16_000, ("ch1", "ch2")))
    assert {update.reason for update in session.feed(stereo.T)} == {SILENT}


def test_features_and_the_channels_of_a_data_set(typed):
    signals = [np.random.default_rng(0).standard_normal((len(simulated.CHANNELS), 1280))]

    def table(write):
        return soundmind.features_table(
            signals,
            rate=128,
            features=write(["rhythms"]),
            channel_names=write(list(simulated.CHANNELS)),
            channels=write(["C3", "O1"]),
        )

    assert table(typed).equals(table(list))
