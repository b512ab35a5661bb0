"""`auto` beside a specialist's script on four kinds of EEG study, with the same items and folds.

    pip install pyriemann edfio
    SOUNDMIND_DATA=FOLDER python benchmarks/eeg_studies.py [STUDY...]

Both sides are new processes that read the files, test every fold and refit on everything. Ours
starts on a cold feature cache, and also audits the data and writes its report.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = Path(os.environ["SOUNDMIND_DATA"]).resolve()
PEER = Path(__file__).with_name("peer_riemann.py").resolve()
STUDIES = {
    "ssvep": "ssvep --epoch 1,5",
    "ssvep-each": "ssvep --epoch 1,5 --per-subject",
    "ssvep-told": "ssvep --epoch 1,5 --frequencies 13,17,21",
    "imagery": "imagery",
    "imagery-each": "imagery --per-subject",
    "p300-each": "p300 --epoch -0.1,0.8 --per-subject",
    "seizure": "seizure --rate 173.61",
}


def timed(*arguments, folder):
    """What Python prints when given these arguments, and how long it takes."""
    environment = os.environ | {"SOUNDMIND_CACHE": str(folder / "cache")}
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    busy_s = sum(os.times()[2:4]) - sum(before[2:4])
    return done.stdout, f"{time.perf_counter() - start:5.1f} s, {busy_s:5.1f} s of CPU"


def compare(study, folder):
    kind, *options = STUDIES[study].split()
    _, our_time = timed(
        "-m", "soundmind", "train", DATA / kind, "-o", "run", *options, folder=folder
    )
    results = json.loads((folder / "run" / "results.json").read_text())
    printed, their_time = timed(PEER, kind, DATA / kind, "run/predictions.csv", folder=folder)
    accuracy, *auc = map(float, printed.split())
    ours = "{value:.3f} ({low:.2f}-{high:.2f})".format(**results["balanced_accuracy"])
    theirs = f"{accuracy:.3f}"
    if auc:
        ours, theirs = f"{ours}, AUC {results['auc']['value']:.3f}", f"{theirs}, AUC {auc[0]:.3f}"
    print(f"{study:13} auto {ours:29} {our_time} | specialist {theirs:17} {their_time}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or STUDIES:
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, Path(scratch))
