import struct

import mne
import numpy as np
import pytest
from scipy.io import savemat

from soundmind.errors import InputError
from soundmind.io import is_recording, read
from soundmind.io.readers.mne_formats import MNE_READERS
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
    assert read(brainvision).n_samples == 100
    assert "claims 8 s" in read(brainvision).findings[0].message
    brainvision.write_text(brainvision.read_text().replace("MULTIPLEXED", "VECTORIZED"))
    with pytest.raises(InputError, match="claims 1,024 samples, but it holds 100"):
        read(brainvision)
    samples.unlink()
    with pytest.raises(InputError, match=r"needs a\.eeg"):
        read(brainvision)


def test_brainvision_renamed(brainvision, eeg):
    for suffix in ".eeg", ".vmrk", ".vhdr":
        renamed = brainvision.with_suffix(suffix).rename(brainvision.with_name(f"b{suffix}"))
    recording = read(renamed)
    assert_is(recording, eeg)
    assert Annotation(1, 1, "Stimulus/S  1") in recording.annotations


def test_brainvision_comments(brainvision):
    markers = brainvision.with_suffix(".vmrk")
    added = "Mk5=Comment,BAD_blink,769,64,0\nMk6=Comment,左手,900,1,0\n"
    markers.write_bytes(markers.read_bytes() + added.encode("gbk"))
    assert read(brainvision).gaps[-1] == (768, 832)
    assert read(brainvision, encoding="gbk").annotations[-1].text == "Comment/左手"
    with pytest.raises(InputError, match="--encoding"):
        list(read(brainvision).annotations)


@pytest.mark.parametrize(
    ("types", "kept"),
    [
        ({"front": "eeg", "Cz": "eeg", "AUX": "eeg", "ECG": "eeg"}, ("front", "Cz")),
        ({"Alpha": "eeg", "Cz": "eeg", "Fp1": "eog", "ECG": "eeg"}, ("Alpha", "Cz")),
        ({"1Z": "misc", "2LB": "misc", "M1": "misc", "Cz": "misc"}, ("1Z", "2LB", "M1", "Cz")),
        ({"front": "misc", "M1": "misc"}, ("front", "M1")),
    ],
)
def test_stated_types_and_named_channels_win_over_names(types, kept):
    info = mne.create_info(list(types), 128, list(types.values()))
    raw = mne.io.RawArray(np.zeros((len(types), 128)), info, verbose="error")
    assert read(raw).channels == kept
    assert read(raw, channels=list(types)).channels == tuple(types)


def test_the_same_code_on_two_trigger_lines(eeg):
    lines = np.zeros((2, 1024))
    lines[0, 128] = lines[1, 256] = 1
    info = mne.create_info(["Cz", "left", "right"], 128, ["eeg", "stim", "stim"])
    recording = read(mne.io.RawArray([eeg[0], *lines], info, verbose="error"))
    assert [mark.text for mark in recording.annotations] == ["left/1", "right/1"]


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
        [("fixation", 10, 0), ("left", 129, 0), ("right", 1153, 0), ("press", 1200, 0)],
        trials=2,
        xmin=-1.0,
    )
    recording = read(path)
    assert [trial.text for trial in recording.trials] == ["left", "right"]
    assert_is(recording.trial(2), eeg)


def test_eeglab_with_numbers_for_events_and_types_for_channels(tmp_path, eeg):
    places = [("front", "EEG"), ("Fp1", "EOG"), ("Cz", np.zeros(0))]
    path = write_eeglab(
        tmp_path / "a.set",
        eeg,
        [(1.0, 129, 0), (-99.0, 511.5, 300)],
        chanlocs=np.array(places, [("labels", object), ("type", object)]),
    )
    recording = read(path)
    assert (recording.channels, recording.gaps) == (("front", "Cz"), ((511, 511),))
    assert [mark.text for mark in recording.annotations] == ["1"]


def write_egi(folder, eeg):
    header = struct.pack(">i6hi5hih", 4, 2020, 1, 2, 3, 4, 5, 0, 128, 3, 1, 0, 0, 1024, 2)
    events = np.zeros((2, 1024))
    events[0, 128] = events[1, 256] = 1
    samples = np.vstack([eeg, events]).T.astype(">f4")
    (folder / "a.raw").write_bytes(header + b"faceDIN1" + samples.tobytes())
    return folder / "a.raw", ["face", "DIN1"]


def write_persyst(folder, eeg):
    np.rint(eeg.T * 100).astype("<i2").tofile(folder / "a.dat")
    (folder / "a.lay").write_text(
        "[FileInfo]\nFile=a.dat\nFileType=Interleaved\nSamplingRate=128\nHeaderLength=0\n"
        "Calibration=0.01\nWaveformCount=3\nDataType=0\n[ChannelMap]\nFp1=1\nT3=2\nCz=3\n"
        "[Patient]\nSex=m\nHand=r\nBirthDate=01/02/90\nTestDate=01/02/2020\nTestTime=03:04:05\n"
        "[Comments]\n1.0,2.0,0,65542,seizure\n"
    )
    return folder / "a.lay", ["seizure"]


def write_nicolet(folder, eeg):
    np.rint(eeg.T * 100).astype("<i2").tofile(folder / "a.data")
    (folder / "a.head").write_text(
        "start_ts=2020-01-02 03:04:05.000\nnum_samples=1024\nsample_freq=128\n"
        "conversion_factor=0.01\nnum_channels=3\nelec_names=[FP1,T3,CZ]\n"
    )
    return folder / "a.data", []


def write_neuroscan(folder, eeg):
    header, end = bytearray(900), 900 + 3 * 75 + eeg.size * 2
    struct.pack_into("<H4xH", header, 370, 3, 128)
    struct.pack_into("<i", header, 864, 1024)
    struct.pack_into("<ifi", header, 886, end, 0, 1)
    for place, name in enumerate(NAMES):
        header += struct.pack("<10s9x2f32xf8xf", name.encode(), place, place**2, 204.8, 0.01)
    events = struct.pack("<Bii", 1, 8, 0) + struct.pack("<HBBi", 7, 0, 0, 900 + 3 * 75 + 6 * 129)
    (folder / "a.cnt").write_bytes(header + np.rint(eeg.T * 100).astype("<i2").tobytes() + events)
    return folder / "a.cnt", ["7"]


@pytest.mark.parametrize("write", [write_egi, write_persyst, write_nicolet, write_neuroscan])
def test_other_makers_formats(tmp_path, eeg, write):
    path, events = write(tmp_path, eeg)
    assert list(filter(is_recording, tmp_path.iterdir())) == [path]
    recording = read(path)
    np.testing.assert_allclose(recording.data, eeg, atol=0.001)
    assert (recording.rate, [mark.text for mark in recording.annotations]) == (128, events)
    assert set(recording.files) == set(tmp_path.iterdir())


def test_every_reader_in_the_table_is_one_of_mnes():
    assert all(hasattr(mne.io, f"read_raw_{reader.function}") for reader in MNE_READERS)


def test_a_shared_suffix_is_told_by_the_content(tmp_path):
    contents = {"a.EEG": b"EEG-1100A V01.00", "b.eeg": bytes(16), "c.raw": b"\1\0" * 8}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    assert [name for name in contents if is_recording(tmp_path / name)] == ["a.EEG"]


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("soundmind.io.readers.mne_formats.find_spec", lambda name: None)
    (tmp_path / "a.cdt").write_bytes(bytes(16))
    with pytest.raises(InputError, match=r"Curry.*pip install curryreader"):
        read(tmp_path / "a.cdt")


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
