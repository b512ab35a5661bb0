"""Jobs that cannot share a process, spread over this one and some helpers."""

import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, RLock, Thread
from typing import Any, Generic, TypeVar

from soundmind.progress import track

R = TypeVar("R")

# Starting a helper takes about this long, so shorter work is not worth one.
PATIENCE_S = 2.0
# The executor would take a network's memory for a leak, warn, and start the helper anew.
_MAY_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


def in_processes(
    jobs: Sequence[Callable[[], R]], description: str, *, count: int, preload: Sequence[str] = ()
) -> list[R]:
    """Each job's result, from up to `count` processes. A helper first imports `preload`.

    This process is one of them, so that its progress bars show, and it does again the job of a
    helper that is killed.
    """
    team, results = _Team(jobs, preload), {}
    try:
        team.start(min(count, len(jobs)) - 1)
        for _ in track(range(len(jobs)), description):
            number, outcome = team.next()
            results[number] = jobs[number]() if outcome is None else outcome.result()
    finally:
        team.stop()
    return [results[number] for number in range(len(jobs))]


class _Team(Generic[R]):
    def __init__(self, jobs: Sequence[Callable[[], R]], preload: Sequence[str]) -> None:
        self._jobs, self._preload = jobs, preload
        self._waiting = deque(range(len(jobs)))
        self._returned: SimpleQueue[tuple[int, Future[R] | None]] = SimpleQueue()
        self._helpers: list[Any] = []
        self._stopped, self._hiring = Event(), Lock()

    def start(self, helpers: int) -> None:
        for _ in range(helpers):
            Thread(target=self._feed_a_helper, daemon=True).start()

    def next(self) -> tuple[int, "Future[R] | None"]:
        """A job that a helper has finished, or with None one for the caller to do."""
        if self._returned.empty():
            with suppress(IndexError):
                return self._waiting.popleft(), None
        return self._returned.get()

    def stop(self) -> None:
        with self._hiring:
            self._stopped.set()
        for helper in self._helpers:
            helper.shutdown(kill_workers=True)

    def _feed_a_helper(self) -> None:
        from loky import ProcessPoolExecutor

        self._stopped.wait(PATIENCE_S)
        with self._hiring:
            if self._stopped.is_set() or not self._waiting:
                return
            # Unlike the standard library's, this executor does not run the user's script again.
            setup = partial(_become_helper, os.getpid(), self._preload)
            helper = ProcessPoolExecutor(1, initializer=setup, env=_MAY_GROW)
            self._helpers.append(helper)
            ready = helper.submit(os.getpid)
        # The queue runs empty, or the helper is killed or shut down.
        with suppress(IndexError, RuntimeError, CancelledError):
            ready.result()
            while True:
                number, outcome = self._waiting.popleft(), None
                try:
                    future = helper.submit(self._jobs[number])
                    if not isinstance(future.exception(), BrokenExecutor):
                        outcome = future
                finally:
                    self._returned.put((number, outcome))
                if outcome is None:
                    return


def _become_helper(parent: int, preload: Sequence[str]) -> None:
    import psutil
    from tqdm import tqdm

    def end_with_the_parent() -> None:
        # Watching `os.getppid` would not do: on Windows it goes on naming a parent that has ended.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    Thread(target=end_with_the_parent, daemon=True).start()
    # Ctrl-C is the parent's to handle, and the terminal its to draw on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    # Its own lock is a semaphore of the system, which a helper that is ended would leave behind.
    tqdm.set_lock(RLock())
    for module in preload:
        import_module(module)
