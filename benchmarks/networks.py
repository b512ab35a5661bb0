"""How fast the EEG networks train, and how well they do on the ADHD set.

    python benchmarks/networks.py speed --peer peers/bin/python
    SOUNDMIND_DATA=FOLDER python benchmarks/networks.py accuracy eegnet --set members=1

The peer is braindecode, which is no dependency of ours: `--peer` names an interpreter that has it.
OMP_NUM_THREADS sets the threads of both.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from presets import random_split_score

from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import cross_validate
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import Windows
from soundmind.nets.network import Shape
from soundmind.recipes.registry import build_recipe
from soundmind.tasks.classes.target import Classes
from soundmind.tasks.intervals import balanced_accuracy
from soundmind.workflows.preparation import prepare

CHANNELS, SAMPLES, RATE, BATCH, REPEATS = 19, 512, 128, 64, 3
PEERS = {"eegnet": "EEGNet", "adhd-conformer": "EEGConformer"}
# The bare steps on one batch in memory, with none of the batching or validation that ours pays for.
PEER_PROGRAM = f"""
import json, sys, time, torch, braindecode.models
name, device = sys.argv[1:]
net = getattr(braindecode.models, name)(n_chans={CHANNELS}, n_outputs=2, n_times={SAMPLES})
optimiser = torch.optim.AdamW(net.to(device).parameters())
windows = torch.randn({BATCH}, {CHANNELS}, {SAMPLES}, device=device)
labels = torch.arange({BATCH}, device=device) % 2
def steps(count):
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(count):
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(net(windows), labels)
        loss.backward()
        optimiser.step()
        loss.item()
    return [count * {BATCH} / s for s in (time.perf_counter() - wall, time.process_time() - cpu)]
steps(1)
print(json.dumps([steps(4) for _ in range({REPEATS})]))
"""


def our_rates(name, settings):
    """Windows a second of wall and of CPU time, for whole calls of the trainer."""
    count, epochs = 20 * BATCH, 2
    rows = np.arange(count + BATCH)
    samples = np.random.default_rng(0).standard_normal((len(rows), CHANNELS, SAMPLES), np.float32)
    windows = Windows({"samples": samples}, rows, rows, rows, rows % 2, Classes.numbered(2))
    train, validation = windows.take(slice(count)), windows.take(slice(count, None))
    recipe = build_recipe(name, "eeg", settings={"epochs": epochs, "batch_size": BATCH} | settings)
    trainer = recipe.trainer(FrontEnd(modality="eeg", rate=RATE, window_s=4, hop_s=4))
    network = recipe.network(Shape(CHANNELS, SAMPLES, 2, RATE))
    trainer.fit(network, validation, validation, seed=0)
    for _ in range(REPEATS):
        start = np.array([time.perf_counter(), time.process_time()])
        trainer.fit(network, train, validation, seed=0)
        yield count * epochs / ([time.perf_counter(), time.process_time()] - start)


def speed(options):
    print(f"Windows of {CHANNELS} x {SAMPLES} a second on {options.device}, best of {REPEATS}")
    print(f"{'':36}{'wall':>8}{'CPU':>8}")

    def show(title, rates):
        wall, cpu = np.max(list(rates), axis=0)
        print(f"{title:36}{wall:8,.0f}{cpu:8,.0f}", flush=True)

    for name, peer in PEERS.items():
        for precision in ("float32", "bfloat16"):
            settings = {"device": options.device, "precision": precision}
            show(f"{name}, {precision}", our_rates(name, settings))
        if options.peer:
            command = [options.peer, "-c", PEER_PROGRAM, peer, options.device]
            printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
            show(f"braindecode {peer}", json.loads(printed))


def accuracy(options):
    table = Path(os.environ["SOUNDMIND_DATA"]) / "tables" / "adhd.csv"
    dataset = load_dataset(table, DataOptions(rate=RATE))
    settings = dict(setting.split("=") for setting in options.set)
    recipe = build_recipe(options.model, "eeg", preset=options.preset, settings=settings)
    title, scores = " ".join([options.model, options.preset or "", *options.set]), []
    for seed in options.seeds:
        prepared = prepare(dataset, seed=seed)
        study = Experiment.prepare(prepared.plan, prepared.split, recipe, seed)
        outcome = cross_validate(study)
        unseen = balanced_accuracy(study.plan.y[outcome.items], outcome.tested.column("answer"))
        scores.append((unseen, random_split_score(study, by_window=True)))
        print(f"{title}, seed {seed}: unseen {unseen:.3f}, random split {scores[-1][1]:.3f}")
    print("{}, mean: unseen {:.3f}, random split {:.3f}".format(title, *np.mean(scores, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    timing = commands.add_parser("speed")
    timing.add_argument("--peer", help="a Python interpreter with braindecode")
    timing.add_argument("--device", default="cpu")
    timing.set_defaults(run=speed)
    scoring = commands.add_parser("accuracy")
    scoring.add_argument("model")
    scoring.add_argument("--preset")
    scoring.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    scoring.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    scoring.set_defaults(run=accuracy)
    chosen = parser.parse_args()
    chosen.run(chosen)
