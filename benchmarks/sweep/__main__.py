"""Prints the table of times, as Markdown. The package's docstring says what it needs.

SOUNDMIND_DATA=FOLDER python -m benchmarks.sweep [PATTERN]
"""

import argparse
import dataclasses
import inspect
import os
import re
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command

import soundmind
from soundmind.apps.server.app import create_app
from soundmind.apps.server.guard import PAGE
from soundmind.cli import app

from .inputs import Inputs
from .race import ROWS, cpu_time, measure

SECTIONS = ("commands", "workflows", "routes", "reading", "functions", "estimators")
HEADER = """\
| Row | Interface | Input | Ours | Peer | Peer's | Ratio | If under 2: our time |
|---|---|---|---|---|---|---|---|"""
WANTED_RATIO = 2


def public_names():
    """Each as its interface and its name. Errors and plain records do no work to time."""
    yield from (("CLI", name) for name in ("--help", *get_command(app).commands))
    paths = {route.path for route in create_app(None).routes}
    yield from (("HTTP", path) for path in paths - (PAGE.keys() - {"/"}))
    for package in soundmind, soundmind.features, soundmind.signal, soundmind.learn:
        for name in package.__all__:
            value = getattr(package, name)
            is_plain = inspect.isclass(value) and issubclass(value, Exception | BaseModel)
            if callable(value) and not is_plain and not dataclasses.is_dataclass(value):
                yield "Python", name


def without_a_row():
    covered = {(row.interface, re.match(r"[^ .]+(\.json)?", row.name)[0]) for row in ROWS}
    return sorted(set(public_names()) - covered)


def rounded(value, digits):
    return f"{float(f'{value:.{digits}g}'):g}"


def duration(seconds):
    seconds = float(rounded(seconds, 3))
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{rounded(seconds * scale, 3)} {unit}"


def run(row, race, clock):
    """The row's cells, and what is wrong with it, if anything."""
    ours_s, *theirs_s = measure(race, clock)
    cells = [f"`{row.name}`", row.interface, race.input, duration(ours_s)]
    if not theirs_s:
        is_late = race.limit_s and ours_s > race.limit_s
        return [*cells, "", "", "", ""], f"takes over {race.limit_s} s" if is_late else None
    ratio = theirs_s[0] / ours_s
    cells += [row.peer, duration(theirs_s[0]), rounded(ratio, 2)]
    if ratio >= WANTED_RATIO:
        return [*cells, ""], None
    if race.cause:
        shares = race.cause(race, clock, ours_s).items()
        return [*cells, "; ".join(f"{share:.0%} {cause}" for cause, share in shares)], None
    return [*cells, ""], "is not twice as fast as its peer, and has no measured cause"


def line(cells):
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="as in 'CLI predict|entropy'")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine (Linux)")
    parser.add_argument("--seed", type=int, default=0, help="for other signals, of other lengths")
    parser.add_argument("--folder", type=Path, help="keep the inputs here, for the next run")
    options = parser.parse_args()
    # The peers' bars and warnings would break up the table.
    os.environ |= {"TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore"}
    warnings.simplefilter("ignore")
    for section in SECTIONS:
        import_module(f"{__package__}.{section}")
    problems = [f"{interface} {name} has no row" for interface, name in without_a_row()]

    clock = cpu_time if options.cpu else time.perf_counter
    print(HEADER)
    with ExitStack() as stack:
        folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        inputs = Inputs(folder.resolve() / f"seed-{options.seed}", options.seed, stack)
        rows = [row for row in ROWS if re.search(options.pattern, f"{row.interface} {row.name}")]
        for row, large in ((each, large) for each in rows for large in each.sizes):
            try:
                cells, problem = run(row, row.prepare(inputs, large), clock)
            except Exception:  # One row that fails should not cost the minutes of the others.
                problem = f"failed:\n{traceback.format_exc()}"
            else:
                print(line(cells), flush=True)
            if problem:
                problems.append(f"{row.interface} {row.name}{' (large)' * large} {problem}")
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
