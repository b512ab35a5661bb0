"""The CPU time that the diagnostics and the report add to one `train`, from a cold cache.

python benchmarks/report.py TABLE [--rate HZ] [--model NAME] [--full-report]
"""

import argparse
import os
import tempfile
import time
from unittest.mock import patch

from soundmind.workflows import train as workflow


def timed(name, spent_s):
    function = getattr(workflow, name)

    def call(*arguments, **options):
        started = time.process_time()
        result = function(*arguments, **options)
        spent_s[name] = time.process_time() - started
        return result

    return patch.object(workflow, name, call)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--rate", type=float)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--full-report", action="store_true")
    spent_s = {}
    with (
        tempfile.TemporaryDirectory() as os.environ["SOUNDMIND_CACHE"],
        timed("diagnose", spent_s),
        timed("render_report", spent_s),
    ):
        run = workflow.train(**vars(parser.parse_args()))
    for name, seconds in (spent_s | {"the whole process": time.process_time()}).items():
        print(f"{name:20}{seconds:8.3f} s")
    print(f"{'report.html':20}{len(run.report.encode()) / 1e3:8.0f} kB")


if __name__ == "__main__":
    main()
