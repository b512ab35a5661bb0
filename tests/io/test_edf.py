from datetime import date, datetime, time

import edfio
import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from soundmind.errors import InputError
from soundmind.io import read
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


def test_biosemi_triggers_without_the_amplifiers_state(tmp_path, eeg):
    status = np.full(1024, 1 << 20)
    status[120:140] += 7
    full = (-(2**23), 2**23 - 1)
    signals = [
        edfio.BdfSignal(eeg[0], 128, label="Cz"),
        edfio.BdfSignal(status.astype(float), 128, label="Status", physical_range=full),
    ]
    edfio.Bdf(signals).write(tmp_path / "a.bdf")
    recording = read(tmp_path / "a.bdf")
    assert recording.channels == ("Cz",)
    assert recording.annotations == (Annotation(120 / 128, 120 / 128, "7"),)


def test_a_recorder_that_never_counted_its_records(tmp_path, eeg):
    path = write(tmp_path / "a.edf", eeg)
    patch(path, 236, b"-1      ")
    path.write_bytes(path.read_bytes()[:-10])
    assert read(path).duration_s == 7


@pytest.mark.parametrize(
    ("position", "text", "cause"),
    [
        (236, b"99999999", "claims 99,999,999 records, but it holds 8"),
        (252, b"9999", "claims 9999 signals"),
        (244, b"0       ", "no rate"),
        (244, b"one     ", "length of a record is 'one'"),
        (244, b"99999999", "limit is 31 days"),
        (0, b"<html>", "does not start as an EDF"),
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
