"""The exported file, the service and the stream all give what `predict --timeline` gives.

test_recipe_contract.py calls `check_promise` with the model that it trains for each recipe.
"""

import json

import numpy as np
import onnx
import pytest
import simulated
import soundfile
from fastapi.testclient import TestClient
from scipy.signal import sosfilt

import soundmind
from soundmind.apps.live.events import Opened
from soundmind.apps.live.session import Session
from soundmind.apps.server.app import create_app
from soundmind.graphs import Graph
from soundmind.runtime.export import export
from soundmind.signal.resampling import RunningResampler

TOLERANCE = 1e-4
# Neither is a model's own, so both are resampled.
RATES = {"eeg": 250, "sound": 22_050}
SENTENCE = "a calm sentence"


def check_promise(path, folder):
    model = soundmind.load(path)
    front_end = model.manifest.front_end
    file = _write_recording(front_end, folder)
    text = SENTENCE if front_end.side_steps else None
    expected = [window.as_json() for window in model.timeline(file, text=text)]
    assert len(expected) >= 3 or not (front_end.steps or front_end.encoders)

    exported = _from_export(model, export(path, folder / "promise.onnx").path, file, text)
    np.testing.assert_allclose(exported, _table(expected)[: len(exported), 2:], atol=TOLERANCE)

    client = TestClient(create_app(model), base_url="http://localhost")
    upload = {"files": {"file": (file.name, file.read_bytes())}, "data": {"text": text or ""}}
    assert_same(client.post("/predict?timeline=true", **upload).json()["timeline"], expected)

    if front_end.side_steps:
        with pytest.raises(soundmind.InputError, match="cannot stream"):
            Session(model)
        return
    recording = soundmind.read(file)
    opened = Opened("live", recording.rate, recording.channels)
    for chunks in ([recording.data], cut(recording.data, seed=0)):
        assert_same(predictions(Session(model).follow([opened, *chunks])), expected)
    assert_same(over_the_socket(client, recording, cut(recording.data, seed=1)), expected)


def cut(samples, seed):
    """Chunks of chance lengths, among them empty ones and single samples."""
    edges = np.random.default_rng(seed).integers(0, samples.shape[1], 20)
    return np.split(samples, np.sort([1, *edges, edges[0], edges[1] + 1]), axis=1)


def predictions(updates):
    return [update.as_json() for update in updates if isinstance(update, soundmind.Prediction)]


def assert_same(windows, expected):
    np.testing.assert_allclose(_table(windows), _table(expected), atol=TOLERANCE, rtol=0)
    assert [window["reason"] for window in windows] == [window["reason"] for window in expected]


def over_the_socket(client, recording, chunks):
    with client.websocket_connect("ws://localhost/stream") as socket:
        dtype = recording.data.dtype.name
        socket.send_json({"rate": recording.rate, "channels": recording.channels, "dtype": dtype})
        for chunk in chunks:
            socket.send_bytes(chunk.T.tobytes())
        socket.send_json({"event": "end"})
        replies = [json.loads(text) for text in iter(lambda: socket.receive().get("text"), None)]
    return [reply for reply in replies if "event" not in reply]


def metadata(path):
    return {entry.key: json.loads(entry.value) for entry in onnx.load(path).metadata_props}


def _table(windows):
    return np.array([[w["start"], w["stop"], *w["probabilities"].values()] for w in windows])


def _write_recording(front_end, folder):
    """One class fades into the other, since near-certain probabilities would agree anyway."""
    rng, rate = np.random.default_rng(0), RATES[front_end.modality]
    seconds = 2.5 * front_end.window_s + (front_end.cleaning_opening_s or 0)
    if front_end.modality == "sound":
        calm, tense = (simulated.sound(rng, label, seconds, rate) for label in simulated.CLASSES)
        fade = np.linspace(0.2, 0.8, len(calm))
        stereo = np.column_stack([calm * (1 - fade), tense * fade])
        soundfile.write(folder / "promise.wav", stereo, rate)
        return folder / "promise.wav"
    calm, tense = (simulated.eeg(rng, label, np.ceil(seconds), rate) for label in simulated.CLASSES)
    fade = np.linspace(0.2, 0.8, calm.shape[1])
    rows = np.resize(calm * (1 - fade) + tense * fade, (front_end.width, len(fade)))
    # In another order than the model's, and off zero as a headset is.
    rows = rows[::-1] + rng.standard_normal(rows.shape) + 4000
    return simulated.write_edf(folder / "promise.edf", rows, rate, front_end.channels[::-1])


def _from_export(model, path, file, text):
    """Samples are prepared from the metadata alone. Features have to come from soundmind."""
    onnx.checker.check_model(path)
    graph, stated = Graph(path.read_bytes()), metadata(path)
    assert stated["classes"] == list(model.classes)
    (part,) = model.open([file], text=text)
    batches = list(model.extractor.extract(part))
    arrays = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    if {"samples", "clip"} & set(graph.inputs) and not stated["front_end"]["cleaning_opening_s"]:
        arrays["samples"] = arrays["clip"] = _windows_as_stated(part.recording, stated)
    count = min(len(arrays[name]) for name in graph.inputs)
    feeds = ({name: arrays[name][row : row + 1] for name in graph.inputs} for row in range(count))
    return np.concatenate([graph(feed)["probabilities"] for feed in feeds])


def _windows_as_stated(recording, stated):
    if stated["modality"] == "sound":
        samples = recording.data.mean(axis=0, keepdims=True)
    else:
        samples = recording.data[[recording.channels.index(name) for name in stated["channels"]]]
        samples = samples - samples[:, :1]
    resampler = RunningResampler(recording.rate, stated["rate"], len(samples), samples.dtype.type)
    samples = resampler.push(samples, last=True)
    if reference := [stated["channels"].index(name) for name in stated["reference"]]:
        samples = samples - samples[reference].mean(axis=0)
    if stated["filter_sections"]:
        samples = sosfilt(stated["filter_sections"], samples)
    length = stated["window_samples"]
    starts = range(0, samples.shape[1] - length + 1, stated["hop_samples"])
    return np.stack([samples[:, start : start + length] for start in starts]).astype(np.float32)
