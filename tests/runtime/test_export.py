import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import deployed
import numpy as np
import onnx
import pytest
import simulated
import soundfile
from promise import check_promise, metadata
from typer.testing import CliRunner

import soundmind
from soundmind.cli import app
from soundmind.runtime.export import export
from soundmind.runtime.model_file import Trials, write_model_file

MANUAL = Path(__file__).parents[2] / "docs" / "how-to" / "deployment.md"


def saved(file, folder):
    write_model_file(folder / "model.smind", file)
    return folder / "model.smind"


@pytest.mark.parametrize("make", [deployed.eeg_file, deployed.sound_file, deployed.text_file])
def test_export_service_and_stream_agree_with_the_timeline(make, tmp_path):
    check_promise(saved(make(), tmp_path), tmp_path)


def test_the_manuals_example_needs_only_onnxruntime(tmp_path):
    example = re.search(r"```python\n(import .*?onnxruntime.*?)```", MANUAL.read_text(), re.S)[1]
    assert len(example.splitlines()) <= 10
    path = saved(deployed.sound_file(), tmp_path)
    export(path, tmp_path / "model.onnx")
    rng = np.random.default_rng(0)
    samples = np.hstack([simulated.sound(rng, label, 0.5) for label in simulated.CLASSES])
    soundfile.write(tmp_path / "clip.wav", samples, 16_000)
    printed = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules['soundmind'] = None\n{example}"],
        cwd=tmp_path,
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    expected = list(soundmind.load(path).timeline(tmp_path / "clip.wav"))
    assert [window.label for window in expected] == list(simulated.CLASSES)
    shares = [share for window in expected for share in window.probabilities.values()]
    assert list(map(float, re.findall(r"': ([\d.e-]+)", printed))) == pytest.approx(
        shares, abs=1e-4
    )


def test_the_command_and_the_metadata_state_what_comes_before_the_graph(tmp_path):
    file = deployed.eeg_file(trials=Trials(epoch=(-0.5, 1.5)))
    saved(file, tmp_path)
    result = CliRunner().invoke(app, ["export", str(tmp_path), "-o", str(tmp_path / "a.onnx")])
    stated, front_end = metadata(tmp_path / "a.onnx"), file.manifest.front_end
    assert (stated["rate"], stated["window_samples"]) == (128, 256)
    assert stated["channels"] == list(simulated.CHANNELS)
    np.testing.assert_array_equal(stated["filter_sections"], front_end.sections)
    assert f"rhythms: (windows, {len(stated['features']['rhythms'])})" in result.output
    printed = " ".join(result.output.split())
    assert all(stage in printed for stage in stated["preparation"])
    assert all(words in printed for words in ("-0.5 to 1.5 s", "128 Hz", "Filter", "`rhythms`"))


@pytest.mark.parametrize("learner", [b"", b"\x3a\x02\x5a\x00", b"\x3a\x04\x5a\x02\xff\xff"])
def test_a_graph_that_does_not_load_is_not_exported(learner, tmp_path):
    path = saved(replace(deployed.eeg_file(), learner=learner), tmp_path)
    with pytest.raises(soundmind.ModelFileError, match="damaged"):
        export(path, tmp_path / "a.onnx")
    assert not (tmp_path / "a.onnx").exists()


def test_an_input_of_no_stated_shape_is_exported(tmp_path):
    file = deployed.eeg_file()
    learner = onnx.load_from_string(file.learner)
    learner.graph.input[0].type.tensor_type.ClearField("shape")
    path = saved(replace(file, learner=learner.SerializeToString()), tmp_path)
    assert list(export(path, tmp_path / "a.onnx").inputs) == ["rhythms"]


def test_the_encoders_share_no_name_for_a_size(tmp_path):
    file = deployed.sound_file()
    learner = onnx.load_from_string(file.learner)
    learner.graph.input.add().CopyFrom(learner.graph.input[0])
    learner.graph.input[-1].name = "other"
    # Encoders that torch exported, as in older model files, state the shape of every value.
    second = onnx.shape_inference.infer_shapes(file.encoders["bands"])
    first = second.SerializeToString()
    second.graph.node[-1].output[0] = second.graph.output[0].name = "other"
    encoders = {"bands": first, "other": second.SerializeToString()}
    front_end = file.manifest.front_end.model_copy(update={"encoders": dict.fromkeys(encoders, "")})
    manifest = file.manifest.model_copy(update={"front_end": front_end})
    file = replace(file, manifest=manifest, learner=learner.SerializeToString(), encoders=encoders)
    names = {name: set() for name in encoders}
    for value in onnx.load(
        export(saved(file, tmp_path), tmp_path / "a.onnx").path
    ).graph.value_info:
        if own := [size.dim_param for size in value.type.tensor_type.shape.dim if size.dim_param]:
            names[value.name.partition("/")[0]].update(own)
    assert names["bands"]
    assert names["bands"].isdisjoint(names["other"])


def test_it_never_overwrites_the_model(tmp_path):
    path = saved(deployed.eeg_file(), tmp_path)
    with pytest.raises(soundmind.InputError, match=r"model\.onnx"):
        export(path, path)
