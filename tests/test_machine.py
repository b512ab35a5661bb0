import threading

import numpy as np  # noqa: F401  (It loads BLAS.)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from soundmind import machine, progress


def test_the_limits_of_a_job_and_of_the_groups_above_it_count(tmp_path, monkeypatch):
    (tmp_path / "job" / "step").mkdir(parents=True)
    files = {
        "own": "0::/job/step",
        "job/memory.max": "1000000",
        "job/step/memory.max": "max",
        "job/cpu.max": "max 100000",
        "job/step/cpu.max": "250000 100000",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    assert machine.memory_bytes() == 1_000_000
    assert machine._core_quotas.__wrapped__() == [3]


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_job_that_outlives_a_failed_one_keeps_its_single_thread(monkeypatch):
    monkeypatch.setattr(progress, "core_count", lambda: 2)
    begun, seen = threading.Event(), []

    def work(number):
        if number == 0:
            begun.wait()
            raise KeyboardInterrupt
        begun.set()
        threading.Event().wait(0.2)
        seen.append(blas_threads())

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with pytest.raises(KeyboardInterrupt):
            list(progress.in_parallel(work, [0, 1], "Testing"))
        assert (seen, blas_threads()) == ([{1}], before)
