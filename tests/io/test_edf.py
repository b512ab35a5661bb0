from datetime import date, datetime, time

import edfio
import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from soundmind.errors import InputError
from soundmind.io import read
from soundmind.io.readers.edf import holds_only_annotations, read_annotations
from soundmind.recording import Annotation


def write(path, data, labels=("EEG FP1-Ref", "T3", "Cz"), unit="uV", **options):
    is_bdf = path.suffix == ".bdf"
    kind, signal = (edfio.Bdf, edfio.BdfSignal) if is_bdf else (edfio.Edf, edfio.EdfSignal)
    signals = [
        signal(row, 128, label=label, physical_dimension=unit)
        for row, label in zip(data, labels, strict=True)
    ]
    kind(signals, **options).write(path)
    return path


def patch(path, position, text):
    content = path.read_bytes()
    path.write_bytes(content[:position] + text + content[position + len(text) :])


@pytest.mark.parametrize("suffix", [".edf", ".bdf"])
def test_samples_are_those_of_mne(tmp_path, eeg, suffix):
    path = write(tmp_path / f"a{suffix}", eeg)
    recording = read(path, rate=999, channel_names=["ignored"])
    assert (recording.rate, recording.channels) == (128, ("Fp1", "T7", "Cz"))
    assert (recording.files, recording.format) == ((path,), suffix[1:].upper())
    theirs = mne.io.read_raw(path, verbose="error").get_data() * 1e6
    np.testing.assert_allclose(recording.data, theirs, atol=1e-9)


def test_millivolts_become_microvolts(tmp_path, eeg):
    path = write(tmp_path / "a.edf", eeg / 1000, unit="mV")
    np.testing.assert_allclose(read(path).data, eeg, atol=0.01)


def test_only_eeg_is_kept_and_no_namesake_is_lost(tmp_path, eeg):
    assert read(write(tmp_path / "a.edf", eeg, ["F1", "ECG", "F1"])).channels == ("F1", "F1#2")


def test_slower_eeg_is_held_and_slow_sensors_are_left_out(tmp_path, eeg):
    rates = {"C3": 128, "C4": 64, "ch3": 1}
    signals = [edfio.EdfSignal(eeg[0, : 8 * hz], hz, label=name) for name, hz in rates.items()]
    edfio.Edf(signals).write(tmp_path / "a.edf")
    expected = [eeg[0], eeg[0, :512].repeat(2)]
    np.testing.assert_allclose(read(tmp_path / "a.edf").data, expected, atol=0.01)


def test_annotations_and_bad_stretches(tmp_path, eeg):
    marks = [(1.5, None, "睁眼"), (2, 1, "BAD_blink"), (5, 2, "badminton")]
    path = write(
        tmp_path / "a.edf",
        eeg,
        annotations=[edfio.EdfAnnotation(*mark) for mark in marks],
        starttime=time(9, 30, 0, 250_000),
        recording=edfio.Recording(startdate=date(2021, 3, 4)),
    )
    recording = read(path)
    assert recording.annotations == (
        Annotation(1.5, 1.5, "睁眼"),
        Annotation(2, 3, "BAD_blink"),
        Annotation(5, 7, "badminton"),
    )
    assert recording.gaps == ((256, 384),)
    assert recording.recorded == datetime(2021, 3, 4, 9, 30)


def test_an_anonymised_date_is_no_date(tmp_path, eeg):
    assert read(write(tmp_path / "a.edf", eeg)).recorded is None


def test_a_pause_is_a_break_and_later_annotations_follow_the_samples(tmp_path, eeg):
    path = write(tmp_path / "a.edf", eeg, annotations=[edfio.EdfAnnotation(7.5, None, "go")])
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+7.5\x14", b"+9.5\x14")
    for old, new in (b"+7", b"+9"), (b"+6", b"+8"):
        content = content.replace(old + b"\x14\x14", new + b"\x14\x14")
    path.write_bytes(content)
    recording = read(path)
    assert recording.gaps == ((768, 768),)
    assert recording.annotations == (Annotation(7.5, 7.5, "go"),)


def write_status(path, status):
    signals = [
        edfio.BdfSignal(np.sin(np.arange(1024)), 128, label="Cz"),
        edfio.BdfSignal(status * 1.0, 128, label="Status", physical_range=(-(2**23), 2**23 - 1)),
    ]
    edfio.Bdf(signals).write(path)
    return path


@pytest.mark.parametrize(
    ("idle", "levels", "events"),
    [
        (0, {120: 7, 140: 0}, {120: 7}),
        (0xFF00, {100: 0xFF01, 110: 0xFF00, 300: 0xFF02, 310: 0xFF00}, {100: 1, 300: 2}),
        (0xFFFF, {100: 0xFF05, 110: 0xFFFF}, {100: 5}),
        (0, {100: 300, 110: 0}, {100: 300}),
        # A button is pressed while a stimulus is shown.
        (0, {100: 1, 105: 257, 108: 1, 110: 0}, {100: 1, 105: 256}),
        # One line switches a sample before the other.
        (0, {100: 1, 101: 3, 110: 2, 111: 0}, {101: 3}),
        # A code is held for a whole block.
        (0, {10: 1, 900: 3, 950: 1}, {10: 1, 900: 3, 950: 1}),
    ],
)
def test_biosemi_triggers(tmp_path, idle, levels, events):
    status = np.full(1024, idle)
    for start, level in levels.items():
        status[start:] = level
    recording = read(write_status(tmp_path / "a.bdf", status | 1 << 20))
    assert recording.channels == ("Cz",)
    assert {mark.start_s * 128: int(mark.text) for mark in recording.annotations} == events


def test_biosemis_pause_is_a_break_also_through_mne(tmp_path):
    status = np.full(1024, 0xFF00)
    status[:128] |= 1 << 16
    status[512:640] |= 1 << 16
    path = write_status(tmp_path / "a.bdf", status)
    for recording in read(path), read(mne.io.read_raw_bdf(path, verbose="error")):
        assert (recording.gaps, recording.annotations) == (((512, 512),), ())


@pytest.mark.parametrize("annotations", [None, [edfio.EdfAnnotation(6, 0, "go")]])
@pytest.mark.parametrize(
    ("claimed", "lost_bytes", "seconds"), [(2, 0, 8), (2, 100, 7), (8, 100, 7), (99, 0, 8)]
)
def test_every_whole_record_is_read(tmp_path, eeg, annotations, claimed, lost_bytes, seconds):
    path = write(tmp_path / "a.edf", eeg, annotations=annotations)
    patch(path, 236, b"%-8d" % claimed)
    path.write_bytes(path.read_bytes()[: -lost_bytes or None])
    recording = read(path)
    np.testing.assert_allclose(recording.data, eeg[:, : seconds * 128], atol=0.01)
    assert f"holds {seconds} s where its header claims {claimed} s" in recording.findings[0].message


def test_padding_is_not_read_as_samples(tmp_path, eeg):
    path = write(tmp_path / "a.edf", eeg)
    path.write_bytes(path.read_bytes() + bytes(2000))
    assert read(path).duration_s == 8


@pytest.mark.parametrize("annotations", [None, []])
@pytest.mark.parametrize(("old", "new"), [(b"\n", b"\r\n"), (b"\r\n", b"\n")])
def test_converted_line_endings_are_refused(tmp_path, old, new, annotations):
    noise = np.random.default_rng(0).normal(0, 20, (3, 128 * 600))
    path = write(tmp_path / "a.edf", noise, annotations=annotations)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match="line endings"):
        read(path)


@pytest.mark.parametrize("text", [b"-32768  ", b"nan     ", b"1.2.3   "])
def test_a_bad_range_costs_only_its_channel(tmp_path, eeg, text):
    path = write(tmp_path / "a.edf", eeg)
    patch(path, 256 + 3 * 128 + 8, text)
    recording = read(path)
    np.testing.assert_allclose(recording.data, eeg * [[1], [0], [1]], atol=0.01)
    assert "calibrate T3" in recording.findings[0].message


def test_emotivs_version_field(tmp_path, eeg):
    path = write(tmp_path / "a.edf", eeg)
    patch(path, 0, b"20170101")
    np.testing.assert_allclose(read(path).data, eeg, atol=0.01)


def test_text_that_is_not_utf8_is_refused_only_where_it_is_used(tmp_path, eeg):
    marks = [edfio.EdfAnnotation(1, 1, "xxxx"), edfio.EdfAnnotation(3, 1, "BAD_")]
    path = write(tmp_path / "a.edf", eeg, annotations=marks)
    assert read(path, encoding="utf-16").annotations[0].text == "xxxx"
    path.write_bytes(path.read_bytes().replace(b"xxxx", "左手".encode("gbk")))
    recording = read(path)
    assert (recording.data.shape, recording.gaps) == (eeg.shape, ((384, 512),))
    with pytest.raises(InputError, match=r"a\.edf .*--encoding.*cp1252.*gbk.*utf-16"):
        list(recording.annotations)
    assert read(path, encoding="gbk").annotations[0].text == "左手"


def test_a_named_channel_is_eeg_and_unused_options_are_told(tmp_path, eeg):
    path = write(tmp_path / "a.edf", eeg, ["TP9", "Right AUX", "ECG"])
    assert read(path, rate=128).findings == ()
    assert read(path, channels=["right aux"]).channels == ("TP9", "Right AUX")
    recording = read(path, rate=100, channel_names="a,b,c", stream="amp", label_column="hand")
    told = " ".join(finding.message for finding in recording.findings)
    assert all(option in told for option in ("--rate", "--channel-names", "--stream", "hand"))


def test_a_recorder_that_never_counted_its_records(tmp_path, eeg):
    path = write(tmp_path / "a.edf", eeg)
    patch(path, 236, b"-1      ")
    path.write_bytes(path.read_bytes()[:-10])
    assert read(path).duration_s == 7


@pytest.mark.parametrize(
    ("position", "text", "cause"),
    [
        (252, b"9999", "claims 9999 signals"),
        (244, b"0       ", "no rate"),
        (244, b"one     ", "length of a record is 'one'"),
        (244, b"99999999", "limit is 31 days"),
        (0, b"<html>" * 40, "does not start as an EDF"),
    ],
)
def test_a_false_header_is_refused(tmp_path, eeg, position, text, cause):
    path = write(tmp_path / "a.edf", eeg)
    patch(path, position, text)
    with pytest.raises(InputError, match=cause):
        read(path)


def test_annotations_alone_are_refused(tmp_path):
    edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "W")]).write(tmp_path / "a.edf")
    with pytest.raises(InputError, match="annotations and no signal"):
        read(tmp_path / "a.edf")
    assert holds_only_annotations(tmp_path / "a.edf")
    assert read_annotations(tmp_path / "a.edf")[0] == [Annotation(0, 30, "W")]


@given(
    rate=st.integers(1, 300),
    shape=st.tuples(st.integers(1, 4), st.integers(1, 5)),
    bounds=st.tuples(st.floats(0, 1), st.floats(0, 1)),
    texts=st.lists(st.text("abé+ 1好", min_size=1).map(str.strip).filter(bool), max_size=3),
)
def test_any_part_of_any_file_is_what_edfio_reads(tmp_path_factory, rate, shape, bounds, texts):
    path = tmp_path_factory.mktemp("edf") / "a.edf"
    data = np.random.default_rng(rate).normal(0, 50, (shape[0], shape[1] * rate))
    marks = [edfio.EdfAnnotation(i / 4, 0.5, text) for i, text in enumerate(texts)]
    edfio.Edf([edfio.EdfSignal(row, rate) for row in data], annotations=marks).write(path)
    theirs = np.array([signal.data for signal in edfio.read_edf(path.read_bytes()).signals])
    start, stop = sorted(round(bound * (data.shape[1] - 1)) for bound in bounds)
    recording = read(path)
    ours = np.concatenate(list(recording.blocks(start, stop + 1)), axis=1)
    np.testing.assert_allclose(ours, theirs[:, start : stop + 1], atol=1e-9)
    assert [mark.text for mark in recording.annotations] == texts


@given(position=st.integers(0, 1100), text=st.text("0123456789-. \0x", min_size=1, max_size=8))
def test_a_damaged_file_is_read_whole_or_refused(tmp_path_factory, position, text):
    path = write(tmp_path_factory.mktemp("edf") / "a.edf", np.eye(3, 256))
    patch(path, position, text.encode())
    try:
        recording = read(path)
        shape = recording.data.shape
    except InputError as error:
        shape = None
        message = str(error)
    assert shape == (len(recording.channels), recording.n_samples) if shape else "a.edf" in message
