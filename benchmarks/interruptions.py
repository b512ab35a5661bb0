"""Kills `train`, fills its disk and runs two at once, and compares every file with a calm run's.

    python benchmarks/interruptions.py [--small-disk FOLDER] -- TABLE [OPTIONS OF TRAIN]

FOLDER must be empty and on a small file system of its own, such as a tmpfs: it is filled up.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path


def start(arguments, place, cache):
    """The output is always `run`, so that the command which the report quotes is the same."""
    place.mkdir(exist_ok=True)
    return subprocess.Popen(
        [sys.executable, "-m", "soundmind", "train", *arguments, "-o", "run", "--force"],
        cwd=place,
        env=os.environ | {"SOUNDMIND_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process):
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


def written(place):
    folder = place / "run"
    names = json.loads((folder / "results.json").read_bytes())["files"]
    return {name: (folder / name).read_bytes() for name in (*names, "results.json")}


def kills(arguments, root, expected, duration_s, count):
    """Each start is stopped at a random moment. After a whole run, the cache is emptied."""
    rng, place, cache = random.Random(0), root / "killed", root / "killed-cache"
    stopped = finished = resumed = 0
    while stopped < count:
        process = start(arguments, place, cache)
        try:
            errors = process.communicate(timeout=rng.uniform(0.05, 1) * duration_s)[1]
            assert process.returncode == 0, errors
            finished += 1
            assert written(place) == expected
            shutil.rmtree(cache)
        except subprocess.TimeoutExpired:
            # A terminal sends Ctrl-C to the whole group; a kill hits the one process.
            if stopped % 2:
                os.killpg(process.pid, signal.SIGINT)
            else:
                process.kill()
            errors = process.communicate()[1]
            stopped += 1
            assert not finished or written(place) == expected
        resumed += "Resuming" in errors
    finish(start(arguments, place, cache))
    assert written(place) == expected
    print(f"{stopped} kills and Ctrl-Cs, {resumed} starts that resumed, {finished + 1} equal runs")


def full_disk(arguments, root, disk, expected, count):
    """Cache and output share the disk, which has more room each time. A run is there already."""
    place, cache, ballast = disk / "full", disk / "cache", disk / "ballast"
    shutil.copytree(root / "calm", place)
    cached = sum(path.stat().st_size for path in (root / "calm-cache").rglob("*"))
    needed = 2 * cached + 4 * sum(map(len, expected.values()))
    refused = 0
    for room in (needed * step // count for step in range(count)):
        ballast.unlink(missing_ok=True)
        shutil.rmtree(cache, ignore_errors=True)
        with suppress(OSError):
            ballast.write_bytes(bytes(max(shutil.disk_usage(disk).free - room, 0)))
        process = start(arguments, place, cache)
        errors = process.communicate()[1]
        refused += process.returncode == 2
        assert process.returncode == 0 or (process.returncode == 2 and "is full" in errors), errors
        assert written(place) == expected
    ballast.unlink()
    finish(start(arguments, place, cache))
    assert written(place) == expected
    shutil.rmtree(place)
    shutil.rmtree(cache)
    print(f"{count} runs on a nearly full disk, {refused} stopped with a message, no file changed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=lambda text: str(Path(text).absolute()))
    parser.add_argument("options", nargs="*")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--small-disk", type=lambda text: Path(text).absolute())
    given = parser.parse_args()
    arguments = [given.table, *given.options]
    with tempfile.TemporaryDirectory() as folder:
        root, started = Path(folder), time.perf_counter()
        finish(start(arguments, root / "calm", root / "calm-cache"))
        duration_s, expected = time.perf_counter() - started, written(root / "calm")
        print(f"A calm run takes {duration_s:.1f} s")

        kills(arguments, root, expected, duration_s, given.kills)
        places = root / "first", root / "second"
        for process in [start(arguments, place, root / "shared-cache") for place in places]:
            finish(process)
        assert all(written(place) == expected for place in places)
        print("2 runs at once on one cold cache, both equal")
        if given.small_disk:
            full_disk(arguments, root, given.small_disk, expected, count=10)


if __name__ == "__main__":
    main()
