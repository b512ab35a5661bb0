"""Long work: spread over the cores, with a progress bar on standard error."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, TypeVar

from soundmind.machine import core_count
from soundmind.phrases import printable

T = TypeVar("T")
R = TypeVar("R")

_KEPT_BYTES = 2**24
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []
_blas_users = 0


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
    # Once glibc has freed a block this large, it keeps such memory instead of mapping it anew.
    bytes(_KEPT_BYTES)
    # Jobs that Ctrl-C finds running are finished under the limit, as their results may be kept.
    with one_blas_thread(), ThreadPoolExecutor(core_count()) as pool:
        try:
            yield from track(pool.map(partial(_limited, work), jobs), description, total=len(jobs))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def one_blas_thread(*, look_for_libraries: bool = True) -> Iterator[None]:
    """The limit belongs to the process, so it is lifted when the last thread leaves this block."""
    global _blas_users
    with _blas_lock:
        if look_for_libraries or not _blas_users:
            _blas_limits.append(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            while _blas_limits and not _blas_users:
                _blas_limits.pop().restore_original_limits()


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """The search takes milliseconds, and can find more only once further modules are imported."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _limited(work: Callable[[T], R], job: T) -> R:
    """A second Ctrl-C leaves the pool's block while its threads are still at work."""
    with one_blas_thread(look_for_libraries=False):
        return work(job)


def working_ahead(work: Callable[[T], R], jobs: Iterator[T]) -> Iterator[R]:
    """`map(work, jobs)` on the free cores, holding only a few jobs at a time.

    The first few are done on this thread, since a short stream is over before threads would pay.
    """
    cores = free_cores()
    yield from map(work, islice(jobs, 4 if cores > 1 else None))
    if not (following := list(islice(jobs, 1))):
        return
    pending: deque[Future[R]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(cores) as pool:
        for job in chain(following, jobs):
            pending.append(pool.submit(work, job))
            if len(pending) > cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def announce(message: str) -> None:
    """Say what is happening, where it is one long step with nothing to count."""
    from tqdm import tqdm

    tqdm.write(printable(message), sys.stderr)
