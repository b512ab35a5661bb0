from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import numpy as np
import pytest
from simulated import write_rows

from soundmind import progress
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.screening.profiles import screen
from soundmind.io import read, recent
from soundmind.io.readers import numpy_files


@pytest.fixture
def parses(tmp_path, monkeypatch):
    """Counts how often each of four files is parsed, when no two fit in the budget."""
    rng, counts, load = np.random.default_rng(0), Counter(), numpy_files._load_npz
    for person in range(4):
        np.savez(tmp_path / f"{person}.npz", data=rng.standard_normal((2, 12 * 128)).cumsum(1))
    monkeypatch.setattr(recent, "BUDGET_BYTES", 0)
    monkeypatch.setattr(numpy_files, "_load_npz", lambda path: counts.update([path]) or load(path))
    return counts


def test_a_file_that_is_held_outlasts_others_and_then_goes(tmp_path, parses):
    first, second = (read(tmp_path / f"{person}.npz", rate=128) for person in range(2))
    parses.clear()
    with recent.holding(first.files):
        for recording in first, second, first, second, first:
            list(recording.blocks())
    assert parses[first.files[0]] == 1
    for recording in read(tmp_path / "2.npz", rate=128), first:
        list(recording.blocks())
    assert parses[first.files[0]] == 2


def test_screening_goes_file_by_file_and_answers_in_the_tables_order(tmp_path, monkeypatch, parses):
    monkeypatch.setattr(progress, "core_count", lambda: 1)
    rows = [
        {"path": f"{p}.npz", "label": "ab"[s % 2], "subject": p, "start": s, "stop": s + 1}
        for s in range(12)
        for p in range(4)
    ]
    dataset = load_dataset(write_rows(tmp_path / "study.csv", rows), DataOptions(rate=128))
    parses.clear()
    profiles = screen(dataset)
    assert list(parses.values()) == [1] * 4
    for item, profile in zip(dataset.items, profiles, strict=True):
        assert profile.quality.peak == pytest.approx(np.ptp(item.recording.data, axis=1) / 2)


def test_threads_wait_while_too_many_large_files_are_held(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "_MOST_HELD_BYTES", 25)
    inside = []

    def work(name):
        with recent.holding([tmp_path / name], expected_bytes=10):
            inside.append(name)
            sleep(0.002)
            seen = set(inside)
            inside.remove(name)
        return len(seen)

    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(work, "aabcdeffgh" * 3)) <= 2
