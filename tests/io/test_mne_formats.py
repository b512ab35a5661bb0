import struct

import mne
import numpy as np
import pytest
from scipy.io import savemat

from soundmind.errors import InputError
from soundmind.io import read
from soundmind.recording import Annotation

NAMES = ["FP1", "T3", "Cz"]


@pytest.fixture
def raw(eeg):
    stim = np.zeros(1024)
    stim[256:260] = 5
    info = mne.create_info([*NAMES, "heart", "STI 014"], 128, [*["eeg"] * 3, "ecg", "stim"])
    raw = mne.io.RawArray([*eeg / 1e6, eeg[0], stim], info, first_samp=640, verbose="error")
    return raw.set_annotations(mne.Annotations([4], [1], ["BAD_move"]))


def assert_is(recording, eeg):
    assert (recording.rate, recording.channels) == (128, ("Fp1", "T7", "Cz"))
    np.testing.assert_allclose(recording.data, eeg, atol=0.001)


@pytest.mark.parametrize("name", [None, "a_raw.fif", "a_raw.fif.gz"])
def test_raw(tmp_path, raw, eeg, name):
    if name:
        raw.save(tmp_path / name, verbose="error")
    recording = read(tmp_path / name if name else raw)
    assert_is(recording, eeg)
    assert recording.annotations == (Annotation(2, 2, "5"), Annotation(4, 5, "BAD_move"))
    assert recording.gaps == ((512, 640),)
    np.testing.assert_array_equal(raw.get_data(NAMES), eeg / 1e6)


@pytest.mark.parametrize("name", [None, "a-epo.fif", "trials.fif"])
def test_epochs(tmp_path, raw, eeg, name):
    events = np.array([[640, 0, 1], [768, 0, 2], [640 + 512, 0, 1]])
    epochs = mne.Epochs(raw, events, {"left": 1, "right": 2}, 0, 0.5, None, verbose="error")
    if name:
        epochs.save(tmp_path / name, verbose="error")
    recording = read(tmp_path / name if name else epochs)
    assert [trial.text for trial in recording.trials] == ["left", "right"]
    assert_is(recording.trial(2), eeg[:, 128:193])


def test_a_raw_without_channel_types(eeg):
    raw = mne.io.RawArray(eeg / 1e6, mne.create_info(NAMES, 128), verbose="error")
    assert_is(read(raw), eeg)
    np.testing.assert_array_equal(raw.get_data(), eeg / 1e6)


def test_a_fif_that_is_cut_short(tmp_path, raw):
    path = tmp_path / "a_raw.fif"
    raw.save(path, verbose="error")
    path.write_bytes(path.read_bytes()[:-4000])
    with pytest.raises(InputError, match="cut short"):
        read(path)


@pytest.fixture
def brainvision(tmp_path, eeg):
    eeg.T.astype("<f4").tofile(tmp_path / "a.eeg")
    (tmp_path / "a.vmrk").write_text(
        "Brain Vision Data Exchange Marker File, Version 1.0\n[Common Infos]\nDataFile=a.eeg\n"
        "[Marker Infos]\nMk1=New Segment,,1,1,0,20200102030405000000\nMk2=Stimulus,S  1,129,0,0\n"
        "Mk3=Bad Interval,,257,128,0\nMk4=New Segment,,513,1,0\n"
    )
    (tmp_path / "a.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=a.eeg\n"
        "MarkerFile=a.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=3\n"
        "DataPoints=1024\nSamplingInterval=7812.5\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        "[Channel Infos]\n" + "".join(f"Ch{i}={n},,1,uV\n" for i, n in enumerate(NAMES, 1))
    )
    return tmp_path / "a.vhdr"


def test_brainvision(brainvision, eeg):
    recording = read(brainvision)
    assert_is(recording, eeg)
    assert {path.suffix for path in recording.files} == {".vhdr", ".eeg", ".vmrk"}
    assert Annotation(1, 1, "Stimulus/S  1") in recording.annotations
    assert recording.gaps == ((256, 384), (512, 512))
    assert recording.recorded.isoformat() == "2020-01-02T03:04:05"


def test_brainvision_without_all_its_samples(brainvision):
    samples = brainvision.with_suffix(".eeg")
    with pytest.raises(InputError, match=r"Give a\.vhdr instead"):
        read(samples)
    samples.write_bytes(samples.read_bytes()[:1200])
    with pytest.raises(InputError, match="claims 1,024 samples, but it holds 100"):
        read(brainvision)
    samples.unlink()
    with pytest.raises(InputError, match=r"needs a\.eeg"):
        read(brainvision)


def write_eeglab(path, data, events, **fields):
    structure = {
        "data": data,
        "nbchan": 3,
        "pnts": 1024,
        "trials": 1,
        "srate": 128.0,
        "xmin": 0.0,
        "chanlocs": np.array([(name,) for name in NAMES], [("labels", object)]),
        "event": np.array(events, [("type", object), ("latency", float), ("duration", float)]),
    }
    savemat(path, {"EEG": structure | fields}, appendmat=False)
    return path


@pytest.mark.parametrize("is_one_file", [True, False])
def test_eeglab(tmp_path, eeg, is_one_file):
    if not is_one_file:
        eeg.T.astype("<f4").tofile(tmp_path / "a.fdt")
    events = [("go", 129, 0), ("boundary", 513, 300)]
    recording = read(write_eeglab(tmp_path / "a.set", eeg if is_one_file else "a.fdt", events))
    assert_is(recording, eeg)
    assert len(recording.files) == (1 if is_one_file else 2)
    assert recording.annotations[0] == Annotation(1, 1, "go")
    assert recording.gaps == ((512, 512),)


def test_epoched_eeglab(tmp_path, eeg):
    path = write_eeglab(
        tmp_path / "a.set",
        np.dstack([-eeg, eeg]),
        [("left", 1, 0), ("right", 1025, 0)],
        trials=2,
        xmax=1023 / 128,
        epoch=np.array([("left",), ("right",)], [("eventtype", object)]),
    )
    recording = read(path)
    assert [trial.text for trial in recording.trials] == ["left", "right"]
    assert_is(recording.trial(2), eeg)


def write_gdf(path, names, eeg):
    """GDF 1.25, with one record of 16-bit samples in hundredths of a microvolt."""
    n = len(names)
    header = struct.pack(
        "<8s160x16sq44xq3I", b"GDF 1.25", b"2020010203040500", 256 * (n + 1), 1, 8, 1, n
    )
    header += b"".join(name.encode().ljust(16) for name in names) + b" " * 80 * n
    header += b"uV".ljust(8) * n + struct.pack(f"<{2 * n}d", *[-100] * n, *[100] * n)
    header += struct.pack(f"<{2 * n}q", *[-10000] * n, *[10000] * n) + b" " * 80 * n
    header += struct.pack(f"<{2 * n}I", *[1024] * n, *[3] * n) + bytes(32 * n)
    events = struct.pack("<B3sIIH", 1, (128).to_bytes(3, "little"), 1, 129, 769)
    path.write_bytes(header + np.rint(eeg * 100).astype("<i2").tobytes() + events)
    return path


def test_gdf(tmp_path, eeg):
    recording = read(write_gdf(tmp_path / "a.gdf", NAMES, eeg))
    assert_is(recording, eeg)
    assert [(mark.start_s, mark.text) for mark in recording.annotations] == [(1, "769")]


def test_a_file_of_other_sensors_has_no_channels(tmp_path, eeg):
    recording = read(write_gdf(tmp_path / "a.gdf", ["ECG"], eeg[:1]))
    assert (recording.channels, recording.data.shape) == ((), (0, 1024))
