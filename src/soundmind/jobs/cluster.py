"""Jobs on a Dask cluster whose workers share this machine's cache folder."""

import asyncio
import logging
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from soundmind.cache import Scratch
from soundmind.errors import InputError, SoundmindError, import_extra
from soundmind.jobs.checkpoints import source_digest
from soundmind.progress import announce, one_blas_thread, track

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_S, _LOOK_S = 10, 2


@contextmanager
def connect(address: str | None) -> Iterator["Cluster | None"]:
    """The cluster of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    with _client(address) as client:
        marker = Scratch()
        try:
            yield Cluster(client, marker.path)
        finally:
            marker.discard()


@contextmanager
def _client(address: str) -> Iterator[Any]:
    """A connected client, which is closed whole even if it never connects.

    One that Dask's constructor gives up on closes itself whenever it is collected, and deadlocks
    the client that may be starting at that moment.
    """
    distributed = import_extra("distributed", "cluster")
    advice = "Give the address that the scheduler prints, as in tcp://10.0.0.5:8786."
    # Given none, Dask would start a cluster of its own or take one from its configuration.
    if not (isinstance(address, str) and address.strip()):
        raise InputError(f"{address!r} is no address of a cluster. {advice}")

    class Client(distributed.Client):  # type: ignore[name-defined]
        def start(self, **options: Any) -> None:
            # `close` leaves the loop's thread running once a connection has failed or is lost.
            cleanup.callback(self._loop_runner.stop)
            cleanup.callback(self.close)
            # `timeout` does not cover a port that accepts and then says nothing.
            super().start(callback_timeout=1.5 * _CONNECT_S, **options)

    def is_news(record: logging.LogRecord) -> bool:
        """Dask logs a traceback when closing cancels its search for a lost scheduler."""
        return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))

    with ExitStack() as cleanup:
        log = logging.getLogger("distributed.client")
        log.addFilter(is_news)
        cleanup.callback(log.removeFilter, is_news)
        try:
            client = Client(address.strip(), timeout=_CONNECT_S, set_as_default=False)
        except Exception as error:  # What answers at a wrong port can cause any.
            raise InputError(f"No Dask scheduler answers at {address}. {advice}") from error
        yield client


class Cluster:
    def __init__(self, client: Any, marker: Path) -> None:
        self._client, self._marker = client, marker

    def map(
        self, work: Callable[[T], R], jobs: Sequence[T], description: str
    ) -> Generator[R, None, None]:
        """Yield `work(job)` for each job in order. Each worker is sent `work` once."""
        import cloudpickle
        import dask
        from distributed import KilledWorker
        from distributed.comm.core import CommClosedError

        client, checks, name = self._client, (source_digest(), self._marker), uuid4().hex
        try:
            # Scattered data would be lost with its worker; what the scheduler holds is not.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
                shared = client.submit(_load, cloudpickle.dumps(work), *checks, key=f"load-{name}")
                futures = client.map(
                    _run,
                    [cloudpickle.dumps(job) for job in jobs],
                    key=[f"soundmind-{name}-{number}" for number in range(len(jobs))],
                    work=shared,
                    checks=checks,
                )
            for future in track(futures, description):
                yield self._result(future)
        except KilledWorker as error:
            raise SoundmindError(
                "Every worker that took up one of the jobs died. Give the workers more memory, and "
                "run the same command again to resume."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise SoundmindError(
                "The connection to the cluster was lost. Run the same command again to resume."
            ) from error

    def _result(self, future: Any) -> Any:
        has_said = False
        while not future.done():
            with suppress(TimeoutError):
                future.exception(_LOOK_S)
            if not (future.done() or has_said or self._has_workers()):
                announce("Waiting for a worker to join the cluster.")
                has_said = True
        return future.result()

    def _has_workers(self) -> bool:
        # A lost scheduler shows in the job's own outcome.
        with suppress(Exception):
            return bool(self._client.nthreads())
        return True


def _load(pickled: bytes, source: str, marker: Path) -> Any:
    # Asked for each job, because workers can join at any time.
    if source != source_digest():
        raise SoundmindError(
            "A worker's soundmind differs from this machine's. Install the same one everywhere, "
            "and start the workers again."
        )
    if not marker.exists():
        raise SoundmindError(
            f"A worker does not see the cache, {marker.parents[1]}. Set SOUNDMIND_CACHE to a "
            "folder that every machine has at the same path."
        )
    return pickle.loads(pickled)


def _run(job: bytes, work: Callable[[Any], R], checks: tuple[str, Path]) -> R:
    loaded = _load(job, *checks)
    with one_blas_thread():
        return work(loaded)
