"""Against a real scheduler and two worker processes on loopback."""

import gc
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import simulated
from runs import contents

import soundmind
from soundmind import InputError, SoundmindError
from soundmind.evaluation.fit import Fit
from soundmind.frontend.extractor import Extractor
from soundmind.jobs import cluster as cluster_module
from soundmind.jobs.cluster import connect

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def dask(folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    # Workers are told the cache's place by the run, and have a working folder of their own.
    environment = os.environ | {"SOUNDMIND_CACHE": str(folder / "unused"), "TMPDIR": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as own:
        try:
            yield own
        finally:
            own.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Cluster:
    def __init__(self, folder, stack):
        self._folder, self._stack, self.workers = folder, stack, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def fill(self):
        """Two living workers."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self._start("worker", self.address, "--nthreads=1", "--no-nanny"))
        with connect(self.address) as connected:
            wait_until(lambda: len(connected._client.nthreads()) == 2)
        return self

    def _start(self, *arguments):
        return self._stack.enter_context(dask(self._folder, *arguments))


@pytest.fixture(scope="module")
def _started(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def cluster(_started, empty_cache):
    return _started.fill()


def same_as_here(cluster, tmp_path, monkeypatch, data, **arguments):
    """Train on the cluster, where this process may do none of the work, and then here."""
    with monkeypatch.context() as patch:
        patch.setattr(Fit.run, "__code__", (lambda self: 1 / 0).__code__)
        patch.setattr(Extractor, "companion_identity", lambda *_: 1 / 0)
        soundmind.train(data, tmp_path / "there", cluster=cluster.address, **arguments)
    soundmind.clear_cache()
    soundmind.train(data, tmp_path / "here", **arguments)
    return contents(tmp_path / "there") == contents(tmp_path / "here")


def test_a_run_is_the_same_to_the_byte_when_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = simulated.write_study(Path("data"), "eeg", people=12)

    def kill_in_the_fits():
        wait_until(lambda: any((tmp_path / "cache" / "checkpoints").glob("[!.]*")))
        cluster.workers[0].kill()

    killer = threading.Thread(target=kill_in_the_fits)
    killer.start()
    assert same_as_here(cluster, tmp_path, monkeypatch, table)
    killer.join()
    assert cluster.workers[0].wait() < 0


def test_a_network_on_arrays_is_the_same_to_the_byte(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("soundmind.evaluation.scheduling.core_count", lambda: 1)
    settings = {"epochs": 2, "members": 1, "window_s": 2, "device": "cpu"}
    study = simulated.study("eeg", people=6)
    assert same_as_here(cluster, tmp_path, monkeypatch, model="eegnet", settings=settings, **study)


def test_the_job_that_a_worker_dies_in_is_done_by_the_other(cluster, tmp_path):
    def square(number):
        if number == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return number**2

    with connect(cluster.address) as connected:
        assert list(connected.map(square, range(8), "Testing")) == [n**2 for n in range(8)]
    wait_until(lambda: any(worker.poll() == 1 for worker in cluster.workers))


def test_workers_that_differ_from_this_machine_are_named(cluster, tmp_path, monkeypatch):
    with connect(cluster.address) as connected:
        connected._marker.unlink()
        with pytest.raises(SoundmindError, match=r"does not see the cache.*SOUNDMIND_CACHE"):
            list(connected.map(abs, [1], "Testing"))
        monkeypatch.setattr(cluster_module, "source_digest", lambda: "edited")
        with pytest.raises(SoundmindError, match="differs from this machine"):
            list(connected.map(abs, [1], "Testing"))


def test_an_address_without_a_scheduler_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in ("", " ", f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nonsense://"):
            with pytest.raises(InputError, match="address that the scheduler prints"):
                soundmind.train(**simulated.study("eeg"), output=tmp_path / "a", cluster=address)
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("port", ["closed", "silent", "a worker's"])
def test_a_refused_connection_leaves_nothing_running(cluster, monkeypatch, port):
    """A client that is left to the collector can deadlock the start of the next one."""
    with connect(cluster.address) as connected:
        worker, _ = connected._client.nthreads()
    before = set(threading.enumerate())
    if port != "a worker's":  # That one must be refused for its answer, not for being slow.
        monkeypatch.setattr(cluster_module, "_CONNECT_S", 0.2)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if port == "silent":
            own.listen()
        address = worker if port == "a worker's" else f"tcp://127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), connect(address):
            pass
        assert "IO loop" not in [thread.name for thread in set(threading.enumerate()) - before]
    gc.collect()  # A finaliser that fails does so here, and not in some later test.


def test_a_lost_scheduler_gives_one_message_and_no_traceback(tmp_path, caplog):
    with ExitStack() as stack:
        own = Cluster(tmp_path, stack)
        with connect(own.address) as connected:
            # Without workers the job waits, and that is when the scheduler goes.
            connected._has_workers = own.scheduler.kill
            with pytest.raises(SoundmindError, match="connection to the cluster was lost"):
                list(connected.map(abs, [1], "Testing"))
    assert not [record for record in caplog.records if record.exc_info]


def test_a_gpu_is_sought_only_where_the_fit_runs(cluster):
    options = {"model": "eegnet", "settings": {"device": "cuda:99"}, "cluster": cluster.address}
    with pytest.raises(InputError, match="no device cuda:99") as raised:
        soundmind.train(**simulated.study("eeg", people=6), **options)
    assert "_result" in [entry.name for entry in raised.traceback]
