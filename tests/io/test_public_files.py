import csv

import mne
import numpy as np
import pytest

from soundmind.errors import InputError
from soundmind.io import read


def disagreements(folder, row):
    try:
        recording = read(folder / row["path"])
        data = recording.data
    except InputError as error:
        return [] if row["note"].startswith("refused") else [str(error)]
    checks = {
        "note": lambda note: not note.startswith("refused"),
        "rate": lambda rate: recording.rate == float(rate),
        "seconds": lambda seconds: abs(data.shape[1] / recording.rate - float(seconds)) < 0.01,
        "channels": lambda count: len(set(recording.channels)) == len(data) == int(count),
        "first_channel": lambda name: recording.channels[0] == name,
        "first_value_uv": lambda value: abs(data[0, 0] - float(value)) < 0.001,
    }
    return [f"{row['path']}: {key}" for key, ok in checks.items() if row[key] and not ok(row[key])]


def test_all_agree_with_their_known_readings(real_data):
    folder = real_data / "formats"
    with (folder / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 36
    assert [problem for row in rows for problem in disagreements(folder, row)] == []


@pytest.mark.parametrize("name", ["test.edf", "test.bdf", "chtypes_edf.edf", "test_utf8.edf"])
def test_edf_samples_are_those_of_mne(real_data, name):
    path = real_data / "formats" / "eeg" / name
    ours = read(path).data[:16]
    theirs = mne.io.read_raw(path, verbose="error").get_data()[:16] * 1e6
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_span_in_the_last_page_of_an_ogg_file(real_data):
    for path in sorted((real_data / "esc10").glob("*/*.ogg"))[::20]:
        recording = read(path)
        for start_s in 4.3, 4.6, 4.9:
            span = recording.span(start_s)
            np.testing.assert_array_equal(span.data, recording.data[:, span.offset :])
