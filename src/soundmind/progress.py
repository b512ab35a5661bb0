"""Long work: spread over the cores, with a progress bar on standard error."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def core_count() -> int:
    """The cores that this process may use, which on a cluster are fewer than the machine has."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def free_cores() -> int:
    """Any thread but the main one is taken to be a worker of a pool that fills the cores."""
    return core_count() if threading.current_thread() is threading.main_thread() else 1


def track(
    steps: Iterable[T],
    description: str,
    *,
    total: int | None = None,
    position: Callable[[T], float] | None = None,
) -> Iterator[T]:
    """Yield the steps, showing a bar once they have taken half a second.

    The bar counts steps, unless `position` says how far towards `total` a step has come.
    """
    from tqdm import tqdm

    # A log file keeps every redraw and cannot wipe a line, so it gets few, and the last stays.
    is_log = not sys.stderr.isatty()
    total = len(steps) if total is None and isinstance(steps, Sized) else total
    with tqdm(
        desc=description,
        total=total,
        leave=is_log,
        position=0 if is_log else None,
        delay=0.5,
        mininterval=5.0 if is_log else 0.1,
        bar_format="{l_bar}{bar}| {elapsed} done, {remaining} left",
    ) as bar:
        for step in steps:
            yield step
            bar.update(int(position(step)) - bar.n if position else 1)


def in_parallel(work: Callable[[T], R], jobs: Sequence[T], description: str) -> Iterator[R]:
    """Yield `work(job)` for each job in order, with one thread for each core.

    Threads suffice because the decoders, NumPy, onnxruntime and scikit-learn's trees release the
    interpreter lock. BLAS is held to one thread meanwhile, so the cores are not oversubscribed
    and the results do not depend on their number.
    """
    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(core_count())
    try:
        with threadpool_limits(1):
            yield from track(pool.map(work, jobs), description, total=len(jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def working_ahead(work: Callable[[T], R], jobs: Iterator[T]) -> Iterator[R]:
    """`map(work, jobs)` on the free cores, holding only a few jobs at a time.

    The first few are done on this thread, since a short stream is over before threads would pay.
    """
    cores = free_cores()
    yield from map(work, islice(jobs, 4 if cores > 1 else None))
    if not (following := list(islice(jobs, 1))):
        return
    from threadpoolctl import threadpool_limits

    pending: deque[Future[R]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        for job in chain(following, jobs):
            pending.append(pool.submit(work, job))
            if len(pending) > cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def announce(message: str) -> None:
    """Say what is happening, where it is one long step with nothing to count."""
    from tqdm import tqdm

    tqdm.write(message, sys.stderr)
