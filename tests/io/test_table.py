from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from soundmind.errors import InputError
from soundmind.io import looks_like_signal_table, read
from soundmind.io.clocks import clock_breaks, measured_rate
from soundmind.recording import Annotation

COUNT = np.arange(1024)
UNIX_S = 1_700_000_000


def write(folder, columns, above="", separator=","):
    lines = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
    (folder / "a.csv").write_text(above + "\n".join(lines) + "\n", "utf-8")
    return folder / "a.csv"


def at(index, value, elsewhere=0):
    return np.where(np.equal(COUNT, index), value, elsewhere)


@given(
    separator=st.sampled_from([",", ", ", ";", "\t", "|", " ", "   "]),
    decimal=st.sampled_from(".,"),
    number_format=st.sampled_from([".2f", ".5e", "g", "+.3f"]),
    title=st.sampled_from(["", "\ufeff", "Resting state with the eyes closed\n\n", "# 2020\n"]),
    has_header=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    seed=st.integers(0, 99),
)
def test_any_dialect_gives_the_same_samples(
    tmp_path_factory, separator, decimal, number_format, title, has_header, line_end, seed
):
    data = np.random.default_rng(seed).integers(-9000, 9000, (3, 12)) / 100
    decimal = "." if "," in separator else decimal
    rows = [[format(value, number_format).replace(".", decimal) for value in row] for row in data.T]
    rows = [["C3", "cz", "C4"]] * has_header + rows
    path = tmp_path_factory.mktemp("table") / "a.txt"
    path.write_bytes((title + line_end.join(map(separator.join, rows))).encode())
    recording = read(path, rate=128)
    assert recording.channels == (("C3", "Cz", "C4") if has_header else ("ch1", "ch2", "ch3"))
    np.testing.assert_allclose(recording.data, data)


def test_what_pandas_and_numpy_write(tmp_path, eeg):
    pd.DataFrame(eeg.T).to_csv(tmp_path / "a.csv")
    pd.DataFrame(eeg.T).to_csv(tmp_path / "b.csv", index=False)
    np.savetxt(tmp_path / "c.txt", eeg.T, header="C3 Cz C4")
    np.savetxt(tmp_path / "d.txt", eeg[0])
    for name, rows in ("a.csv", 3), ("b.csv", 3), ("c.txt", 3), ("d.txt", 1):
        np.testing.assert_allclose(read(tmp_path / name, rate=128).data, eeg[:rows])
    assert read(tmp_path / "c.txt", rate=128).channels == ("C3", "Cz", "C4")


@pytest.mark.parametrize(
    ("above", "first"),
    [
        ("time,C3,Cz,C4\ns,uV,uV,uV\n", np.round(COUNT / 256, 3)),
        ("Time (ms),C3,Cz,C4\n", COUNT * 1000 / 256),
        ("timestamp,C3,Cz,C4\n", np.round((UNIX_S + COUNT / 256) * 1000)),
        ("", COUNT / 256),
        ("time,C3,Cz,C4\n", np.where((COUNT % 3) == 0, COUNT / 256, np.nan)),
        ("Sampling rate: 256 Hz\nindex,C3,Cz,C4\n", COUNT),
        ("# fs = 256\ntime,C3,Cz,C4\n", COUNT / 250),
    ],
)
def test_the_rate_that_a_table_shows_or_states(tmp_path, eeg, above, first):
    recording = read(write(tmp_path, [first, *eeg], above), rate=128)
    assert (recording.rate, recording.gaps) == (256, ())
    np.testing.assert_allclose(recording.data, eeg)


def test_a_clock_that_restarts_with_each_trial(tmp_path, eeg):
    recording = read(write(tmp_path, [COUNT % 256 / 200 - 0.2, *eeg], "time,C3,Cz,C4\n"))
    assert (recording.rate, recording.gaps) == (200, ((256, 256), (512, 512), (768, 768)))


def test_an_analogue_trigger_gives_no_flood_of_events(tmp_path, eeg):
    assert read(write(tmp_path, eeg, "C3,C4,trigger\n"), rate=128).annotations == ()


def test_units_in_the_header(tmp_path, eeg):
    recording = read(write(tmp_path, eeg[:2] / [[1000], [1]], "C3 (mV),C4 [µV]\n"), rate=128)
    assert recording.channels == ("C3", "C4")
    np.testing.assert_allclose(recording.data, eeg[:2])


@pytest.mark.parametrize(
    ("above", "labels"),
    [
        ("C3,Cz,C4, Label \n", ("NA", "bad")),
        ("a,b,c,class\n", ("007", "7")),
        ("a,b,c,tired\n", ("0", "1")),
        ("", ("0", "1")),
        ("", ("open", "closed")),
    ],
)
def test_a_label_column_gives_stretches_and_is_no_channel(tmp_path, eeg, above, labels):
    recording = read(write(tmp_path, [*eeg, np.repeat(labels, 512)], above), rate=128)
    np.testing.assert_allclose(recording.data, eeg)
    assert recording.annotations == (Annotation(0, 4, labels[0]), Annotation(4, 8, labels[1]))
    assert recording.gaps == ()


def test_given_names_cover_all_columns_or_the_channels(tmp_path, eeg):
    path = write(tmp_path, [COUNT % 256, *eeg])
    assert read(path, rate=128, channel_names=["C3", "Cz", "C4"]).channels == ("C3", "Cz", "C4")
    assert read(path, rate=128, channel_names=["index", "C3", "EOG", "C4"]).channels == ("C3", "C4")


def test_emotivpro(tmp_path, eeg):
    above = (
        "title:a, headset type:EPOCX, sampling rate:eeg_128;mot_64, samples:1024\n"
        "Timestamp,EEG.Counter,EEG.Interpolated,EEG.AF3,EEG.F7,EEG.F3,MarkerValueInt,CQ.AF3,"
        "POW.AF3.Theta\n"
    )
    columns = [UNIX_S + COUNT / 128.1, COUNT % 128, at(9, 1), *eeg, at(64, "22", "")]
    recording = read(write(tmp_path, [*columns, [4] * 1024, at(16, "1.5", "")], above))
    assert (recording.format, recording.rate) == ("EmotivPRO", 128)
    assert (recording.channels, recording.gaps) == (("AF3", "F7", "F3"), ((9, 10),))
    assert recording.annotations == (Annotation(0.5, 0.5, "22"),)


def test_emotiv_testbench_with_lost_packets(tmp_path, eeg):
    above = "title:a, sampling:128, labels:COUNTER AF3 F7 F3 GYROX MARKER, chan:6, units:emotiv\n"
    counter = (COUNT + 3 * (COUNT >= 300)) % 129
    recording = read(write(tmp_path, [counter, *eeg, eeg[0], at(128, 3)], above, ", "))
    assert (recording.rate, recording.gaps) == (128, ((300, 300),))
    assert recording.annotations == (Annotation(1, 1, "3"),)
    np.testing.assert_allclose(recording.data, eeg)


@pytest.mark.parametrize(
    "header",
    ["", "Sample Index, EXG Channel 0, EXG Channel 1, EXG Channel 2, Accel Channel 0, Timestamp\n"],
)
def test_openbci_with_bunched_stamps_and_a_last_row_cut_off(tmp_path, eeg, header):
    above = "%OpenBCI Raw EEG Data\n%Number of channels = 3\n%Sample Rate = 250.0 Hz\n" + header
    stamps_s = UNIX_S + (COUNT // 120) * 0.48 + (COUNT % 120) * 1e-5
    path = write(tmp_path, [COUNT % 256, *eeg, eeg[0], stamps_s], above, ", ")
    path.write_text(path.read_text() + "0, 12.5")
    recording = read(path, channel_names=["C3", "Cz", "C4"])
    assert (recording.rate, recording.channels, recording.gaps) == (250, ("C3", "Cz", "C4"), ())
    np.testing.assert_allclose(recording.data, eeg)


def test_brainflow_with_a_row_of_zeros(tmp_path, eeg):
    samples = np.tile(eeg[:2], (4, 1)) * at(7, 0, 1)
    columns = [COUNT % 256, *samples, *np.ones((13, 1024)), UNIX_S + COUNT / 251, at(250, 2.0)]
    recording = read(write(tmp_path, columns, separator="\t"))
    assert (recording.format, recording.rate, recording.gaps) == ("BrainFlow", 250, ((7, 8),))
    assert recording.annotations == (Annotation(1, 1, "2"),)
    np.testing.assert_allclose(recording.data, samples)


def test_muse_lsl_with_a_lost_packet(tmp_path, eeg):
    stamps_s = np.round(UNIX_S + (COUNT + 12 * (COUNT >= 600)) / 256, 3)
    above = "timestamps,TP9,AF7,AF8,Right AUX,Marker0\n"
    recording = read(write(tmp_path, [stamps_s, *eeg, eeg[0], at(256, 1)], above), rate=250)
    assert (recording.rate, recording.channels) == (256, ("TP9", "AF7", "AF8"))
    assert recording.gaps == ((600, 600),)
    assert recording.annotations == (Annotation(1, 1, "1"),)
    assert recording.recorded.year == 2023


def write_mind_monitor(folder, eeg, rate):
    above = "TimeStamp,Delta_TP9,RAW_TP9,RAW_AF7,RAW_AF8,HSI_TP9,Elements\n"
    stamps = [str(datetime(2020, 6, 14) + timedelta(seconds=i / rate + 0.001))[:23] for i in COUNT]
    return write(folder, [stamps, eeg[0], *eeg, [1] * 1024], above)


def test_mind_monitor_with_a_row_for_an_event(tmp_path, eeg):
    path = write_mind_monitor(tmp_path, eeg, 256)
    assert read(path).annotations == ()
    lines = path.read_text().splitlines()
    lines.insert(257, "2020-06-14 00:00:01.000,,,,,,/Marker/1")
    path.write_text("\n".join(lines))
    recording = read(path)
    assert (recording.rate, recording.channels, recording.gaps) == (256, ("TP9", "AF7", "AF8"), ())
    assert recording.annotations == (Annotation(1, 1, "/Marker/1"),)
    np.testing.assert_allclose(recording.data, eeg)


def test_one_row_a_second_is_not_raw_eeg_whatever_the_user_says(tmp_path, eeg):
    with pytest.raises(InputError, match="a row every 1 s"):
        read(write_mind_monitor(tmp_path, eeg, 1), rate=256)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("C3,C4\n1,2\n\n3,oops\n", "'oops' in line 4, column C4"),
        ("C3,C4\n1,2\n3,\n5,6\n", r"\(NaN\) in channel C4 at 0.010 s"),
        ("C3,C4\n1,2\nNaN,NaN\n5,6\n", r"\(NaN\) in channel C3"),
        ('C3,C4\n"4,200",2\n"4,100",3\n', "thousands"),
        ("C3,C4\n1,5,2,5\n3,5,4,5\n", "names 2 columns in its header, but its rows have 4"),
        ("Alpha_C3,Beta_C3\n1,2\n3,4\n", "no column of raw EEG"),
        ("C3,C4\n#DIV/0!,2\n3,4\n5,6\n", "'#DIV/0!' in line 2, column C3"),
        ("time,C3\n0,2\n0.01,4\nTotal,6\n", "'Total' in line 4, column time"),
        ("time,C3\n1:00:00.00,2\n1:00:00.01,4\nTotal,6\n", "'Total' in line 4, column time"),
        ("Just some words.\n", "no rows of numbers"),
        ("1.5," * 2000 + "1\n", "transpose"),
    ],
    ids=range(11),
)
def test_faults_are_named(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        next(read(tmp_path / "a.csv", rate=100).blocks())


@pytest.mark.parametrize(
    ("text", "is_signal"),
    [
        ("1.5 2.5 -3\n" * 20, True),
        ("time,C3,C4,label\n0,1,2,rest\n", True),
        ("left,right\n" + "1.5,2\n" * 20, True),
        ("path,label,start,stop\n" + "a.edf,1,0,2\n" * 20, False),
        ("participant_id\tage\tscore\n" + "sub-01\t20\t3\n" * 20, False),
        ("subject,age,group\n" + "1,20,0\n" * 20, False),
        ("".join(f"{i}.0\t{i}.5\t{i % 2}\n" for i in range(20)), False),
        ("".join(f"{i}.0\t{i}.5\tdog\n" for i in range(20)), False),
        ("She said 3 words.\n" * 20, False),
        ("", False),
    ],
    ids=range(10),
)
def test_signals_are_told_from_other_text(tmp_path, text, is_signal):
    (tmp_path / "a.txt").write_text(text)
    assert looks_like_signal_table(tmp_path / "a.txt") == is_signal


@given(
    rate=st.sampled_from([128, 250, 256, 500]),
    bunch=st.integers(1, 120),
    drift=st.floats(-0.002, 0.002),
    lost_s=st.sampled_from([0, 1, 30]),
    place=st.floats(0.15, 0.85),
)
def test_bunches_and_drift_are_no_loss_but_a_loss_is(rate, bunch, drift, lost_s, place):
    count = np.arange(30 * rate)
    after = int(place * len(count)) // bunch * bunch
    delays_s = np.random.default_rng(bunch).uniform(0, 0.2 * bunch / rate, len(count))
    stamps_s = (count // bunch * bunch) / rate * (1 + drift) + delays_s[count // bunch] / 8
    stamps_s += lost_s * (count >= after)
    assert measured_rate(stamps_s) == rate
    assert clock_breaks(stamps_s, rate) == ([after] if lost_s else [])
