"""A detector on ESC-10's six kinds of event over real backgrounds, and the cost of a timeline.

    python benchmarks/detection.py train DATA FOLDER [--model NAME] [--set KEY=VALUE]...
    python benchmarks/detection.py unheard DATA FOLDER
    python benchmarks/detection.py speed DATA FOLDER --classifier RUN [--minutes 60]

DATA holds tables/esc10.csv and backgrounds/. `train` prints the run's own figures, and leaves the
run in FOLDER for `speed`. `unheard` trains on four folds with no real background, and mixes the
fifth over the backgrounds with code of its own, before and after a reset from each one's first
minute. `speed` times `predict --timeline` beside an `auto` classifier's.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

import soundmind
from soundmind.signal.degradation import active_level
from soundmind.signal.resampling import resample

CLASSES = ("Baby cry", "Chainsaw", "Dog bark", "Helicopter", "Person sneeze", "Rooster")
RATE, RESET_S = 16_000, 60


def event_rows(data):
    table = data / "tables" / "esc10.csv"
    with table.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["label"] in CLASSES]
    return [row | {"path": (table.parent / row["path"]).resolve()} for row in rows]


def trained(rows, folder, **options):
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (table := folder.with_suffix(".csv")).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        start = time.process_time()
        results = soundmind.train(table, folder, **options).results
        print(f"{results['headline']}\n{time.process_time() - start:.0f} s of CPU")
        for key in "recall_alone", "recall_overlapped", "mistaken", "per_class", "trade_off":
            print(key, results.get(key))
    return folder


def mono(path):
    recording = soundmind.read(path)
    return resample(recording.data.mean(axis=0), recording.rate, RATE)


def train(given):
    options = {"model": given.model, "settings": dict(pair.split("=", 1) for pair in given.set)}
    options |= {"detect": True, "background": given.data / "backgrounds"}
    trained(event_rows(given.data), given.folder / given.model, **options)


def laid_over(bed, rows, rng):
    """The bed with these whole clips spread over it at 5 to 20 dB, and their Audacity labels."""
    sound, labels, room_s = bed / bed.std(), "", len(bed) / RATE / len(rows)
    for number, row in enumerate(rows):
        clip, start_s = mono(row["path"]), number * room_s + rng.uniform(2, room_s - 5)
        gain = 10 ** (rng.uniform(5, 20) / 20) / active_level(clip, RATE)
        sound[round(start_s * RATE) :][: len(clip)] += gain * clip
        labels += f"{start_s:.3f}\t{start_s + 5:.3f}\t{row['label']}\n"
    return sound / np.abs(sound).max(), labels


def unheard(given):
    rows, rng = event_rows(given.data), np.random.default_rng(0)
    training = [row for row in rows if row["fold"] != "5"]
    model = soundmind.load(trained(training, given.folder / "synthetic", detect=True))
    tested = rng.permutation([row for row in rows if row["fold"] == "5"])
    paths, counts = sorted((given.data / "backgrounds").iterdir()), np.zeros((2, 4))

    def write(name, bed, own):
        sound, labels = laid_over(bed, own, rng)
        (path := given.folder / name).parent.mkdir(exist_ok=True)
        soundfile.write(path, sound, RATE)
        path.with_suffix(".txt").write_text(labels)
        return path

    for path, own in zip(paths, np.array_split(tested, len(paths)), strict=True):
        write(f"scenes/{path.stem}.wav", bed := mono(path), own)
        if len(rest := bed[RESET_S * RATE :]) > 40 * RATE:
            soundfile.write(site := given.folder / "site.wav", bed[: RESET_S * RATE], RATE)
            scene = write("rest.wav", rest, own)
            for row, background in zip(counts, (None, site), strict=True):
                got = soundmind.score(model, scene, background=background)
                found = got["items"] * got["recall"]["value"]
                row += found, got["items"], got["false_alarms"], 60 * got["background_hours"]
    results = soundmind.score(model, given.folder / "scenes")
    print(results["headline"], *results["trade_off"], sep="\n")
    for name, row in zip(("without", "with"), counts, strict=True):
        figures = "{:.0f} of {:.0f} found, {:.0f} false alarms in {:.1f} min".format(*row)
        print(f"After each site's first minute, {name} a reset from it: {figures}")


def speed(given):
    rows = event_rows(given.data)
    models = given.folder / "auto", given.classifier
    bed = mono(given.data / "backgrounds" / "busy-street.ogg")
    sound = resample(laid_over(bed, rows[::40], np.random.default_rng(0))[0], RATE, 44_100)
    with tempfile.TemporaryDirectory() as folder:
        for model, minutes in zip(models, (given.minutes, given.classifier_minutes), strict=True):
            # The first length shows the cost of starting.
            for length in 0.1, minutes:
                path = Path(folder) / f"{length}.wav"
                with soundfile.SoundFile(path, "w", 44_100, 1) as file:
                    while lacking := round(60 * length * 44_100) - file.frames:
                        file.write(sound[:lacking].clip(-1, 1))
                print(f"{model.name}, {length:g} min: {timed(model, path)}")


def timed(model, path):
    command = [sys.executable, "-m", "soundmind", "predict", model, path, "--timeline"]
    child, peak_kb = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
    # The peak that wait4 gives would count this process's own memory, from the fork.
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        status = Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2]
        peak_kb = int(status.split()[0]) if status else peak_kb
        time.sleep(0.05)
    assert ended[1] == 0
    return f"{ended[2].ru_utime + ended[2].ru_stime:.1f} s of CPU, {peak_kb / 1024:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("train", "unheard", "speed"))
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--classifier", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--classifier-minutes", type=float, default=60)
    given = parser.parse_args()
    {"train": train, "unheard": unheard, "speed": speed}[given.what](given)


if __name__ == "__main__":
    main()
