"""Accuracy, time and memory of `soundmind train` on four public sets, beside two peers.

    SOUNDMIND_DATA=FOLDER python benchmarks/peers.py

Each peer gets an environment of its own under --environments, made on the first run. Every run of
ours is a new process on a cold feature cache, with the encoders already fetched and exported.
"""

import argparse
import configparser
import csv
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent.resolve()
TABLES = Path(os.environ["SOUNDMIND_DATA"]).resolve() / "tables"
REQUIREMENTS = {
    "braindecode": ["torch==2.9.1", "torchaudio==2.9.*", "braindecode"],
    "nkululeko": ["torch==2.13.0", "nkululeko"],
}
# Given folds do not change with the seed.
TAKES_SEEDS = {"adhd": True, "workload": True, "emodb": False, "esc10": False}
MODELS = {"auto": (), "high": ("--effort", "high"), "classic": ("--model", "classic")}
AUTO_SOUND = "soundmind.recipes.auto_sound"
SOUNDMIND = (sys.executable, "-m", "soundmind")


@dataclass
class Timing:
    seconds: float
    megabytes: float
    output: str


def timed(*command, folder):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(map(str, command), cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{output.read()}{errors.read()}")
        return Timing(seconds, usage.ru_maxrss / 1024, output.read() + errors.read())


def start_up(*command, folder):
    return statistics.median(timed(*command, folder=folder).seconds for _ in range(5))


def interpreter(name, environments):
    python = environments / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environments / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *REQUIREMENTS[name]], check=True)
    return python


def rows_of(name):
    return list(csv.DictReader((TABLES / f"{name}.csv").read_text().splitlines()))


def ours(name, model, seeds, folder):
    rate = ("--rate", "128") if name == "adhd" else ()
    timings, results = [], []
    for seed in seeds if TAKES_SEEDS[name] else [0]:
        shutil.rmtree(folder / "cache" / "windows", ignore_errors=True)
        options = ("-o", "run", "--force", "--seed", seed, *MODELS[model], *rate)
        timings.append(timed(*SOUNDMIND, "train", TABLES / f"{name}.csv", *options, folder=folder))
        results.append(json.loads((folder / "run" / "results.json").read_text()))
    scores = [result["balanced_accuracy"] for result in results]
    value, low, high = (statistics.mean(s[key] for s in scores) for key in ("value", "low", "high"))
    random = statistics.mean(result["random_split_balanced_accuracy"] for result in results)
    first = TABLES / rows_of(name)[0]["path"]
    print(
        f"{name:9}{model:12}{value:.3f} ({low:.2f}-{high:.2f})  random split {random:.3f}  "
        f"train {statistics.mean(t.seconds for t in timings):6.1f} s  "
        f"{max(t.megabytes for t in timings):5.0f} MB  "
        f"predict {start_up(*SOUNDMIND, 'predict', 'run', first, *rate, folder=folder):.2f} s  "
        f"seeds {' '.join(format(s['value'], '.3f') for s in scores)}",
        flush=True,
    )


def show_peer(name, peer, accuracy, timing, predict_s):
    print(
        f"{name:9}{peer:12}{accuracy:.3f}{'':33}train {timing.seconds:6.1f} s  "
        f"{timing.megabytes:5.0f} MB  predict {predict_s:.2f} s",
        flush=True,
    )


def braindecode(python, folder):
    script = (python, HERE / "peer_braindecode.py")
    timing = timed(*script, "train", TABLES / "adhd.csv", folder, folder=folder)
    first = TABLES / rows_of("adhd")[0]["path"]
    predict_s = start_up(*script, "predict", folder, first, folder=folder)
    show_peer("adhd", "braindecode", float(timing.output.split()[0]), timing, predict_s)


def nkululeko(python, folder):
    rows = [
        ((TABLES / row["path"]).resolve(), f"s{row['subject']}", row["label"])
        for row in rows_of("emodb")
    ]
    with (folder / "emodb.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "speaker", "emotion"), *rows])
    settings = configparser.ConfigParser()
    settings["EXP"] = {"root": "./", "name": "nkululeko", "save": True}
    settings["DATA"] = {
        "databases": ["emodb"],
        "emodb": "./emodb.csv",
        "emodb.type": "csv",
        "emodb.absolute_path": True,
        "emodb.split_strategy": "speaker_split",
        "target": "emotion",
        "labels": sorted({label for _, _, label in rows}),
    }
    settings["FEATS"] = {"type": ["os"], "set": "ComParE_2016", "scale": "standard"}
    settings["MODEL"] = {"type": "svm", "kernel": "linear", "logo": 10, "save": True}
    with (folder / "emodb.ini").open("w") as file:
        settings.write(file)

    def module(name):
        return python, "-m", f"nkululeko.{name}"

    timing = timed(*module("nkululeko"), "--config", "emodb.ini", folder=folder)
    timed(*module("bundle"), "--config", "emodb.ini", "--output", "bundle", folder=folder)
    predict_s = start_up(*module("infer"), "bundle", "--file", rows[0][0], folder=folder)
    accuracy = float(re.findall(r"test: ([0-9.]+) UAR", timing.output)[-1])
    show_peer("emodb", "nkululeko", accuracy, timing, predict_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environments", type=Path, default=HERE / ".peers")
    parser.add_argument("--peers", nargs="*", default=list(REQUIREMENTS), choices=REQUIREMENTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--data", nargs="+", default=list(TAKES_SEEDS), choices=TAKES_SEEDS)
    arguments = parser.parse_args()
    pythons = {
        name: interpreter(name, arguments.environments.resolve()) for name in arguments.peers
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SOUNDMIND_CACHE"] = str(folder / "cache")
        for effort in ("normal", "high"):
            export = f"import {AUTO_SOUND}; {AUTO_SOUND}.AutoSound(effort='{effort}').encoders()"
            timing = timed(sys.executable, "-c", export, folder=folder)
            print(
                f"Preparing for {effort} effort: {timing.seconds:.0f} s, {timing.megabytes:.0f} MB"
            )
        for model in MODELS:
            for data in arguments.data:
                ours(data, model, arguments.seeds, folder)
        for peer, python in pythons.items():
            {"braindecode": braindecode, "nkululeko": nkululeko}[peer](python, folder)


if __name__ == "__main__":
    main()
