"""Arrays in memory, and in NumPy's, MATLAB's and DEAP's files."""

import pickle
from fractions import Fraction
from itertools import permutations

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from soundmind.errors import InputError
from soundmind.io import read
from soundmind.io.readers import deap, matlab
from soundmind.recording import Annotation


def save_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            array = np.atleast_2d(value)
            if array.dtype.kind == "U":
                cells = [
                    file.create_dataset(f"#refs#/{word}", data=np.array([list(map(ord, word))]).T)
                    for word in value
                ]
                for cell in cells:
                    cell.attrs["MATLAB_class"] = np.bytes_("char")
                file.create_dataset(name, data=[[c.ref for c in cells]], dtype=h5py.ref_dtype)
            else:
                file.create_dataset(name, data=array.T, compression="gzip")


def save_npz(path, variables):
    np.savez(path, **variables)


@pytest.fixture(params=[(".mat", savemat), (".mat", save_v73), (".npz", save_npz)])
def save(request, tmp_path):
    suffix, write = request.param

    def save(**variables):
        write(tmp_path / f"a{suffix}", variables)
        return tmp_path / f"a{suffix}"

    return save


def test_an_array_is_eeg_or_sound_by_its_rate(eeg):
    assert read(eeg, rate=128).modality == read(eeg[0], rate=3999).modality == "eeg"
    assert read(eeg, rate=4000).modality == read(eeg[0], rate=8, modality="sound").modality
    assert read(eeg, rate=5000, modality="eeg").data.dtype == np.float64
    assert read(eeg, rate=128).channels == ("ch1", "ch2", "ch3")


def test_integer_sound_has_full_scale_at_one():
    assert read(np.array([-32768, 16384], np.int16), rate=8000).data.tolist() == [[-1, 0.5]]
    assert read(np.array([0, 128], np.uint8), rate=8000).data.tolist() == [[-1, 0]]


def test_given_names_are_made_canonical_and_sorted_out(eeg):
    recording = read(eeg, rate=128, channel_names=["t3", "ECG", "CZ"])
    assert recording.channels == ("T7", "Cz")
    np.testing.assert_array_equal(recording.data, eeg[[0, 2]])


def test_trials_lie_end_to_end_with_breaks(eeg):
    trials = np.stack([eeg, -eeg, 2 * eeg])
    recording = read(trials, rate=173.61)
    assert recording.stretches() == [(0, 1024), (1024, 2048), (2048, 3072)]
    np.testing.assert_array_equal(recording.trial(2).data, -eeg)
    np.testing.assert_array_equal(recording.data, np.hstack(trials))


@pytest.mark.parametrize(
    ("array", "options", "cause"),
    [
        (np.zeros(9), {}, "no sampling rate"),
        (np.zeros(9), {"rate": 0}, "rate of 0 Hz"),
        (np.zeros((2, 2, 9)), {"rate": float("nan")}, "rate of nan Hz"),
        (np.zeros(0), {"rate": 1}, "no samples"),
        (np.zeros((0, 9)), {"rate": 1}, "no samples"),
        (np.zeros((5000, 2)), {"rate": 1}, "transpose"),
        (np.zeros((1, 1, 1, 9)), {"rate": 1}, "shape"),
        (np.zeros(9, complex), {"rate": 1}, "real numbers"),
        (np.zeros((2, 9)), {"rate": 1, "channel_names": ["Cz"]}, "2 channels, but .* gives 1"),
    ],
)
def test_unusable_arrays(array, options, cause):
    with pytest.raises(InputError, match=cause):
        read(array, **options)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_longer_axis_is_time(save, eeg, order):
    path = save(v41p=eeg.transpose(order), t=np.arange(1024.0))
    np.testing.assert_array_equal(read(path, rate=128).data, eeg)
    with pytest.raises(InputError, match=r"a\.\w+ has no sampling rate. Pass --rate"):
        read(path)


def test_a_files_own_rate_and_names_win(save, eeg):
    path = save(data=eeg, fs=250, ch_names=["FP1", "EOG", "Oz"])
    recording = read(path, rate=128, channel_names=["a", "b", "c"])
    assert (recording.rate, recording.channels) == (250, ("Fp1", "Oz"))


def test_matlabs_way_of_saving_sound(save, eeg):
    recording = read(save(y=eeg[0] / 100, Fs=8192))
    assert recording.modality == "sound"
    np.testing.assert_allclose(recording.span(0.1).data[0], eeg[0, 819:] / 100, atol=1e-7)


def test_labels_of_trials_and_of_samples(save, eeg):
    path = save(X=np.stack([eeg, eeg]), y=[2.0, 1.0], sfreq=128)
    assert [trial.text for trial in read(path).trials] == ["2", "1"]
    path = save(X=eeg, labels=np.arange(1024) // 512, sfreq=128)
    assert read(path).annotations == (Annotation(0, 4, "0"), Annotation(4, 8, "1"))


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (0, 2, 1)])
def test_names_show_the_order_of_three_axes(save, eeg, order):
    path = save(epochs=np.stack([eeg, -eeg]).transpose(order))
    recording = read(path, rate=128, channel_names=["C3", "Cz", "C4"])
    np.testing.assert_array_equal(recording.trial(2).data, -eeg)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_labels_show_the_order_of_three_axes(save, eeg, order):
    path = save(X=np.stack([eeg, -eeg]).transpose(order), y=[5, 6], fs=128)
    recording = read(path)
    assert [trial.text for trial in recording.trials] == ["5", "6"]
    np.testing.assert_array_equal(recording.trial(2).data, -eeg)


def test_the_user_names_the_labels(save, eeg):
    path = save(X=np.stack([eeg, -eeg]), y=[5, 6], hand=[1, 0], fs=128)
    assert [trial.text for trial in read(path, label_column="hand").trials] == ["1", "0"]
    with pytest.raises(InputError, match=r"no variable foot.*hand"):
        read(path, label_column="foot")


@pytest.mark.parametrize("names", [None, ["C3", "Cz", "C4", "Trigger"]])
def test_a_trigger_row_gives_events(save, eeg, names):
    codes = np.zeros(1024)
    codes[128:140], codes[512] = 1, 2
    recording = read(save(data=np.vstack([eeg, codes])), rate=128, channel_names=names)
    np.testing.assert_array_equal(recording.data, eeg)
    assert recording.annotations == (Annotation(1, 1, "1"), Annotation(4, 4, "2"))
    assert len(read(np.vstack([eeg, codes]), rate=128, channels=["ch4"]).channels) == 4
    assert len(read(np.vstack([eeg, 0 * codes]), rate=128).channels) == 4


def save_v73_runs(path, runs):
    with h5py.File(path, "w", userblock_size=512) as file:
        groups = [file.create_group(f"#refs#/{number}") for number in range(len(runs))]
        for group, run in zip(groups, runs, strict=True):
            for name, value in run.items():
                group[name] = np.atleast_2d(value).T
        file.create_dataset("data", data=[[group.ref for group in groups]], dtype=h5py.ref_dtype)


def save_structures(path, runs):
    rows = [tuple(run.values()) for run in runs]
    savemat(path, {"data": np.array(rows, [(name, object) for name in runs[0]])})


@pytest.mark.parametrize(
    "write", [lambda path, runs: savemat(path, {"data": runs}), save_structures, save_v73_runs]
)
def test_runs_are_joined_with_a_break(tmp_path, eeg, write):
    runs = [
        {"X": eeg.T, "trial": np.array([129, 385]), "y": np.array([1, 2]), "fs": 128},
        {"X": -eeg.T[:640], "trial": np.array([1, 257]), "y": np.array([2, 1]), "fs": 128},
    ]
    write(tmp_path / "a.mat", runs)
    recording = read(tmp_path / "a.mat")
    np.testing.assert_array_equal(recording.data, np.hstack([eeg, -eeg[:, :640]]))
    assert recording.gaps == ((1024, 1024),)
    marks = [(mark.start_s, mark.stop_s, mark.text) for mark in recording.annotations]
    assert marks == [(1, 3, "1"), (3, 5, "2"), (8, 10, "2"), (10, 12, "1")]


def test_cells_of_unequal_length_are_trials(tmp_path, eeg):
    cells = np.empty(2, object)
    cells[:] = [eeg, -eeg[:, :64]]
    savemat(tmp_path / "a.mat", {"data": cells, "labels": [3, 4], "fs": 128})
    recording = read(tmp_path / "a.mat")
    assert [trial.text for trial in recording.trials] == ["3", "4"]
    np.testing.assert_array_equal(recording.trial(2).data, -eeg[:, :64])


def test_doubt_is_refused(save, eeg):
    with pytest.raises(InputError, match=r"several arrays .*: closed, open"):
        read(save(closed=eeg, open=eeg), rate=128)
    with pytest.raises(InputError, match="which axis"):
        read(save(data=np.dstack([eeg, eeg])), rate=128)
    with pytest.raises(InputError, match="no array of samples"):
        read(save(fs=128))


def test_eeglab_and_fieldtrip_structures(tmp_path, eeg):
    places = np.array([("C3",), ("Cz",), ("C4",)], [("labels", object)])
    savemat(tmp_path / "a.mat", {"EEG": {"data": eeg, "srate": 200, "chanlocs": places}})
    trials = np.empty(2, object)
    trials[:] = [eeg, -eeg]
    names = np.array(["C3", "Cz", "C4"], object)
    savemat(tmp_path / "b.mat", {"ft": {"trial": trials, "fsample": 200, "label": names}})
    for recording in read(tmp_path / "a.mat"), read(tmp_path / "b.mat").trial(1):
        assert (recording.rate, recording.channels) == (200, ("C3", "Cz", "C4"))
        np.testing.assert_array_equal(recording.data, eeg)


def test_dresden_trials_are_read_a_slab_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(matlab, "_SLAB_VALUES", 3 * 56 * 385)
    trials = np.random.default_rng(0).integers(-99, 99, (7, 56, 385)).astype(np.float32)
    save_v73(tmp_path / "d1.mat", {"d1": trials})
    recording = read(tmp_path / "d1.mat", rate=256)
    for number in 7, 3, 4:
        np.testing.assert_array_equal(recording.trial(number).data, trials[number - 1])


def test_a_block_may_lie_across_slabs(tmp_path, monkeypatch, eeg):
    monkeypatch.setattr(matlab, "_SLAB_VALUES", 300)
    for name, data in ("rows.mat", eeg), ("columns.mat", eeg.T), ("one.mat", eeg[0]):
        save_v73(tmp_path / name, {"data": data})
        span = read(tmp_path / name, rate=128).span(1, 7).data
        np.testing.assert_array_equal(span, eeg[: len(span), 128:896])


def test_npy(tmp_path, eeg):
    path = tmp_path / "a.npy"
    np.save(path, eeg.T)
    np.testing.assert_array_equal(read(path, rate=128).span(1, 2).data, eeg[:, 128:256])
    path.write_bytes(path.read_bytes()[:-800])
    with pytest.raises(InputError, match="claims 3,072 values, but it holds 2,972"):
        read(path, rate=128)


def test_numpy_files_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", {"data": 1})
    np.savez(tmp_path / "a.npz", data=np.array([{}, {}]))
    for name in "a.npy", "a.npz":
        with pytest.raises(InputError, match="object"):
            read(tmp_path / name, rate=128)


@pytest.mark.parametrize("suffix", [".dat", ".mat"])
def test_deap(tmp_path, suffix):
    rng = np.random.default_rng(0)
    content = {"data": rng.normal(size=(40, 40, 16)), "labels": rng.uniform(1, 9, (40, 4))}
    path = tmp_path / f"s01{suffix}"
    if suffix == ".mat":
        savemat(path, content)
    else:
        path.write_bytes(pickle.dumps(content, 2).replace(b"numpy._core", b"numpy.core"))
    recording = read(path)
    assert (recording.format, recording.rate, len(recording.trials)) == ("DEAP", 128, 40)
    assert recording.channels[:2] + recording.channels[-1:] == ("Fp1", "AF3", "O2")
    np.testing.assert_array_equal(recording.trial(40).data, content["data"][39, :32])
    np.testing.assert_array_equal(deap.ratings(path), content["labels"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps({"data": Fraction(1, 2)}), "would run fractions.Fraction"),
        (pickle.dumps([1]), "not one of DEAP's"),
        (b"1 2 3", "not one of DEAP's"),
    ],
)
def test_other_dat_files_are_refused(tmp_path, content, cause):
    (tmp_path / "s01.dat").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "s01.dat")
