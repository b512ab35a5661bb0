import struct

import numpy as np
import pytest

from soundmind.errors import InputError
from soundmind.io import read

TIMES_S = 100 + np.arange(1024) / 128


def chunk(tag, content):
    return struct.pack("<BIH", 4, len(content) + 2, tag) + content


def stream(number, kind, times_s, rows, rate=128, description=""):
    is_text = isinstance(rows[0], str)
    rows = [row.split("|") for row in rows] if is_text else rows
    header = (
        f"<info><name>{kind}{number}</name><type>{kind}</type><nominal_srate>{rate}</nominal_srate>"
        f"<channel_count>{len(rows[0])}</channel_count>"
        f"<channel_format>{'string' if is_text else 'double64'}</channel_format>"
        f"<desc>{description}</desc></info>"
    )
    samples = b"".join(
        struct.pack("<Bd", 8, time_s)
        + (
            b"".join(bytes([1, len(cell)]) + cell.encode() for cell in row)
            if is_text
            else row.tobytes()
        )
        for time_s, row in zip(times_s, rows, strict=True)
    )
    return chunk(2, struct.pack("<I", number) + header.encode()) + chunk(
        3, struct.pack("<IBI", number, 4, len(rows)) + samples
    )


def write(path, *streams):
    path.write_bytes(b"XDF:" + chunk(1, b"<info><version>1.0</version></info>") + b"".join(streams))
    return path


def test_the_eeg_stream_with_its_names_and_units(tmp_path, eeg):
    described = "".join(
        f"<channel><label>{label}</label><type>{kind}</type><unit>millivolts</unit></channel>"
        for label, kind in [("FP1", "EEG"), ("Fp2", "EOG"), ("T3", "EEG")]
    )
    path = write(
        tmp_path / "a.xdf",
        stream(1, "Gaze", TIMES_S, eeg.T),
        stream(2, "EEG", TIMES_S, eeg.T / 1000, description=f"<channels>{described}</channels>"),
    )
    recording = read(path)
    assert (recording.rate, recording.channels) == (128, ("Fp1", "T7"))
    np.testing.assert_allclose(recording.data, eeg[[0, 2]])


def test_markers_follow_the_samples_across_a_loss(tmp_path, eeg):
    jitter_s = np.random.default_rng(0).uniform(-0.001, 0.001, 1024)
    path = write(
        tmp_path / "a.xdf",
        stream(1, "EEG", TIMES_S + jitter_s + 0.5 * (TIMES_S >= 104), eeg.T),
        stream(2, "Markers", [50, 101, 106.5], ["too early", "left", "right"], rate=0),
    )
    recording = read(path, channel_names=["C3", "Cz", "C4"])
    assert (recording.channels, recording.gaps) == (("C3", "Cz", "C4"), ((512, 512),))
    marks = {mark.text: mark.start_s for mark in recording.annotations}
    assert marks == pytest.approx({"left": 1, "right": 6}, abs=0.0005)


def test_two_headsets_or_none_are_refused(tmp_path, eeg):
    both = [stream(number, "EEG", TIMES_S, eeg.T) for number in (1, 2)]
    with pytest.raises(InputError, match=r"several streams .*--stream: EEG1, EEG2"):
        read(write(tmp_path / "a.xdf", *both))
    with pytest.raises(InputError, match="no stream of samples"):
        read(write(tmp_path / "b.xdf", stream(1, "Markers", [1], ["go"], rate=0)))


def test_a_stream_is_chosen_by_name_or_number(tmp_path, eeg):
    both = stream(1, "EEG", TIMES_S, eeg.T), stream(2, "EEG", TIMES_S, -eeg.T)
    path = write(tmp_path / "a.xdf", *both)
    for name in "eeg2", "2":
        np.testing.assert_array_equal(read(path, stream=name).data, -eeg)
    with pytest.raises(InputError, match=r"no stream amp .*EEG1, EEG2"):
        read(path, stream="amp")


@pytest.mark.parametrize(
    ("nominal", "given", "rate"),
    [(200, None, 128), (200, 200, 200), (200, 500, 128), (0, None, 128)],
)
def test_a_rate_that_the_stamps_contradict(tmp_path, eeg, nominal, given, rate):
    streams = stream(1, "EEG", TIMES_S, eeg.T, nominal), stream(2, "Markers", [102], ["go"], 0)
    recording = read(write(tmp_path / "a.xdf", *streams), rate=given)
    assert recording.rate == rate
    assert recording.annotations[0].start_s * rate == pytest.approx(256)
    assert "stamps show 128 Hz" in recording.findings[0].message


@pytest.mark.parametrize("jitter_s", [0, 0.02])
def test_lost_packets_do_not_change_the_rate(tmp_path, jitter_s):
    rng = np.random.default_rng(0)
    is_kept = (rng.random(750) > 0.06).repeat(10)
    times_s = np.sort(np.arange(7500) / 250 + rng.normal(0, jitter_s, 750).repeat(10))[is_kept]
    path = write(
        tmp_path / "a.xdf", stream(1, "EEG", times_s, rng.normal(size=(len(times_s), 1)), 250)
    )
    assert read(path).rate == 250


def test_markers_in_several_channels_or_on_another_clock(tmp_path, eeg):
    hands = ["left", "right"] * 5
    rows = [f"cue|{hand}|{count}" for count, hand in enumerate(hands)]
    recording = read(
        write(
            tmp_path / "a.xdf",
            stream(1, "EEG", TIMES_S, eeg.T),
            stream(2, "Markers", TIMES_S[:1000:100], rows, rate=0),
            stream(3, "Markers", [1.6e9, 1.6e9 + 1], ["a", "b"], rate=0),
        )
    )
    assert [mark.text for mark in recording.annotations] == [f"cue/{hand}" for hand in hands]
    assert "2 markers in Markers3 outside the EEG's clock" in recording.findings[0].message


def test_units_as_powers_of_ten(tmp_path, eeg):
    units = "".join(f"<channel><unit>{unit}</unit></channel>" for unit in (0, -3, -6))
    values = eeg.T / [1e6, 1e3, 1]
    described = stream(1, "EEG", TIMES_S, values, description=f"<channels>{units}</channels>")
    np.testing.assert_allclose(read(write(tmp_path / "a.xdf", described)).data, eeg)
