import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from soundmind import progress
from soundmind.errors import InputError
from soundmind.signal.batches import checked_signals, map_rows
from soundmind.signal.sifting import emd

MANY = np.random.default_rng(0).normal(size=(7, 111, 200))


def ends(rows):
    return rows[:, [0, -1]]


@pytest.mark.parametrize("cores", [1, 2, 64])
@pytest.mark.parametrize("signals", [MANY, MANY[0, 0], MANY[:0], MANY.T, MANY.reshape(2, -1)])
def test_leading_axes_pass_through_in_order(monkeypatch, cores, signals):
    monkeypatch.setattr(progress, "core_count", lambda: cores)
    np.testing.assert_array_equal(map_rows(ends, signals), signals[..., [0, -1]], strict=True)


@pytest.mark.parametrize("signals", [MANY[0], MANY, MANY.astype(np.int16).T])
def test_a_kernel_gets_a_small_float64_copy(signals):
    def check(rows):
        assert rows.dtype == np.float64
        assert rows.flags.carray
        assert rows.size < MANY.size / 2
        assert not np.shares_memory(rows, signals)
        return ends(rows)

    map_rows(check, signals)


def test_the_main_thread_uses_every_core(monkeypatch):
    monkeypatch.setattr(progress, "core_count", lambda: 3)
    together = threading.Barrier(3, timeout=60)
    places = []

    def meet(rows):
        if len(rows):
            places.append(together.wait())
        return ends(rows)

    map_rows(meet, MANY)
    assert sorted(places) == [0, 1, 2]


def test_a_worker_starts_no_threads_of_its_own():
    def thread_of(rows):
        return np.full(len(rows), threading.get_ident())

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(threading.get_ident).result()
        assert (pool.submit(map_rows, thread_of, MANY).result() == worker).all()


def test_kernels_can_run_in_several_threads_at_once():
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(emd, MANY)), emd(MANY))


def test_an_error_in_a_kernel_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_rows(lambda rows: ends(rows) if not len(rows) else 1 / 0, MANY)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[1, 2], [3, np.inf]], r"at \[1, 1\] is inf"),
        ([1j, 2j], "real numbers, not complex128"),
        (["1", "2"], "real numbers"),
        (3.0, r"shape is \(\)"),
        ([[1], [2]], r"2 or more samples along the last axis, but the shape is \(2, 1\)"),
    ],
)
def test_bad_signals_are_explained(x, message):
    with pytest.raises(InputError, match=f"^Testing needs .*{message}"):
        checked_signals(x, "Testing", min_samples=2)
