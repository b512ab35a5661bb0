import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from soundmind import InputError
from soundmind.jobs import processes
from soundmind.jobs.processes import in_processes


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(processes, "PATIENCE_S", 0)


def shared_with_a_helper(folder, in_helper):
    """Four jobs that give their number and process. This process waits until a helper takes one."""
    parent, taken = os.getpid(), folder / "taken"

    def job(number):
        if os.getpid() != parent:
            taken.touch()
            in_helper()
        deadline = time.monotonic() + 60
        while not taken.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        return number, os.getpid()

    return in_processes([partial(job, number) for number in range(4)], "Testing", count=2)


def test_results_come_in_order_from_both_processes(tmp_path):
    numbers, pids = zip(*shared_with_a_helper(tmp_path, lambda: None), strict=True)
    assert numbers == (0, 1, 2, 3)
    (helper,) = set(pids) - {os.getpid()}
    assert not psutil.pid_exists(helper)


def test_the_job_of_a_killed_helper_is_done_here(tmp_path):
    results = shared_with_a_helper(tmp_path, lambda: os._exit(9))
    assert results == [(number, os.getpid()) for number in range(4)]
    assert (tmp_path / "taken").exists()


def test_a_helpers_error_is_raised_as_itself(tmp_path):
    def refuse():
        raise InputError("no good")

    with pytest.raises(InputError, match="no good"):
        shared_with_a_helper(tmp_path, refuse)


def test_a_helper_ends_with_its_killed_parent_and_never_runs_the_users_script(tmp_path):
    (tmp_path / "script.py").write_text("""
import os, time
from soundmind.jobs import processes
processes.PATIENCE_S = 0
print("started", flush=True)
processes.in_processes([lambda: (print(os.getpid(), flush=True), time.sleep(100))] * 2, "", count=2)
""")
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        _, *pids = (parent.stdout.readline() for _ in range(3))
        assert len(set(map(int, pids))) == 2
        parent.kill()
        # The pipe closes only when the helper has ended too.
        assert parent.communicate(timeout=60)[0] == b""


def test_a_helper_that_grows_is_kept(tmp_path):
    parent, taken = os.getpid(), tmp_path / "taken"
    taken.touch()

    def job():
        if os.getpid() == parent:
            deadline = time.monotonic() + 60
            while taken.read_text() != ".." and time.monotonic() < deadline:
                time.sleep(0.01)
        else:
            sys.ballast = b"x" * 400_000_000
            # The executor looks at a process's memory at most once a second.
            time.sleep(1.1)
            with taken.open("a") as file:
                file.write(".")
        return os.getpid()

    assert len(set(in_processes([job] * 3, "Testing", count=2))) == 2
