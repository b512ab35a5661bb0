"""What holds for every format."""

import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import edfio
import mne
import numpy as np
import pytest
import soundfile
from scipy.io import savemat

from soundmind.errors import InputError
from soundmind.io import is_recording, limits, read, recent


def raw(data):
    return mne.io.RawArray(data / 1e6, mne.create_info(len(data), 128, "eeg"), verbose="error")


WRITERS = {
    "a.edf": lambda path, data: edfio.Edf([edfio.EdfSignal(x, 128) for x in data]).write(path),
    "a.wav": lambda path, data: soundfile.write(path, data.T, 128, "FLOAT"),
    "a.mat": lambda path, data: savemat(path, {"data": data}),
    "a.npy": np.save,
    "a.npz": np.savez,
    "a.csv": lambda path, data: np.savetxt(path, data.T, "%.2f", ","),
    "a.fif": lambda path, data: raw(data).save(path, verbose="error"),
}


def write(folder, name, data):
    WRITERS[name](folder / name, data)
    return folder / name


@pytest.mark.parametrize("name", WRITERS)
def test_blocks_are_bounded_and_independent(tmp_path, monkeypatch, eeg, name):
    monkeypatch.setattr(limits, "BLOCK_VALUES", 300)
    write(tmp_path, name, eeg)
    monkeypatch.chdir(tmp_path)
    recording = read(name, rate=128)
    monkeypatch.chdir(tmp_path.parent)
    assert (recording.name, recording.files) == (name, (tmp_path / name,))

    for first, second in zip(recording.blocks(), recording.blocks(), strict=True):
        assert first.size <= 300
        first[:] = 0
        assert second.any()
    with ThreadPoolExecutor(4) as pool:
        seconds = pool.map(lambda start: recording.span(start, start + 1).data, range(8))
    np.testing.assert_allclose(np.hstack(list(seconds)), eeg, atol=0.01)


@pytest.mark.skipif(sys.platform != "linux", reason="counts open files in /proc")
@pytest.mark.parametrize("name", WRITERS)
def test_no_file_stays_open(tmp_path, eeg, name):
    recording = read(write(tmp_path, name, eeg), rate=128)
    assert recording.data.shape == eeg.shape
    assert tmp_path / name not in [link.resolve() for link in Path("/proc/self/fd").iterdir()]


@pytest.mark.parametrize("name", sorted(set(WRITERS) - {"a.edf"}))
@pytest.mark.parametrize(("value", "kind"), [(np.nan, "NaN"), (np.inf, "infinite")])
def test_a_value_that_is_no_number_is_located(tmp_path, eeg, name, value, kind):
    eeg[1, 320] = value
    recording = read(write(tmp_path, name, eeg), rate=128)
    assert recording.span(0, 2).data.shape == (3, 256)
    with pytest.raises(InputError, match=rf"{name} has .*{kind}.* {recording.channels[1]} at 2.5"):
        list(recording.span(2, 3).blocks())


def test_a_missing_value_among_trials_is_located_in_its_own(eeg):
    trials = np.stack([eeg] * 4)
    trials[2, 0, 64] = np.nan
    with pytest.raises(InputError, match=r"at 0\.500 s of trial 3\."):
        list(read(trials, rate=128).blocks())


def test_a_signal_of_a_few_values_is_told_from_its_rate(tmp_path):
    np.savez(tmp_path / "a.npz", data=np.ones((2, 3)), fs=128)
    assert read(tmp_path / "a.npz").data.shape == (2, 3)


def test_missing_values_in_a_bad_stretch_become_zero(eeg):
    eeg[:, 128:256] = np.nan
    recording = read(raw(eeg).set_annotations(mne.Annotations([1], [1], ["BAD_NAN"])))
    np.testing.assert_allclose(recording.data, np.nan_to_num(eeg))


@pytest.mark.parametrize("name", ["a.edf", "a.wav", "a.npy", "a.mat", "a.fif"])
def test_a_file_that_shrinks_or_goes_after_opening(tmp_path, eeg, name):
    path = write(tmp_path, name, eeg)
    recording = read(path, rate=128)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match=name):
        list(recording.blocks())
    path.unlink()
    with pytest.raises(InputError, match=name):
        list(recording.blocks())


@pytest.mark.parametrize(
    "suffix",
    [
        ".edf",
        ".gdf",
        ".vhdr",
        ".set",
        ".fif",
        ".xdf",
        ".mat",
        ".npy",
        ".npz",
        ".dat",
        ".csv",
        ".wav",
        ".mp3",
        ".m4a",
        ".pdf",
    ],
)
@pytest.mark.parametrize(
    "content", [b"", b"<html>Not found</html>", bytes(range(256)) * 9], ids=len
)
def test_rubbish_is_refused_by_name(tmp_path, suffix, content):
    (tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\{suffix} "):
        read(tmp_path / f"a{suffix}", rate=128)


def test_what_is_no_file(tmp_path):
    for source, cause in (tmp_path / "a.edf", "not exist"), (tmp_path, "not a file"), ([1], "list"):
        with pytest.raises(InputError, match=cause):
            read(source)


def test_a_recording_is_returned_as_it_is(eeg):
    recording = read(eeg, rate=128)
    assert read(recording) is recording


@pytest.mark.parametrize("name", ["a.mat", "a.npz", "a.csv"])
def test_a_file_too_large_to_read_whole(tmp_path, monkeypatch, eeg, name):
    monkeypatch.setattr(limits, "MAX_WHOLE_BYTES", 1000)
    with pytest.raises(InputError, match="must be read whole; the limit is"):
        read(write(tmp_path, name, eeg), rate=128)


@pytest.mark.parametrize("name", ["a.mat", "a.npz", "a.csv"])
def test_open_recordings_do_not_hold_their_samples(tmp_path, monkeypatch, eeg, name):
    monkeypatch.setattr(recent, "BUDGET_BYTES", 0)
    data = np.tile(eeg, 4)
    original = write(tmp_path, name, data)
    next(read(original, rate=128).blocks())
    tracemalloc.start()
    recordings = []
    for number in range(12):
        (tmp_path / f"{number}{name}").hardlink_to(original)
        recordings.append(read(tmp_path / f"{number}{name}", rate=128))
        next(recordings[-1].blocks())
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 6 * data.nbytes


def test_a_file_is_parsed_once_until_it_changes(tmp_path):
    path, calls = tmp_path / "a", []
    path.write_text("old")

    def parse(path):
        calls.append(path)
        return path.read_text()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: recent.parsed(parse, path), range(8))) == {"old"}
    path.write_text("newer")
    assert (recent.parsed(parse, path), len(calls)) == ("newer", 2)


def test_recordings_are_known_by_name():
    assert all(map(is_recording, ["a.EDF", "a.b.vhdr", "a.fif.gz", "s01.dat", "a.txt", "a.mp4"]))
    others = ["a.eeg", "a.vmrk", "a.fdt", "a.dat", "._a.wav", ".DS_Store", "README.md", "a.tar.gz"]
    assert not any(map(is_recording, others))


def test_edf_is_read_without_the_heavy_libraries(tmp_path, eeg):
    code = (
        "import sys, soundmind.io; soundmind.io.read(sys.argv[1]).data;"
        "print(*{'mne', 'pandas', 'scipy', 'av', 'h5py', 'soundfile'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, write(tmp_path, "a.edf", eeg)]
    assert subprocess.check_output(command, text=True).strip() == ""
