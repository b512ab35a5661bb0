from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from soundmind.errors import InputError
from soundmind.io import looks_like_signal_table, read
from soundmind.io.tables.clocks import clock_breaks, measured_rate
from soundmind.recording import Annotation

COUNT = np.arange(1024)
UNIX_S = 1_700_000_000


def write(folder, columns, above="", separator=","):
    lines = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
    (folder / "a.csv").write_text(above + "\n".join(lines) + "\n", "utf-8")
    return folder / "a.csv"


def said(recording):
    return " ".join(finding.message for finding in recording.findings)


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
        ("time,C3,Cz,C4\n", pd.to_timedelta(COUNT / 256 - 1, "s")),
        ("", pd.to_timedelta(COUNT / 256 + 86399, "s")),
        ("Sampling rate: 256 Hz\nindex,C3,Cz,C4\n", COUNT),
        ("# fs = 256\ntime,C3,Cz,C4\n", COUNT / 250),
        ("# fs = 256\ntime,C3,Cz,C4\n", 45000 + COUNT / 256 / 86400),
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


def test_another_spelling_of_a_label_does_not_cut_its_stretch(tmp_path, eeg):
    labels = at(0, "REST", at(700, "task.", np.repeat(["rest", "task"], 512)))
    recording = read(write(tmp_path, [*eeg, labels], "C3,Cz,C4,label\n"), rate=128)
    assert recording.annotations == (Annotation(0, 4, "rest"), Annotation(4, 8, "task"))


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
    assert said(recording) == "ends in the middle of a row, which was left out."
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
        ("path,source,label\na.wav,1,dog\n" + "b.wav,2,\n" * 20, False),
        ("clip,source,kind\na,1,dog\n" + "".join(f"c{i},2,\n" for i in range(20)), False),
        ("1\t2.5\t3.5\t4.5\t1700000000.1\t0\n" * 20, True),
        ("ch1,ch2\n#DIV/0!,2\n" + "1.5,2\n" * 20, True),
        ("She said 3 words.\n" * 20, False),
        ("", False),
    ],
    ids=range(14),
)
def test_signals_are_told_from_other_text(tmp_path, text, is_signal):
    (tmp_path / "a.txt").write_text(text)
    assert looks_like_signal_table(tmp_path / "a.txt") == is_signal


def lossy(rate, size, share, jitter, seed, seconds=20):
    """Which samples arrive if packets are lost at random, and when."""
    rng = np.random.default_rng(seed)
    count = np.arange(seconds * rate // size * size)
    packet = count // size
    stamps_s = (packet + rng.normal(0, jitter, len(count))[packet]) * size / rate
    kept = rng.random(len(count))[packet] > share
    return count[kept], np.round(UNIX_S + stamps_s[kept], 3)


def write_lossy(folder, stamps_s, above="", counter=None):
    columns = [stamps_s, *np.random.default_rng(0).normal(size=(2, len(stamps_s))).round(2)]
    if counter is None:
        return write(folder, columns, above + "Time,C3,C4\n")
    return write(folder, [*columns, counter], above + "Time,C3,C4,Counter\n")


@given(
    rate=st.sampled_from([128, 200, 250, 256]),
    size=st.sampled_from([1, 2, 10, 12]),
    share=st.floats(0.04, 0.15),
    jitter=st.floats(0, 0.05),
    seed=st.integers(0, 99),
)
def test_lost_packets_do_not_drag_the_rate_down(rate, size, share, jitter, seed):
    assert measured_rate(lossy(rate, size, share, jitter, seed, seconds=60)[1]) == rate


@pytest.mark.parametrize(
    ("rate", "size", "tick_s"),
    [(250, 1, 1 / 64), (250, 4, 1 / 64), (200, 4, 1 / 64), (200, 2, 0.0075), (800, 1, 0.001)],
)
def test_a_coarse_clock_is_no_loss(rate, size, tick_s):
    stamps_s = np.ceil(np.arange(20 * rate) // size * size / rate / tick_s) * tick_s
    assert measured_rate(stamps_s) == pytest.approx(rate, rel=1e-4)


@pytest.mark.parametrize("length", [130, 300, 700, 1024])
@pytest.mark.parametrize("bunch", [120, 250])
def test_a_few_bunches_do_not_contradict_a_stated_rate(tmp_path, length, bunch):
    stamps_s = UNIX_S + (COUNT[:length] + 100) // bunch * bunch / 250
    recording = read(write_lossy(tmp_path, stamps_s, "Sample rate: 250\n"))
    assert (recording.rate, recording.findings) == (250, ())


def test_a_loss_is_reported_and_only_a_long_one_is_a_break(tmp_path):
    count, stamps_s = lossy(250, 10, 0.04, 0, seed=1)
    recording = read(write_lossy(tmp_path, stamps_s + 5 * (count >= 2000)))
    before = int(np.sum(count < 2000))
    assert (recording.rate, recording.gaps) == (250, ((before, before),))
    assert f"lost {1 - len(count) / 5000:.0%} of its samples" in said(recording)


def test_a_loss_is_reported_from_milliseconds_too(tmp_path):
    stamps_ms = np.round((lossy(250, 10, 0.07, 0, seed=1)[1] - UNIX_S) * 1000)
    recording = read(write_lossy(tmp_path, stamps_ms))
    assert recording.rate == 250
    assert "has lost" in said(recording)


def test_a_loss_that_uneven_stamps_hide_needs_a_counter_or_a_rate(tmp_path):
    count, stamps_s = lossy(250, 10, 0.07, 0.6, seed=0)
    stamps_s = np.maximum.accumulate(stamps_s)
    with pytest.raises(InputError, match=r"may be 250 Hz with lost packets.*--rate"):
        read(write_lossy(tmp_path, stamps_s))
    for recording in (
        read(tmp_path / "a.csv", rate=250),
        read(write_lossy(tmp_path, stamps_s, "Sample rate: 250\n")),
        read(write_lossy(tmp_path, stamps_s, counter=count % 256)),
    ):
        assert recording.rate == 250
        assert "has lost" in said(recording)


@pytest.mark.parametrize(
    ("rate", "share"), [(256, 0.023), (256, 0.04), (128, 0.03), (250, 0.12), (250, 0)]
)
def test_a_loss_that_imitates_another_common_rate_is_reported(tmp_path, rate, share):
    path = write_lossy(tmp_path, np.sort(lossy(rate, 12, share, 0.3, seed=0, seconds=60)[1]))
    assert (f"may be {rate} Hz with lost packets" in said(read(path))) == (share > 0)
    assert read(path, rate=rate).rate == rate


@pytest.mark.parametrize(
    ("stated", "stamped", "given", "rate", "finding"),
    [
        (250, 250, None, 250, ""),
        (250, 125, None, 125, "not at the 250 Hz of its header"),
        (250, 125, 250, 250, "not at the 125 Hz of its time stamps"),
        (100, 76, 76, 76, "not at the 100 Hz of its header"),
        (256, 250, 250, 250, "not at the 256 Hz of its header"),
        (None, 256, 128, 256, "not at the 128 Hz of --rate"),
        (None, 238, None, 238, "may be 250 Hz with lost packets"),
        (None, 238, 250, 250, "not at the 238 Hz of its time stamps"),
    ],
)
def test_rates_that_disagree(tmp_path, stated, stamped, given, rate, finding):
    above = f"Sample rate: {stated}\n" if stated else ""
    recording = read(write_lossy(tmp_path, UNIX_S + COUNT / stamped, above), rate=given)
    assert recording.rate == rate
    assert finding in said(recording)
    assert len(recording.findings) == bool(finding)


@pytest.mark.parametrize(
    ("before", "count", "after", "rate"),
    [
        pytest.param(1, 1, 0, 250, id="Callibri"),
        pytest.param(1, 4, 0, 256, id="Muse"),
        pytest.param(1, 8, 0, 250, id="PiEEG"),
        pytest.param(1, 4, 4, 256, id="Athena"),
        pytest.param(1, 8, 1, 256, id="Crown"),
        pytest.param(1, 4, 5, 250, id="BrainBit"),
        pytest.param(1, 8, 11, 125, id="Knight"),
        pytest.param(1, 16, 3, 2000, id="ANT"),
        pytest.param(0, 8, 9, 250, id="Unicorn"),
    ],
)
def test_brainflow_boards(tmp_path, before, count, after, rate):
    samples = np.random.default_rng(0).normal(0, 20, (count, 1024)).round(2)
    others = np.ones((after, 1024))
    if not before:
        others[7] = COUNT
    columns = [*[COUNT] * before, *samples, *others, UNIX_S + COUNT / rate, at(rate // 2, 1.0)]
    pd.DataFrame(np.transpose(columns)).to_csv(tmp_path / "pandas.csv")
    for path in write(tmp_path, columns, separator="\t"), tmp_path / "pandas.csv":
        recording = read(path)
        assert (recording.format, recording.rate) == ("BrainFlow", rate)
        assert [mark.start_s for mark in recording.annotations] == [rate // 2 / rate]
        np.testing.assert_allclose(recording.data, samples)


def test_an_unknown_board_is_read_once_its_columns_are_named(tmp_path, eeg):
    path = write(tmp_path, [COUNT, *eeg, UNIX_S + COUNT / 250, at(9, 1)])
    with pytest.raises(InputError, match=r"BrainFlow.*--channel-names"):
        read(path)
    assert read(path, channel_names="counter,C3,C4,aux,time,marker").channels == ("C3", "C4")


@pytest.mark.parametrize("first_marker", [20, 700])
@pytest.mark.parametrize("code", ["2", "left"])
def test_muselsl_adds_its_marker_column_to_later_rows(tmp_path, eeg, first_marker, code):
    columns = [np.round(UNIX_S + COUNT / 256, 3), *eeg, eeg[0]]
    path = write(tmp_path, columns, "timestamps,TP9,AF7,AF8,Right AUX\n")
    lines = path.read_text().splitlines()
    for row in range(first_marker - 8, 1024):
        lines[row + 1] += f",{code if row == first_marker else 0}"
    path.write_text("\n".join(lines))
    recording = read(path)
    assert recording.annotations == (Annotation(first_marker / 256, first_marker / 256, code),)
    np.testing.assert_allclose(recording.data, eeg)


@pytest.mark.parametrize(
    ("above", "channels"),
    [
        ("rawEeg,attention,meditation", ("rawEeg",)),
        ("eegRawValue,eegRawValueVolts,attention,meditation,location", ("eegRawValue",)),
        ("value,poorSignal,lowAlpha,blinkStrength", ("value",)),
        ("EEG.AF3,EEG.FwClockTime,PM.Focus.Raw,EEG.BatteryPercent", ("AF3",)),
    ],
)
def test_a_headsets_scores_are_neither_eeg_nor_labels(tmp_path, eeg, above, channels):
    raw = np.round(eeg[0]) * at(5, 0, 1)
    scores = [at(512, 60, np.nan)] * above.count(",")
    recording = read(write(tmp_path, [raw, *scores], above + "\n"), rate=512)
    assert (recording.channels, recording.annotations, recording.gaps) == (channels, (), ())
    np.testing.assert_allclose(recording.data[0], raw)


def test_a_column_that_the_user_names_is_a_channel(tmp_path, eeg):
    path = write(tmp_path, eeg, "TP9,Right AUX,y\n")
    recording = read(path, rate=256, channels=["right aux", "y"])
    assert (recording.channels, recording.annotations) == (("TP9", "Right AUX", "y"), ())
    np.testing.assert_allclose(recording.data, eeg)


@pytest.mark.parametrize("name", ["Direction", "Task 2", "attention", "Event"])
def test_the_label_column_that_the_user_names(tmp_path, eeg, name):
    columns = [*eeg, ["x"] * 1024, np.repeat([0, 1], 512)]
    path = write(tmp_path, columns, f"ch1,ch2,ch3,label,{name}\n")
    recording = read(path, rate=128, label_column=name.lower())
    assert recording.annotations == (Annotation(0, 4, "0"), Annotation(4, 8, "1"))
    assert (len(recording.channels), recording.other_channels) == (3, ())
    with pytest.raises(InputError, match=f"no column 'mood'.*{name}"):
        read(path, rate=128, label_column="mood")


def test_pulses_stay_events_when_named_as_the_label(tmp_path, eeg):
    path = write(tmp_path, [*eeg, at(128, 3)], "C3,Cz,C4,Marker\n")
    assert read(path, rate=128, label_column="Marker").annotations == (Annotation(1, 1, "3"),)


@pytest.mark.parametrize("tail", ["1.5,2.5", "1.5,2.5,", "1.5,2.5,-"])
def test_a_last_row_cut_off(tmp_path, eeg, tail):
    path = write(tmp_path, eeg, "C3,Cz,C4\n")
    path.write_text(path.read_text() + tail)
    recording = read(path, rate=128)
    assert "middle of a row" in said(recording)
    np.testing.assert_allclose(recording.data, eeg)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_a_signal_in_another_encoding_is_refused_and_not_passed_over(tmp_path, eeg, encoding):
    path = write(tmp_path, [*eeg, np.repeat(["左手", "右手"], 512)], "C3,Cz,C4,label\n")
    path.write_text(path.read_text("utf-8"), encoding)
    assert looks_like_signal_table(path)
    with pytest.raises(InputError, match="--encoding"):
        read(path, rate=128)
    recording = read(path, rate=128, encoding=encoding)
    assert [mark.text for mark in recording.annotations] == ["左手", "右手"]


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
