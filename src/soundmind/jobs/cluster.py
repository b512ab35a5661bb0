"""Jobs on a Dask cluster whose workers share this machine's cache folder."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from soundmind import __version__
from soundmind.cache import Scratch
from soundmind.errors import InputError, SoundmindError, import_extra
from soundmind.progress import announce, track

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_S = 10


@contextmanager
def connect(address: str | None) -> Iterator["Cluster | None"]:
    """The cluster of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "cluster")
    advice = "Give the address that the scheduler prints, as in tcp://10.0.0.5:8786."
    # Given none, Dask would start a cluster of its own or take one from its configuration.
    if not (isinstance(address, str) and address.strip()):
        raise InputError(f"{address!r} is no address of a cluster. {advice}")
    try:
        client = distributed.Client(address.strip(), timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. {advice}") from error
    marker = Scratch()
    try:
        with client:
            if not client.nthreads():
                announce(f"Waiting for a worker to join {address}.")
            yield Cluster(client, marker.path)
    finally:
        marker.discard()


class Cluster:
    def __init__(self, client: Any, marker: Path) -> None:
        self._client, self._marker = client, marker

    def map(self, work: Callable[[T], R], jobs: Sequence[T], description: str) -> Iterator[R]:
        """Yield `work(job)` for each job in order. Each worker is sent `work` once."""
        import cloudpickle
        import dask
        from distributed import KilledWorker

        client, checks, name = self._client, (__version__, self._marker), uuid4().hex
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
                yield future.result()
        except KilledWorker as error:
            raise SoundmindError(
                "Every worker that took up one of the jobs died. Give the workers more memory, and "
                "run the same command again to resume."
            ) from error
        except CancelledError as error:
            raise SoundmindError(
                "The connection to the cluster was lost. Run the same command again to resume."
            ) from error


def _load(pickled: bytes, version: str, marker: Path) -> Any:
    # Asked for each job, because workers can join at any time.
    if version != __version__:
        raise SoundmindError(
            f"A worker has soundmind {__version__} and this machine has {version}. Install the "
            "same version everywhere."
        )
    if not marker.exists():
        raise SoundmindError(
            f"A worker does not see the cache, {marker.parents[1]}. Set SOUNDMIND_CACHE to a "
            "folder that every machine has at the same path."
        )
    return pickle.loads(pickled)


def _run(job: bytes, work: Callable[[Any], R], checks: tuple[str, Path]) -> R:
    from threadpoolctl import threadpool_limits

    loaded = _load(job, *checks)
    # As in a local run. It is not undone, since the worker's other threads may be at work.
    threadpool_limits(1)
    return work(loaded)
