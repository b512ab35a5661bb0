import pytest
from loaded import column, load, refusal, said

from soundmind.errors import LabelError


@pytest.fixture
def study(eeg, write):
    def write_study(*, channels=("C3", "C4")):
        write("participants.tsv", "participant_id\tgroup\nsub-1\ta\nsub-2\tb\n")
        return eeg(*(f"sub-{n}/eeg/sub-{n}_task-go_eeg.edf" for n in "12"), channels=channels)

    return write_study


def test_bad_stretches_and_joins_are_gaps_whatever_gives_the_labels(study, write):
    folder = study()
    rows = "1\t2\tgo\t1\n5\t2\tBAD_blink\t3\n6\t2\tgo\t1\n10\t4\tboundary\t4\n12\t2\tstop\t2\n"
    write("task-go_events.tsv", "onset\tduration\ttrial_type\tvalue\n" + rows)
    assert load(folder).items[0].recording.gaps == ((500, 700), (1000, 1000))
    assert column(load(folder, epoch=(0, 1)), "label", "start")[:2] == [("go", 1), ("stop", 12)]
    assert load(folder, label="value").classes == ("1", "2")
    assert load(folder, events={"BAD_blink": "blink", "go": "go"}).classes == ("blink", "go")


@pytest.mark.parametrize("part", ["sub-2", "sub-2/eeg", "sub-2/eeg/sub-2_task-go_eeg.edf"])
def test_a_part_of_a_study_is_read_with_the_tables_above_it(study, write, part):
    write("task-go_events.tsv", "onset\tduration\ttrial_type\n1\t2\tgo\n5\t2\tstop\n")
    place = study() / part
    assert column(load(place, epoch=(0, 1)), "label", "subject") == [
        ("go", "sub-2"),
        ("stop", "sub-2"),
    ]
    assert [item.label for item in load(place, label="group").items] == ["b"]


def test_a_column_that_is_not_there_lets_a_saved_model_try_the_other_labels(study):
    with pytest.raises(LabelError, match="no such column"):
        load(study(), label="KSS")


def test_bad_beside_good_is_a_class(study, write):
    write("task-go_events.tsv", "onset\tduration\ttrial_type\n1\t2\tgood\n5\t2\tbad\n")
    assert load(study(), label="trial_type").classes == ("bad", "good")


def test_stated_types_and_named_channels_win_over_names(study, write):
    folder = study(channels=("1Z", "2L", "M1", "M2", "Right AUX"))
    types = "1Z\tEEG\n2L\teeg\nM1\tEEG\nM2\tMISC\nRight AUX\tMISC\n"
    write("task-go_channels.tsv", "name\ttype\n" + types)
    assert load(folder).channels == ("1Z", "2L", "M1")
    assert load(folder, channels=["1z", "M2", "Right AUX"]).channels == ("1Z", "M2", "Right AUX")


def test_a_bad_channel_is_dead_in_its_own_recording(study, write):
    folder = study()
    before = load(folder).items[0].recording
    write(
        "sub-1/eeg/sub-1_task-go_channels.tsv", "name\ttype\tstatus\nC3\tEEG\tgood\nC4\tEEG\tbad\n"
    )
    dataset = load(folder)
    assert dataset.channels == ("C3", "C4")
    assert [item.recording.data.any(axis=1).tolist() for item in dataset.items] == [
        [True, False],
        [True, True],
    ]
    assert "sub-1_task-go_eeg.edf has channels that channels.tsv marks" in said(dataset, "channels")
    assert dataset.items[0].recording.origin != before.origin


def test_the_columns_of_participants_are_not_ours_unless_mapped(study, write):
    folder = study()
    header = "participant_id\tgroup\tsource\tstart\ttrial\ttext\tsplit\n"
    write(
        "participants.tsv",
        header + "sub-1\ta\tward\t2019\tx\thi\tno\nsub-2\tb\tweb\tMay\ty\tho\tno\n",
    )
    assert set(column(load(folder), "source", "start", "trial", "text", "split")) == {(None,) * 5}
    assert column(load(folder, label="source"), "label", "source") == [
        ("ward", None),
        ("web", None),
    ]
    assert column(load(folder, columns={"source": "source"}), "source") == ["ward", "web"]
    assert "no column family" in refusal(folder, columns={"source": "family"})


def test_sessions_and_acquisitions_give_labels(eeg, write):
    folder = eeg(
        *(f"sub-1/ses-{n}/eeg/sub-1_ses-{n}_task-go_acq-{acq}_eeg.edf" for n, acq in ("1x", "2y"))
    )
    assert column(load(folder), "label") == ["x", "y"]
    write(
        "sub-1/sub-1_sessions.tsv", "session_id\tcondition\tdose\nses-2\toff\tno\nses-1\ton\tyes\n"
    )
    assert column(load(folder), "label") == ["on", "off"]
    assert column(load(folder, label="dose"), "label") == ["yes", "no"]
    assert column(load(folder, label="acq"), "label") == ["x", "y"]


def test_every_table_in_another_encoding_is_named(study):
    folder = study()
    files = [folder / f"sub-{n}/eeg/sub-{n}_task-go_channels.tsv" for n in "12"]
    for file in files:
        file.write_text("name\ttype\tunits\nC3\tEEG\tµV\n", "latin-1")
    for told in (*map(str, files), "--encoding"):
        assert told in refusal(folder)
    assert load(folder, encoding="latin-1").classes == ("a", "b")
