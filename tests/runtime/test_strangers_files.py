"""A model file may come from anyone."""

import io
import json
import struct
import subprocess
import sys
import tracemalloc
import zipfile
from contextlib import suppress

import deployed
import numpy as np
import onnx
import pytest
import simulated
from onnx import helper, numpy_helper

import soundmind
from soundmind.runtime import model_file
from soundmind.runtime.safety import hazard


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.smind"
    model_file.write_model_file(path, deployed.eeg_file())
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def write(members, tmp_path):
    def write(changes=None, method=zipfile.ZIP_STORED):
        with zipfile.ZipFile(tmp_path / "model.smind", "w", method, compresslevel=1) as archive:
            for name, content in (members | (changes or {})).items():
                archive.writestr(name, content)
        return tmp_path / "model.smind"

    return write


def refusal(path):
    with pytest.raises(soundmind.ModelFileError) as caught:
        soundmind.load(path)
    return str(caught.value)


def external():
    tensor = numpy_helper.from_array(np.zeros(2, np.float32), "outside")
    onnx.external_data_helper.set_external_data(tensor, "secret.bin")
    tensor.ClearField("raw_data")
    return tensor


def node(kind="If", **attributes):
    return helper.make_node(kind, [], ["unused"], **attributes)


def graph_of(*nodes, tensors=()):
    return helper.make_graph(nodes, "inner", [], [], tensors)


def sparse():
    return helper.make_sparse_tensor(external(), external(), [10**12])


def function():
    return helper.make_function("own", "f", [], [], [node("Constant", value=external())], [])


NODES = {
    "constant": (lambda: node("Constant", value=external()), "another file"),
    "list of tensors": (lambda: node(values=[external()]), "another file"),
    "subgraph": (lambda: node(then_branch=graph_of(tensors=[external()])), "another file"),
    "nested": (
        lambda: node(bodies=[graph_of(node(body=graph_of(node(value=external()))))]),
        "another file",
    ),
    "sparse": (lambda: node("Constant", sparse_value=sparse()), "sparse"),
    "custom operator": (lambda: node("PyOp", domain="ai.onnx.contrib"), "outside the ONNX"),
    "compiled code": (lambda: node("EPContext", domain="com.microsoft"), "outside the ONNX"),
    "loop": (lambda: node(body=graph_of(node("Loop"))), "never end"),
}
HAZARDS = {
    "initializer": (lambda model: model.graph.initializer.append(external()), "another file"),
    "sparse initializer": (lambda model: model.graph.sparse_initializer.append(sparse()), "sparse"),
    "function": (lambda model: model.functions.append(function()), "functions"),
    "training": (lambda model: model.training_info.add(), "training"),
} | {
    name: (lambda model, make=make: model.graph.node.append(make()), cause)
    for name, (make, cause) in NODES.items()
}


@pytest.mark.parametrize("name", HAZARDS)
def test_a_graph_that_reaches_outside_or_may_not_end_is_refused(name, members, write):
    model, (spoil, cause) = onnx.load_from_string(members["learner.onnx"]), HAZARDS[name]
    spoil(model)
    message = refusal(write({"learner.onnx": model.SerializeToString()}))
    assert "not safe" in message
    assert cause in message


def test_every_place_for_a_tensor_in_the_onnx_schema_is_checked():
    def trails(kind, trail=()):
        for field in kind.fields:
            inner = field.message_type
            if inner and inner.name == "TensorProto":
                yield (*trail, field)
            elif inner and trail.count(field) < 1:
                yield from trails(inner, (*trail, field))

    found = list(trails(onnx.ModelProto.DESCRIPTOR))
    assert len(found) > 20
    for trail in found:
        part = model = onnx.ModelProto()
        for field in trail:
            part = getattr(part, field.name)
            part = part.add() if hasattr(part, "add") else part
        part.data_location = onnx.TensorProto.EXTERNAL
        assert hazard(model.SerializeToString()), [field.name for field in trail]


def test_encoders_are_checked_too(members, write):
    manifest = json.loads(members["manifest.json"])
    manifest["front_end"]["encoders"] = {"x": ""}
    encoder = helper.make_model(graph_of(tensors=[external()])).SerializeToString()
    path = write({"manifest.json": json.dumps(manifest), "encoders/x.onnx": encoder})
    assert "encoders/x.onnx keeps a tensor in another file" in refusal(path)


def test_unusual_encodings_hide_nothing(members, write):
    inner = graph_of(tensors=[external()]).SerializeToString()
    # A second `graph` field, which protobuf merges, under a padded tag and one that overflows.
    for tag, cause in [(b"\xba\x00", "another file"), (b"\xba\x80\x80\x80\x10", "damaged")]:
        learner = members["learner.onnx"] + tag + bytes([len(inner)]) + inner
        assert cause in refusal(write({"learner.onnx": learner}))


@pytest.mark.parametrize("name", ["../x", "/x", "encoders/../x", "a\\b", "C:x", "\x1b[2J"])
def test_paths_in_the_zip_are_refused(name, write):
    message = refusal(write({name: b""}))
    assert "holds the path" in message
    assert message.isprintable()


def test_zip_bombs_are_refused(write):
    assert soundmind.load(write(method=zipfile.ZIP_DEFLATED)).classes == simulated.CLASSES
    assert "times its size" in refusal(write({"x": bytes(2**26)}, zipfile.ZIP_DEFLATED))
    assert "16 MB" in refusal(write({"manifest.json": b" " * (2**24 + 1)}, zipfile.ZIP_DEFLATED))
    assert "deflate" in refusal(write(method=zipfile.ZIP_BZIP2))
    assert "over 2 GB" in refusal(with_stated_size(write({"x": b""}), 2**31 + 1))


def with_stated_size(path, size):
    """Change what the directory says the last member unpacks to."""
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, size)
    path.write_bytes(content)
    return path


def test_a_member_is_unpacked_no_further_than_its_stated_size(write):
    path = with_stated_size(
        write({"embedding_moments.npy": bytes(2**25)}, zipfile.ZIP_DEFLATED), 99
    )
    tracemalloc.start()
    message = refusal(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "CRC" in message
    assert peak < 2**22


def test_arrays_are_neither_unpickled_nor_believed(members, write):
    pickled, claiming = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}, {}]))
    header = {"descr": "<f4", "fortran_order": False, "shape": (2, 10**12)}
    np.lib.format.write_array_header_1_0(claiming, header)
    for content in (pickled.getvalue(), claiming.getvalue() + bytes(16), b""):
        assert "more rows" in refusal(write({"embedding_moments.npy": content}))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"channel_count": 10**12}, "channels"),
        ({"rate": 192_000}, "resamples"),
        (
            {"rate": 4096, "window_s": 600, "channels": list("abcdefghijklmnopqrstuvwxyzABCD")},
            "values",
        ),
        ({"hop_s": 1e-9}, "windows"),
        ({"sections": [[1, 0, 0, 1, 0, 0]] * 100}, "sections"),
        ({"sections": [[1, 0, 0, 0, 0, 0]]}, "unstable"),
        ({"reference": ["Cz"]}, "lacks"),
        ({"channels": []}, "modality"),
        ({"baseline_s": [1e308, 1e308]}, "baseline"),
        ({"steps": {"os\x1b": 1}}, "step os"),
        ({"side_steps": {"rhythms": 1}}, "step rhythms"),
        ({"side_steps": {"face": 1}, "step_settings": {"find_faces": True}}, "their encoder"),
        ({"side_steps": {"face": 1}, "encoders": {"mobilenet": ""}}, "find_faces"),
        ({"encoders": {"../learner": ""}}, "no item"),
    ],
)
def test_a_front_end_that_would_exhaust_or_fail_is_refused(changes, cause, members, write):
    manifest = json.loads(members["manifest.json"])
    manifest["front_end"] |= changes
    message = refusal(write({"manifest.json": json.dumps(manifest)}))
    assert cause in message
    assert message.isprintable()


@pytest.mark.parametrize("text", ["[" * 10**5, "9" * 10**5, "null", "[]"], ids=lambda t: t[:4])
def test_a_manifest_that_is_no_manifest_is_refused(text, write):
    assert "damaged" in refusal(write({"manifest.json": text}))


def test_parts_that_do_not_fit_together_are_named(members, write):
    manifest, samples = json.loads(members["manifest.json"]), deployed.eeg_of(("calm", 2))
    stepless = manifest["front_end"] | {"steps": {"samples": 1}}
    for changes in ({"classes": ["a", "b", "c"]}, {"front_end": stepless}):
        path = write({"manifest.json": json.dumps(manifest | changes)})
        with pytest.raises(soundmind.ModelFileError):
            soundmind.load(path).predict(samples, rate=128, channel_names=simulated.CHANNELS)


def test_any_damage_gives_a_model_or_our_error(members, write):
    rng, path = np.random.default_rng(0), write()

    def spoiled(content):
        values = np.frombuffer(content, np.uint8).copy()
        values[rng.integers(len(values), size=3)] = rng.integers(256, size=3)
        return values.tobytes()

    whole, opened = path.read_bytes(), 0
    for name in [None, *members] * 60:
        write({name: spoiled(members[name])}) if name else path.write_bytes(spoiled(whole))
        with suppress(soundmind.ModelFileError):
            opened += bool(soundmind.load(path))
    assert 0 < opened < 200


WATCHED = """
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(event))
import soundmind
print(soundmind.load(sys.argv[1]).predict(sys.argv[2]).label)
print(*{"torch", "sklearn", "onnx"} & set(sys.modules))
"""


def test_predicting_imports_no_trainer_and_opens_no_socket(write, tmp_path):
    file = simulated.write_edf(tmp_path / "a.edf", deployed.eeg_of(("tense", 4)))
    command = [sys.executable, "-c", WATCHED, write(), file]
    assert subprocess.run(command, capture_output=True, check=True).stdout.split() == [b"tense"]
