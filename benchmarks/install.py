"""Install soundmind as users do, outside the checkout, and use it on real recordings.

    SOUNDMIND_DATA=FOLDER [TORCH=torch==2.13.0] python benchmarks/install.py [PART ...]

What is committed is installed from a wheel into one new environment, and from a git URL into
another. Each extra is first missed, then installed alone, used and removed. It needs git, curl,
a package index and the pretrained weights. Every server stays on loopback.
"""

import argparse
import csv
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from contextlib import chdir, contextmanager
from pathlib import Path
from uuid import uuid4

CHECKOUT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ["SOUNDMIND_DATA"]).resolve()
EEG, SOUND = DATA / "workload" / "Subject34_1.edf", DATA / "emodb" / "16a01Wb.flac"
TORCH = os.environ.get("TORCH", "torch==2.13.0")
LOOPBACK = "127.0.0.1"
DEADLINE_S = 900

LSL_ON_THIS_MACHINE = f"""
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = {LOOPBACK}
AddressesOverride = {{{LOOPBACK}}}
Interfaces = {{{LOOPBACK}}}
[lab]
KnownPeers = {{{LOOPBACK}}}
SessionID = {uuid4().hex}
"""
HEADSET = """
import itertools, sys, time, pylsl, soundmind
recording = soundmind.read(sys.argv[1])
info = pylsl.StreamInfo("headset", "EEG", len(recording.channels), recording.rate, "float32", "1")
info.set_channel_labels(list(recording.channels))
outlet, start = pylsl.StreamOutlet(info), pylsl.local_clock()
for number, sample in enumerate(itertools.cycle(recording.data.T), 1):
    due = start + number / recording.rate
    time.sleep(max(0, due - pylsl.local_clock()))
    outlet.push_sample(sample, due)
"""
FIRST_RUN = """
import resource
from soundmind.recipes.auto_sound import AutoSound
AutoSound().encoders()
used = resource.getrusage(resource.RUSAGE_SELF)
print(f"{used.ru_utime + used.ru_stime:.1f} s of CPU and {used.ru_maxrss / 1024:.0f} MB")
"""
CLIENT = """
import json, sys, soundmind, websockets.sync.client
recording = soundmind.read(sys.argv[2])
with websockets.sync.client.connect(f"ws://{sys.argv[1]}/stream", proxy=None) as connection:
    connection.send(json.dumps({"rate": recording.rate, "channels": recording.channels}))
    connection.send(recording.data.T.astype("<f4").tobytes())
    connection.send(json.dumps({"event": "end"}))
    print(*connection, sep="\\n")
"""


def check(holds, what):
    if not holds:
        sys.exit(f"FAILED: {what}")
    print(f"  {what}", flush=True)


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_S)
    if done.returncode != status:
        sys.exit(f"FAILED with {done.returncode}: {command}\n{done.stdout}{done.stderr}")
    return done.stderr if status else done.stdout


@contextmanager
def started(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        deadline = threading.Timer(DEADLINE_S, process.kill)
        deadline.start()
        try:
            yield process
        finally:
            process.terminate()
            process.wait()
            deadline.cancel()


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def wait_for(process, port):
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)) == 0:
                return
        time.sleep(0.2)
    sys.exit(f"FAILED: {process.args} ended with {process.returncode}")


def results(folder):
    return json.loads(Path(folder, "results.json").read_text(encoding="utf-8"))


def write_subset(table, name, keep):
    with table.open(encoding="utf-8") as file, Path(name).open("w", encoding="utf-8") as subset:
        rows = [row for number, row in enumerate(csv.DictReader(file)) if keep(number, row)]
        writer = csv.DictWriter(subset, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow(row | ({"path": table.parent / row["path"]} if "path" in row else {}))


class Environment:
    def __init__(self, name, *requirements):
        run(sys.executable, "-m", "venv", name)
        self.python, self.command = (
            Path(name, "bin", n).absolute() for n in ("python", "soundmind")
        )
        self.pip("install", *requirements)
        self.pip("check")
        os.environ["SOUNDMIND_CACHE"] = str(Path(f"{name}-cache").absolute())

    def pip(self, *arguments):
        return run(self.python, "-m", "pip", *arguments)

    def packages(self):
        return {each["name"] for each in json.loads(self.pip("list", "--format=json"))}

    def __call__(self, *arguments, status=0):
        return run(self.command, *arguments, status=status)

    def label(self, *arguments):
        return json.loads(self(*arguments, "--json"))["label"]

    @contextmanager
    def extra(self, name, *needs_it, beside=()):
        message = self(*needs_it, status=2)
        check("pip install" in message and f"[{name}]" in message, message.strip().splitlines()[-1])
        before = self.packages()
        self.pip("install", "--no-compile", f"{next(Path().glob('*.whl'))}[{name}]", *beside)
        self.pip("check")
        yield
        self.pip("uninstall", "--yes", *self.packages() - before)


def build_wheel():
    run("git", "clone", "--quiet", CHECKOUT, "clone")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./clone")
    [wheel] = Path().glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = set(run("git", "-C", "clone/src", "ls-files").splitlines())
    pages = sum(name.endswith((".html", ".css", ".js")) for name in packed)
    check(packed == sources, f"the wheel is src/, with {pages} templates, pages and scripts")
    return wheel


def train_and_predict(soundmind):
    for name, unseen, label in ("eeg", EEG, "rest"), ("sound", SOUND, "anger"):
        soundmind("train", f"{name}.csv", "-o", name, "--force")
        found = results(name)
        check(found["balanced_accuracy"]["value"] > found["chance"], found["headline"])
        check("</svg>" in Path(name, "report.html").read_text(encoding="utf-8"), "it has a report")
        check(soundmind.label("predict", name, unseen) == label, f"{unseen.name} is {label}")


def plain(soundmind):
    size_gb = int(run("du", "-sk", soundmind.python.parents[1]).split()[0]) * 1024 / 1e9
    check(size_gb < 1 and "torch" not in soundmind.packages(), f"{size_gb:.2f} GB, and no torch")
    print("  preparing the encoders takes", run(soundmind.python, "-c", FIRST_RUN).strip())
    train_and_predict(soundmind)
    soundmind("predict", "sound", SOUND, "--timeline", "-o", "events")
    check(Path("events/timeline.html").exists(), "a timeline has its page")
    check("samples" in soundmind("export", "sound", "-o", "sound.onnx"), "a model is exported")
    replayed = soundmind("stream", "eeg", "--file", EEG, "--speed", "inf", "--json")
    check("probabilities" in replayed, "a file streams")


def features(soundmind):
    arguments = ("features", "eeg.csv", "-o", "features.csv")
    with soundmind.extra("features", *arguments):
        soundmind(*arguments)
        check("entropy" in Path("features.csv").read_text(encoding="utf-8"), "it has the entropies")


def networks(soundmind):
    arguments = ("train", "eeg.csv", "-o", "net", "--model", "eegnet", "--set", "members=1")
    with soundmind.extra("networks", *arguments, beside=[TORCH]):
        soundmind(*arguments)
    check(soundmind.label("predict", "net", EEG), "a network trains, and predicts without torch")


def speech(soundmind):
    clip = min((DATA / "mandarin-speech").glob("*.wav"))
    Path("clips").mkdir()
    Path("clips", clip.name).write_bytes(clip.read_bytes())
    transcribe = ("transcribe", "clips", "-o", "clips.csv", "--size", "tiny", "--language", "zh")
    with soundmind.extra("speech", *transcribe):
        soundmind(*transcribe)
        said = set(clip.with_suffix(".txt").read_text(encoding="utf-8").strip())
        heard = set(Path("clips.csv").read_text(encoding="utf-8"))
        check(len(said & heard) > len(said) / 2, "Whisper writes most of a Mandarin sentence")
        columns = ("--column", "text=chinese")
        train = ("train", "text.csv", "-o", "text", "--model", "speech-text", *columns)
        with soundmind.extra("networks", *train, beside=[TORCH]):
            soundmind(*train)
        check(soundmind.label("predict", "text", "--text", "太好了"), results("text")["headline"])


def faces(soundmind):
    rows = [f"s{n},{DATA}/faces/s{n}/{take}.pgm\n" for n in range(1, 11) for take in range(2, 6)]
    Path("faces.csv").write_text("".join(["subject,face\n", *rows]), encoding="utf-8")
    with soundmind.extra("faces", "enroll", "staff", "faces.csv"):
        soundmind("enroll", "staff", "faces.csv")
        probe = DATA / "faces" / "s3" / "1.pgm"
        named = soundmind.label("identify", "staff", probe, "--threshold", "-1")
        check(named == "s3", "a new photograph is recognised among ten people")


def serve(soundmind):
    port = free_port()
    address, arguments = f"{LOOPBACK}:{port}", ("serve", "eeg", "--port", str(port))
    with soundmind.extra("serve", *arguments), started(soundmind.command, *arguments) as server:
        wait_for(server, port)
        curl = ("curl", "--silent", "--fail", "--noproxy", LOOPBACK)
        check("<html" in run(*curl, f"http://{address}/"), "the page is served")
        answer = json.loads(run(*curl, "-F", f"file=@{EEG}", f"http://{address}/predict"))
        check(answer["label"] == soundmind.label("predict", "eeg", EEG), "an upload is predicted")
        replies = run(soundmind.python, "-c", CLIENT, address, EEG)
        check("probabilities" in replies, "the WebSocket predicts")


def live(soundmind):
    Path("lsl_api.cfg").write_text(LSL_ON_THIS_MACHINE, encoding="utf-8")
    os.environ["LSLAPICFG"] = str(Path("lsl_api.cfg").absolute())
    arguments = ("stream", "eeg", "--lsl", "headset", "--json")
    with (
        soundmind.extra("live", *arguments),
        started(soundmind.python, "-c", HEADSET, EEG),
        started(soundmind.command, *arguments) as stream,
    ):
        check(any(b"probabilities" in line for line in stream.stdout), "an LSL stream is predicted")


def cluster(soundmind):
    port = free_port()
    address, dask = f"tcp://{LOOPBACK}:{port}", (soundmind.python, "-m", "dask")
    # Left to itself, Dask listens on every interface, and finds its address by a public host's.
    local = ("--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0")
    worker = (*dask, "worker", address, *local, "--nthreads", "1", "--no-nanny")
    train = ("train", "eeg.csv", "--window", "2", "--seed", "1")
    remote = (*train, "-o", "remote", "--cluster", address)
    with (
        soundmind.extra("cluster", *remote),
        started(*dask, "scheduler", "--port", str(port), *local) as scheduler,
    ):
        wait_for(scheduler, port)
        with started(*worker), started(*worker):
            soundmind(*remote)
    soundmind("cache", "--clear")
    soundmind(*train, "-o", "local")
    tables = {Path(name, "predictions.csv").read_bytes() for name in ("remote", "local")}
    check(len(tables) == 1, "two workers give the predictions of a local run")


EXTRAS = {part.__name__: part for part in (features, networks, speech, faces, serve, live, cluster)}


def write_tables():
    tables = DATA / "tables"
    write_subset(tables / "workload.csv", "eeg.csv", lambda number, _: number < 24)
    write_subset(
        tables / "emodb.csv",
        "sound.csv",
        lambda _, row: row["label"] in ("anger", "sadness") and row["subject"] < "11",
    )
    texts = DATA / "mandarin-text" / "transcription.csv"
    write_subset(
        texts, "text.csv", lambda n, row: n % 10 == 0 and row["emotion"] in ("happy", "sad")
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=[*EXTRAS, "git"], help="extras, and git")
    given = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["HF_HUB_CACHE"] = str(Path(folder, "weights"))
        write_tables()
        print("The plain install, from a wheel")
        soundmind = Environment("wheel", build_wheel())
        plain(soundmind)
        for name in filter(EXTRAS.get, given.parts):
            print(f"With {name}")
            EXTRAS[name](soundmind)
        if "git" in given.parts:
            print("The plain install, from a git URL")
            train_and_predict(Environment("git", f"git+{CHECKOUT.as_uri()}"))


if __name__ == "__main__":
    main()
