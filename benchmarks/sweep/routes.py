"""Every route of the service, from the request to the last byte of the answer, on loopback."""

import json
import sys
from functools import cache, partial

import numpy as np
from websockets.sync.client import connect

import soundmind
from soundmind.apps.live.events import Opened
from soundmind.apps.live.session import Session

from . import by_hand
from .causes import timed
from .commands import BY_HAND, eeg_models
from .inputs import CHANNELS
from .processes import OURS, THEIRS, answer, serving
from .race import Race, row
from .workflows import as_many_windows

PEER = f"FastAPI, {BY_HAND}"


@cache
def addresses(inputs):
    ours, theirs = eeg_models(inputs)
    commands = (*OURS, "serve", ours, "--port=0"), (*THEIRS, "serve", theirs)
    return [inputs.stack.enter_context(serving(*words))[0] for words in commands]


@row("serve", "Python", sized=False)
def serve(inputs, large):
    script = "import sys, soundmind; soundmind.serve(sys.argv[1], port=0)"

    def first_answer():
        with serving(sys.executable, "-c", script, eeg_models(inputs)[0]) as (address, _, _):
            return answer(address, "/health")

    return Race("a new process, until it answers", first_answer)


@row("/health", "HTTP", "FastAPI", sized=False)
def health(inputs, large):
    ours, theirs = (partial(answer, address, "/health") for address in addresses(inputs))
    return Race(
        "", ours, theirs, agree=bytes.__eq__, cause=timed({"FastAPI and the client": theirs})
    )


def add_plain_row(path):
    @row(path, "HTTP", sized=False)
    def get(inputs, large):
        return Race("", partial(answer, addresses(inputs)[0], path))


for path in "/", "/model", "/openapi.json":
    add_plain_row(path)


@row("/predict", "HTTP", PEER)
def predict(inputs, large):
    file, label = inputs.recording("eeg", large)
    upload = file.name, file.read_bytes()
    return Race(
        label,
        *(partial(answer, address, "/predict", upload) for address in addresses(inputs)),
        agree=lambda ours, theirs: json.loads(ours)["label"] == json.loads(theirs)["label"],
        cause=timed(
            {"`Model.predict`": partial(soundmind.load(eeg_models(inputs)[0]).predict, file)}
        ),
    )


@row("/stream", "HTTP", PEER)
def stream(inputs, large):
    file, label = inputs.recording("eeg", large, seconds=600 if large else None)
    samples, rate = by_hand.read(file)
    chunks = np.array_split(samples.T.astype("<f4"), round(10 * samples.shape[1] / rate))
    start = json.dumps({"rate": rate, "channels": CHANNELS})

    def windows(address):
        with connect(
            f"ws://{address}/stream", proxy=None, compression=None, max_queue=None
        ) as line:
            for message in start, *(chunk.tobytes() for chunk in chunks), '{"event": "end"}':
                line.send(message)
            return [reply for reply in line if '"event"' not in reply]

    sides = (partial(windows, address) for address in addresses(inputs))
    model = soundmind.load(eeg_models(inputs)[0])
    events = Opened("", rate, tuple(CHANNELS)), *(chunk.T for chunk in chunks)
    cause = timed({"`stream`": lambda: list(Session(model).follow(events))})
    return Race(f"{label}, 0.1 s at a time", *sides, agree=as_many_windows, cause=cause)
