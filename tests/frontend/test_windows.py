import re
from pathlib import Path

import numpy as np
import pytest

from soundmind.frontend import windows
from soundmind.frontend.windows import read_rows
from soundmind.rows import rows_by

MAPS = Path("/proc/self/smaps")


@pytest.fixture
def records(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "_MOST_RESIDENT_BYTES", 0)
    monkeypatch.setattr(windows, "_HUGE_PAGE_BYTES", 2**13)
    values = np.zeros(500, [("number", int), ("wide", np.float32, 1000)])
    values["number"], values["wide"] = np.arange(500), np.arange(500)[:, None]
    np.save(tmp_path / "records.npy", values)
    return tmp_path / "records.npy"


@pytest.mark.skipif(not MAPS.exists(), reason="Only Linux says what is resident.")
def test_rows_of_a_large_file_are_read_without_staying_in_memory(records):
    wide = np.load(records, mmap_mode="r").view(np.ndarray)["wide"]
    rows = np.random.default_rng(0).permutation(500)[:333]
    np.testing.assert_array_equal(read_rows(wide, rows)[:, -1], rows)
    resident_kb = re.search(rf"{re.escape(str(records))}.*?Rss:\s+(\d+)", MAPS.read_text(), re.S)
    assert resident_kb[1] == "0"


def test_changes_to_a_private_mapping_are_not_lost_by_reading(records):
    numbers = np.load(records, mmap_mode="c")["number"]
    numbers[:] = 7
    assert (read_rows(numbers, np.arange(500)) == 7).all()
    assert (numbers == 7).all()


def test_rows_are_gathered_by_key():
    assert [rows.tolist() for rows in rows_by(np.array([5, 2, 5, 9]))] == [[1], [0, 2], [3]]
    assert rows_by(np.array([], int)) == []
