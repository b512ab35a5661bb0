from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from time import sleep

import pytest

from soundmind.learn.ridge.solver import Allowance


def test_threads_never_hold_more_than_there_is_and_oversized_work_runs_alone():
    allowance, holding = Allowance(10), []

    def work(wanted):
        with allowance.reserve(wanted):
            holding.append(wanted)
            sleep(0.002)
            seen = list(holding)
            holding.remove(wanted)
        return seen

    with ThreadPoolExecutor(8) as pool:
        for seen in pool.map(work, [4, 3, 25, 6, 1, 9] * 4):
            assert sum(seen) <= 10 or seen == [25]


def test_work_that_fits_runs_at_once_even_after_a_failure():
    allowance, meeting = Allowance(10), Barrier(2, timeout=30)
    with pytest.raises(ZeroDivisionError), allowance.reserve(5):
        raise ZeroDivisionError

    def work(wanted):
        with allowance.reserve(wanted):
            return meeting.wait()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(work, [5, 5])) == [0, 1]
