"""What the service adds to a prediction, how it bears load, and how quick a stream's updates are.

    python benchmarks/deployment.py EEG_MODEL SOUND_MODEL [--only overhead|load|stream]

The signals are simulated noise, since times do not depend on content. The hour of each stream is
replayed as fast as it can be taken. It reads /proc, so it needs Linux, and lasts under 3 minutes.
"""

import argparse
import io
import json
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from http.client import HTTPConnection
from pathlib import Path

import edfio
import numpy as np
import soundfile
from sweep.processes import OURS, ask, serving
from websockets.sync.client import connect

import soundmind
from soundmind.apps.live.events import Opened
from soundmind.apps.live.session import Session

RATES = {"eeg": 256, "sound": 44_100}
FILE_S = {"eeg": 60, "sound": 5}
CHUNK_S = 0.05
UPLOADERS, STREAMERS = 40, 10
rng = np.random.default_rng(0)


def noise(model: soundmind.Model, seconds: float) -> np.ndarray:
    front_end = model.manifest.front_end
    samples = rng.standard_normal((front_end.width, round(seconds * RATES[front_end.modality])))
    return (samples * (20 if front_end.channels else 0.1)).astype(np.float32)


def recording_file(model: soundmind.Model) -> tuple[str, bytes]:
    front_end, content = model.manifest.front_end, io.BytesIO()
    samples, rate = noise(model, FILE_S[front_end.modality]), RATES[front_end.modality]
    if front_end.modality == "sound":
        soundfile.write(content, samples.T, rate, format="WAV")
        return "a.wav", content.getvalue()
    named = zip(samples.astype(float), front_end.channels, strict=True)
    edfio.Edf([edfio.EdfSignal(row, rate, label=name) for row, name in named]).write(content)
    return "a.edf", content.getvalue()


def service(path: Path) -> AbstractContextManager[tuple[str, str, int]]:
    return serving(*OURS, "serve", path, "--port", 0)


def status(connection: HTTPConnection, upload: tuple[str, bytes] | None = None) -> int:
    return ask(connection, "/predict" if upload else "/health", upload)[0]


def timed_ms(work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """Wall time, and this process's CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments)
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


def cpu_ms(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return 1000 * (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int) -> int:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1000


def overhead(path: Path) -> None:
    """Requests alternate with `Model.predict` on the same file, so both meet the same machine."""
    model = soundmind.load(path)
    upload = name, content = recording_file(model)
    count = 200 if model.manifest.front_end.modality == "eeg" else 40
    with (
        service(path) as (address, _, pid),
        closing(HTTPConnection(address)) as connection,
        tempfile.TemporaryDirectory() as folder,
    ):
        (file := Path(folder, name)).write_bytes(content)
        model.predict(file)
        assert status(connection, upload) == 200
        before = cpu_ms(pid)
        pairs = [
            (timed_ms(model.predict, file), timed_ms(status, connection, upload))
            for _ in range(count)
        ]
        served_cpu = (cpu_ms(pid) - before) / count
    own, served = np.transpose(pairs, (1, 2, 0))
    print(
        f"{name}, {len(content) / 1e6:.1f} MB: predict takes {np.median(own[0]):.1f} ms "
        f"({own[1].mean():.1f} CPU); the service adds {np.median(served[0] - own[0]):.1f} ms "
        f"({served_cpu - own[1].mean():.1f} CPU)"
    )


def load(path: Path, seconds: float) -> None:
    model = soundmind.load(path)
    upload, chunk = recording_file(model), noise(model, 8).T.tobytes()
    start = json.dumps({"rate": RATES["eeg"], "channels": model.manifest.front_end.channels})
    with service(path) as (address, _, pid), ThreadPoolExecutor(UPLOADERS + STREAMERS) as pool:
        end = time.monotonic() + seconds

        def uploader() -> Counter[object]:
            statuses: Counter[object] = Counter()
            with closing(HTTPConnection(address)) as connection:
                while time.monotonic() < end:
                    is_damaged = statuses.total() % 10 == 9
                    statuses[
                        status(connection, ("a.edf", b"damaged") if is_damaged else upload)
                    ] += 1
            return statuses

        def streamer() -> Counter[object]:
            replies: Counter[object] = Counter()
            while time.monotonic() < end:
                with connect(f"ws://{address}/stream", proxy=None) as socket:
                    for message in (start, *[chunk] * 4, '{"event": "end"}'):
                        socket.send(message)
                    replies.update(json.loads(reply).get("event", "window") for reply in socket)
            return replies

        clients = [pool.submit(job) for job in [uploader] * UPLOADERS + [streamer] * STREAMERS]
        health, memory = [], []
        with closing(HTTPConnection(address)) as connection:
            status(connection)
            while time.monotonic() < end:
                health.append(timed_ms(status, connection)[0])
                memory.append(memory_mb(pid))
                time.sleep(0.1)
        answers = sum((client.result() for client in clients), Counter())
    print(f"{len(clients)} clients for {seconds:g} s: {dict(answers)}")
    print("  /health: median {:.0f} ms, 99% {:.0f} ms".format(*np.percentile(health, [50, 99])))
    print(f"  peak MB in each sixth: {[int(part.max()) for part in np.array_split(memory, 6)]}")


def stream(path: Path, seconds: float) -> None:
    model = soundmind.load(path)
    front_end, session = model.manifest.front_end, Session(model)
    session.feed(Opened("noise", RATES[front_end.modality], front_end.channels or ("mono",)))
    chunks = np.array_split(noise(model, 60), round(60 / CHUNK_S), axis=1)
    updates, lags_s, memory, began = [], [], [], time.process_time()
    for number in range(round(seconds / CHUNK_S)):
        wall, cpu = time.perf_counter(), time.process_time()
        if windows := session.feed(chunks[number % len(chunks)]):
            updates.append((time.perf_counter() - wall, time.process_time() - cpu))
            lags_s.append((number + 1) * CHUNK_S - windows[-1].stop)
            memory.append(memory_mb(os.getpid()))
    share = (time.process_time() - began) / seconds
    print(f"{front_end.modality} stream of {seconds:g} s: {share:.2%} of real time in CPU")
    print(f"  a window is complete at most {max(lags_s):.2f} s after its last sample")
    sixths = np.array_split(np.column_stack([1000 * np.array(updates), memory]), 6)
    for name, part in (("first sixth", sixths[0]), ("last sixth", sixths[-1])):
        (wall, cpu, held), slow = np.median(part, axis=0), np.percentile(part, 99, axis=0)
        print(
            f"  {name}: median update {wall:.1f} ms ({cpu:.1f} CPU), "
            f"99% {slow[0]:.1f} ms ({slow[1]:.1f} CPU), {held:.0f} MB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("eeg_model", type=Path)
    parser.add_argument("sound_model", type=Path)
    parser.add_argument("--only", choices=("overhead", "load", "stream"))
    parser.add_argument("--share", type=float, default=1, help="of the minute and of the hour")
    options = parser.parse_args()
    models = options.eeg_model, options.sound_model
    if options.only in (None, "overhead"):
        for path in models:
            overhead(path)
    if options.only in (None, "load"):
        load(options.eeg_model, 60 * options.share)
    if options.only in (None, "stream"):
        for path in models:
            stream(path, 3600 * options.share)


if __name__ == "__main__":
    main()
