"""Small models that are written by hand, so that nothing is trained, and a real server."""

import socket
import threading
from contextlib import contextmanager

import numpy as np
import simulated

from soundmind.apps.server.access import Access
from soundmind.apps.server.limits import Limits
from soundmind.apps.server.serving import create_server
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import rhythms, versions
from soundmind.graph_builder import GraphBuilder
from soundmind.graph_layers import Value, finish
from soundmind.runtime import decisions
from soundmind.runtime.model import Model
from soundmind.runtime.model_file import Manifest, ModelFile
from soundmind.runtime.novelty import Novelty
from soundmind.signal.filters import design_filter
from soundmind.tasks.classes.decider import ClassDecider, Thresholds
from soundmind.tasks.classes.target import Classes

TOKEN = "a-token-for-the-tests"


def eeg_file(**manifest):
    """Windows of 2 s. It weighs O1's power at 10 Hz against that at 20 Hz."""
    front_end = FrontEnd(
        modality="eeg",
        channels=simulated.CHANNELS,
        rate=128,
        sections=design_filter(128, (1, 45), [50]),
        band_hz=(1, 45),
        window_s=2,
        hop_s=2,
        steps=versions("rhythms"),
    )
    names = rhythms.column_names(front_end)
    weights = np.zeros((len(names), 2))
    weights[names.index("O1_10-13Hz_log_share"), 0] = 1
    weights[names.index("O1_20-30Hz_log_share"), 1] = 1
    return _file(front_end, "rhythms", weights, {}, manifest)


def sound_file(**manifest):
    """Windows of 0.5 s. An 8-bit encoder measures 16 bands, of which the low ones mean calm."""
    front_end = FrontEnd(
        modality="sound", rate=16_000, window_s=0.5, hop_s=0.5, encoders={"bands": ""}
    )
    graph = GraphBuilder()
    samples = Value(graph, graph.input("samples", "samples", rows=1))
    phases = 2 * np.pi * np.outer(np.arange(1, 17) * 100, np.arange(80)) / 16_000
    bands = samples.slice(1, 0, 6400).reshape(-1, 80).product(np.sin(phases)).op("Abs")
    weights = np.repeat(np.eye(2), 8, axis=0) / 6
    encoders = {"bands": finish({"bands": bands.reduce("Mean", 0)})}
    return _file(front_end, "bands", weights, encoders, manifest)


def text_file():
    front_end = FrontEnd(modality="sound", rate=16_000, window_s=1, hop_s=1, side_steps={"text": 1})
    return _file(front_end, "ngrams", np.eye(256, 2) / 1e4, {}, {})


def _file(front_end, array, weights, encoders, changes):
    graph = GraphBuilder()
    logits = graph.op("MatMul", graph.input(array, len(weights)), weights)
    learner = graph.finish({"probabilities": graph.op("Softmax", logits), "embedding": logits})
    limits = Thresholds(probability=0.7)
    decider = ClassDecider(correlation=0.5, item=limits, window=limits)
    manifest = Manifest(
        soundmind_version="0",
        model="handmade",
        settings={},
        target=Classes(classes=changes.pop("classes", simulated.CLASSES)),
        front_end=front_end,
        calibration=decisions.Calibration(decider=decider, item_novelty=50, window_novelty=50),
        scores={},
    )
    moments = np.array([[0, 0], [10, 10]], np.float32)
    return ModelFile(manifest.model_copy(update=changes), learner, encoders, Novelty(moments))


def eeg_of(*states, rate=simulated.EEG_RATE):
    """Each state is a label and its seconds."""
    rng = np.random.default_rng(0)
    return np.hstack([simulated.eeg(rng, label, s, rate, strength=2) for label, s in states])


@contextmanager
def serving(file, *, token=None, limits=None, like=None):
    """Yield the address of a real server on loopback, `like` that of an earlier one if given."""
    server = create_server(Model(file, threads=1), Access(token=token), limits or Limits())
    port = int(like.rpartition(":")[2]) if like else 0
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
