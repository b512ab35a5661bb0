import threading

import pytest

from soundmind import progress


@pytest.mark.parametrize("cores", [1, 3])
def test_working_ahead_keeps_the_order_and_holds_few_jobs(cores, monkeypatch):
    monkeypatch.setattr(progress, "core_count", lambda: cores)
    taken, threads = [], set()

    def work(job):
        threads.add(threading.current_thread())
        return -job

    results = progress.working_ahead(work, (taken.append(job) or job for job in range(20)))
    for number, result in enumerate(results):
        assert result == -number
        assert len(taken) <= number + cores + 1
    assert number == 19
    assert (threads == {threading.current_thread()}) == (cores == 1)


def test_working_ahead_passes_an_error_on(monkeypatch):
    monkeypatch.setattr(progress, "core_count", lambda: 2)
    with pytest.raises(ZeroDivisionError):
        list(progress.working_ahead(lambda job: 1 / (job - 7), iter(range(9))))
