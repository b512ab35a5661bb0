"""Looking at run folders and at the cache."""

import os
import signal
import sys
from itertools import count

import soundmind


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def cached_files(part):
    return soundmind.cache_usage()["parts"][part]["files"]


def train_until_killed(table, output, operations):
    """Kill this process as it comes to that many operations on files beside the table's folder."""
    left, place = count(operations, -1), str(table.parents[1])

    def watch(event, arguments):
        is_on_a_file = event == "open" or event.startswith(("os.", "shutil."))
        if is_on_a_file and str(arguments[0]).startswith(place) and next(left) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    soundmind.train(table, output, force=True)
    (output.parent / "operations").write_text(str(operations - next(left)))
