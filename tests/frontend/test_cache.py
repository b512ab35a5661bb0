import os

import numpy as np
import pytest
import simulated
import soundfile

from soundmind import read
from soundmind.data.dataset import Item
from soundmind.frontend.cache import extract_all
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.steps import versions


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path / "cache"))
    return lambda: list((tmp_path / "cache" / "windows").iterdir())


def clip(path, label="calm"):
    soundfile.write(path, simulated.sound(np.random.default_rng(0), label, 3), 16_000)
    return read(path)


def extract(recordings, window_s=1):
    front_end = FrontEnd(
        modality="sound", rate=16_000, window_s=window_s, hop_s=window_s, steps=versions("timbre")
    )
    items = [Item(recording.name, recording, None) for recording in recordings]
    arrays, owners = extract_all(Extractor(front_end, {}), items)
    return arrays["timbre"], owners.tolist()


def test_a_renamed_file_is_not_extracted_again(tmp_path, entries):
    first, _ = extract([clip(tmp_path / "a.wav")])
    (entry,) = entries()
    written = entry.stat().st_ino
    again, _ = extract([read((tmp_path / "a.wav").rename(tmp_path / "b.wav"))])
    np.testing.assert_array_equal(again, first)
    assert [path.stat().st_ino for path in entries()] == [written]


def test_a_changed_file_or_setting_is_never_served_stale(tmp_path):
    path = tmp_path / "a.wav"
    first, _ = extract([clip(path)])
    before = path.stat()
    changed = clip(path, "tense")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not np.allclose(extract([changed])[0], first)
    assert len(extract([changed], window_s=0.5)[0]) == 2 * len(first)


@pytest.mark.parametrize("spoil", [lambda b: b[:-5], lambda b: b"", lambda b: bytes(len(b))])
def test_an_entry_that_a_crash_spoilt_is_made_again(tmp_path, entries, spoil):
    first, _ = extract([clip(tmp_path / "a.wav")])
    (entry,) = entries()
    entry.write_bytes(spoil(entry.read_bytes()))
    np.testing.assert_array_equal(extract([read(tmp_path / "a.wav")])[0], first)


def test_spans_of_several_files_keep_their_own_windows(tmp_path):
    calm, tense = clip(tmp_path / "a.wav"), clip(tmp_path / "b.wav", "tense")
    spans = [calm.span(0, 1), tense.span(0, 2), calm.span(1, 3)]
    together, owners = extract(spans)
    for number, span in enumerate(spans):
        np.testing.assert_array_equal(together[np.equal(owners, number)], extract([span])[0])
