"""Time and memory of `soundmind train`, and of using its models, on generated data of two sizes.

    SOUNDMIND_DATA=FOLDER python benchmarks/scale.py INPUTS [CASE]... [OPTION]...

The inputs are generated into INPUTS once (9 GB for all). Every run is a new process on a cold
feature cache, with the encoders already exported. It needs Linux. The cases from `regression` on
are simulated EEG, which needs neither SOUNDMIND_DATA nor the encoders.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scale_data import EEG_RATE, copies, deap_sized, eventful_eeg, labelled_eeg, urban_sized

from soundmind.cache import cache_folder


@dataclass(frozen=True)
class Case:
    inputs: str
    generate: Callable
    options: tuple = ()
    most_bytes: int | None = None
    """A limit on all that the process may allocate."""
    command: str = "train"
    model: str | None = None
    """For `predict` and `adapt`, the case whose model is used."""


VALENCE = ("--label", "valence", "--cut", "5")
CASES = {
    f"{name}{suffix}": Case(f"{name}{suffix}", partial(copies, name, count), options)
    for name, options in (
        ("adhd", ("--rate", str(EEG_RATE))),
        ("workload", ()),
        ("emodb", ()),
        ("esc10", ()),
    )
    for suffix, count in (("", 1), ("-x10", 10))
} | {
    "urban-size": Case("urban-size", urban_sized),
    "deap-size": Case("deap-size", deap_sized, VALENCE),
    "deap-size-limited": Case("deap-size", deap_sized, (*VALENCE, "--window", "1"), 15 * 10**8),
}
for suffix, count in ("", 1), ("-x10", 10):
    CASES |= {
        task + suffix: Case(
            task + suffix, partial(labelled_eeg, task, 40 * count), ("--task", task)
        )
        for task in ("regression", "tags")
    }
    long_file = f"long{suffix}", partial(eventful_eeg, 1, 60 * count)
    CASES |= {
        f"detect{suffix}": Case(
            f"detect{suffix}", partial(eventful_eeg, 8, 5 * count), ("--detect",)
        ),
        f"timeline{suffix}": Case(*long_file, ("--timeline",), command="predict", model="detect"),
        f"adapt{suffix}": Case(
            *long_file, ("--ignore-labels",), command="adapt", model="regression"
        ),
    }
COLUMNS = ("Case", "Items", "Groups", "Cache", "Wall", "CPU", "Wall, CPU x", "Peak memory")


def generated(case, root):
    folder = root / case.inputs
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        unfinished.mkdir(parents=True, exist_ok=True)
        # A child's peak memory starts at its parent's, so this process has to stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(case.generate, unfinished).result()
        unfinished.rename(folder)
    return folder / "table.csv" if (folder / "table.csv").exists() else folder


def launcher(cores):
    if not cores:
        return [sys.executable, "-m", "soundmind"]
    pretence = f"import os; os.sched_getaffinity = lambda _: set(range({cores}))"
    return [sys.executable, "-c", f"{pretence}; from soundmind.cli import main; main()"]


def measure(arguments, cache, cores, most_bytes=None):
    """The command's output, wall seconds, CPU seconds and peak resident bytes."""
    limit = most_bytes and partial(resource.setrlimit, resource.RLIMIT_DATA, (most_bytes,) * 2)
    start = time.perf_counter()
    with subprocess.Popen(
        [*launcher(cores), *arguments],
        env=os.environ | {"SOUNDMIND_CACHE": str(cache)},
        stdout=subprocess.PIPE,
        preexec_fn=limit,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"soundmind {' '.join(map(str, arguments))} failed.")
    wall_s = time.perf_counter() - start
    return output, wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def trained(case, given):
    """The folder of the case's run, which is made once."""
    folder = given.inputs / f"{case.inputs}-{given.model}.run"
    if not folder.exists():
        command = ["train", generated(case, given.inputs), "-o", folder, "--model", given.model]
        measure([*command, *case.options], cache_folder("windows").parent, given.cores)
    return folder


def run(case, given):
    data = generated(case, given.inputs)
    with tempfile.TemporaryDirectory(dir=given.inputs) as temporary:
        cache, out = Path(temporary) / "cache", Path(temporary) / "run"
        shutil.copytree(cache_folder("encoders"), cache / "encoders")
        if given.inspect:
            command = ["inspect", data, "--json", *case.options]
            output, *costs = measure(command, cache, given.cores)
        elif case.model:
            model, file = trained(CASES[case.model], given), data.with_name("0.edf")
            out = out.with_suffix(".smind") if case.command == "adapt" else out
            command = [case.command, model, file, "-o", out, *case.options]
            output, (_, *costs) = "null", measure(command, cache, given.cores)
        else:
            command = ["train", data, "-o", out, "--model", given.model, *case.options]
            _, *costs = measure(command, cache, given.cores, case.most_bytes)
            output = (out / "results.json").read_text()
        cached_bytes = sum(path.stat().st_size for path in cache.glob("windows/*"))
    return json.loads(output), cached_bytes, *costs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("inputs", type=Path)
    parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(CASES))
    parser.add_argument("--model", default="auto")
    parser.add_argument("--inspect", action="store_true", help="time `inspect` instead")
    parser.add_argument("--cores", type=int, help="start the threads of a larger machine")
    given = parser.parse_intermixed_args()
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"There is no case {', '.join(unknown)}. Choose from {', '.join(CASES)}.")
    can_inspect = [name for name, case in CASES.items() if not (case.most_bytes or case.model)]
    names = given.cases or (can_inspect if given.inspect else CASES)

    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    times_s = {}
    for name in names:
        results, cached_bytes, wall_s, cpu_s, peak_bytes = run(CASES[name], given)
        base = times_s.get(name.removesuffix("-x10"))
        times_s[name] = wall_s, cpu_s
        cells = (
            name,
            f"{results['data']['items']:,}" if results else "",
            f"{results['split']['groups']:,}" if results else "",
            f"{cached_bytes / 1e6:,.0f} MB",
            f"{wall_s:.1f} s",
            f"{cpu_s:.1f} s",
            f"{wall_s / base[0]:.1f}, {cpu_s / base[1]:.1f}" if base else "",
            f"{peak_bytes / 1e6:,.0f} MB",
        )
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
