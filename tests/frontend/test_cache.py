import os

import numpy as np
import pytest
import simulated
import soundfile

from soundmind import InputError, cache_usage, clear_cache, features_table, read
from soundmind.cache import trimmed_afterwards
from soundmind.data.dataset import Item
from soundmind.frontend import cache
from soundmind.frontend.cache import extract_all
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.steps import versions


@pytest.fixture(autouse=True)
def entries(empty_cache):
    return lambda: list((empty_cache / "windows").iterdir())


def clip(path, label="calm"):
    soundfile.write(path, simulated.sound(np.random.default_rng(0), label, 3), 16_000)
    return read(path)


def extract(recordings, window_s=1):
    front_end = FrontEnd(
        modality="sound", rate=16_000, window_s=window_s, hop_s=window_s, steps=versions("timbre")
    )
    items = [Item(recording.name, recording, None) for recording in recordings]
    with trimmed_afterwards():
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
    clip(path, "tense")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    changed = read(path)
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


def test_short_files_are_extracted_together_but_kept_and_refused_singly(tmp_path, entries):
    trials = [
        clip(tmp_path / f"{n}.wav", label).span(0, 1) for n, label in enumerate(["calm", "tense"])
    ]
    together, owners = extract(trials)
    assert (owners, len(entries())) == ([0, 1], 2)
    clear_cache()
    alone = np.vstack([extract([trial])[0] for trial in trials])
    np.testing.assert_allclose(together, alone, rtol=1e-5, atol=1e-5)
    soundfile.write(tmp_path / "1.wav", np.linspace(-1, 1, 60_000), 8000)
    with pytest.raises(InputError, match=r"1\.wav has changed since") as refusal:
        extract(trials)
    assert "0.wav" not in str(refusal.value)


def test_a_file_that_changes_while_it_is_read_is_refused_and_not_kept(
    tmp_path, entries, monkeypatch
):
    recording, key = clip(tmp_path / "a.wav"), cache._key

    def overtaken(*arguments):
        found = key(*arguments)
        soundfile.write(tmp_path / "a.wav", np.linspace(-1, 1, 50_000), 16_000)
        return found

    monkeypatch.setattr(cache, "_key", overtaken)
    with pytest.raises(InputError, match="has changed since"):
        extract([recording])
    assert not entries()


@pytest.mark.parametrize(("owner", "moment"), [(cache, "_append"), (Extractor, "extract")])
def test_clearing_the_cache_under_a_run_does_it_no_harm(tmp_path, monkeypatch, owner, moment):
    recordings = [clip(tmp_path / "a.wav"), clip(tmp_path / "b.wav", "tense")]
    expected, _ = extract(recordings)
    clear_cache()
    calls, original = iter(range(4)), getattr(owner, moment)

    def after_clearing(*arguments):
        if next(calls, None) is not None:
            clear_cache()
        return original(*arguments)

    monkeypatch.setattr(owner, moment, after_clearing)
    np.testing.assert_array_equal(extract(recordings)[0], expected)


def test_the_limit_drops_what_was_used_longest_ago(tmp_path, entries, monkeypatch):
    recording = clip(tmp_path / "a.wav")
    first, second, third = (recording.span(start, start + 1) for start in range(3))
    extract([first])
    (kept,) = entries()
    extract([second])
    (dropped,) = set(entries()) - {kept}
    os.utime(kept, (1, 1))
    os.utime(dropped, (2, 2))
    monkeypatch.setenv("SOUNDMIND_CACHE_GB", str(2.5 * kept.stat().st_size / 1e9))
    extract([first])
    extract([third])
    assert kept.exists()
    assert not dropped.exists()
    assert len(entries()) == 2


def test_data_larger_than_the_limit_is_whole_and_leaves_nothing(tmp_path, monkeypatch):
    recordings = [clip(tmp_path / "a.wav"), clip(tmp_path / "b.wav", "tense")]
    expected, _ = extract(recordings)
    monkeypatch.setenv("SOUNDMIND_CACHE_GB", "0")
    np.testing.assert_array_equal(extract(recordings)[0], expected)
    assert cache_usage()["bytes"] == 0


@pytest.mark.parametrize("span_s", [1, 40])
def test_one_long_file_gives_the_same_bits_on_one_core_and_on_many(tmp_path, monkeypatch, span_s):
    soundfile.write(tmp_path / "a.wav", simulated.sound(np.random.default_rng(0), "", 80), 16_000)
    spans = [read(tmp_path / "a.wav").span(at, at + span_s) for at in range(0, 80, span_s)]
    found = []
    for cores in (1, 4):
        monkeypatch.setattr("soundmind.progress.core_count", lambda cores=cores: cores)
        clear_cache()
        found.append(extract(spans))
    np.testing.assert_equal(*found)


def test_a_file_that_changed_after_its_header_was_read_is_refused(tmp_path, entries):
    opened = clip(tmp_path / "a.wav")
    soundfile.write(tmp_path / "a.wav", np.linspace(-1, 1, 60_000), 8000)
    with pytest.raises(InputError, match="has changed since"):
        extract([opened])
    assert not entries()


def test_other_names_for_a_files_rows_are_not_served_the_old_features(tmp_path):
    np.save(tmp_path / "a.npy", simulated.eeg(np.random.default_rng(0), "calm"))
    table = simulated.write_rows(tmp_path / "study.csv", [{"path": "a.npy", "label": "calm"}])

    def features(names):
        return features_table(table, rate=128, channel_names=names.split())

    first, corrected = features("Fz Cz Pz ECG"), features("ECG Fz Cz Pz")
    clear_cache()
    assert corrected.equals(features("ECG Fz Cz Pz"))
    assert not corrected.equals(first)


def test_a_file_that_is_parsed_whole_is_parsed_again_though_its_date_is_put_back(tmp_path):
    path, samples = tmp_path / "a.npz", simulated.eeg(np.random.default_rng(0), "calm")
    np.savez(path, data=samples)
    before, first = path.stat(), read(path, rate=128).data
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        np.savez(path, data=2 * samples)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_allclose(read(path, rate=128).data, 2 * first)


def test_features_of_other_code_are_not_served(tmp_path, entries, monkeypatch):
    extract([recording := clip(tmp_path / "a.wav")])
    monkeypatch.setattr(cache, "source_digest", lambda: "edited")
    extract([recording])
    assert len(entries()) == 2
