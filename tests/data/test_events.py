import pytest
from loaded import column, load, refusal, said

from soundmind.data.labels.events import event_codes

BLOCKS = [(0, 8, "rest"), (8, 2, "BAD_move"), (10, 15, "Task"), (12, None, "blink")]
CUES = [(0.1, None, "1"), (4.004, None, "1"), (7, None, "2"), (9, None, "9"), (12, None, "2")]


def test_annotations_label_the_spans_of_one_recording(eeg):
    dataset = load(eeg("a.edf", events=BLOCKS) / "a.edf")
    assert column(dataset, "path", "label", "start", "stop") == [
        ("a.edf", "rest", 0, 8),
        ("a.edf", "Task", 10, 20),
    ]
    assert "1 event with no length" in said(dataset, "skipped")


def test_annotations_outrank_person_folders_but_not_class_folders(eeg):
    folder = eeg("p/sub-1/a.edf", "p/sub-2/a.edf", "c/x/a.edf", "c/y/a.edf", events=BLOCKS)
    assert load(folder / "p").classes == ("Task", "rest")
    assert load(folder / "c").classes == ("x", "y")
    assert load(folder / "c", events={"rest": "off", "task": "on"}).classes == ("off", "on")


def test_epochs_lie_around_their_events_and_those_left_out_are_counted(eeg):
    file = eeg("a.edf", events=[*CUES, (12.5, 1, "BAD"), (19.5, None, "2")]) / "a.edf"
    dataset = load(file, epoch=(-0.2, 0.8), events={1: "left", 2: "right"})
    assert column(dataset, "label", "start", "stop") == [("left", 3.8, 4.8), ("right", 6.8, 7.8)]
    epoch = dataset.items[0].recording.data
    assert epoch.shape == (2, 100)
    assert epoch[0, 20] == pytest.approx(4, abs=0.002)
    for told in ["2 epochs reaching outside", "1 epoch touching a gap", "1 event that --events"]:
        assert told in said(dataset, "skipped")


def test_epochs_keep_the_label_and_person_of_their_file(eeg):
    dataset = load(eeg("ill/sub-1.edf", "well/sub-2.edf", events=CUES), epoch=(0, 1))
    assert column(dataset, "label", "subject") == [("ill", "sub-1")] * 5 + [("well", "sub-2")] * 5


def test_the_start_of_a_row_can_be_its_event(eeg, write):
    eeg("a.edf")
    table = write("t.csv", "path,onset,label\na.edf,2,x\na.edf,5,y\n")
    dataset = load(table, epoch=(-1, 1))
    assert column(dataset, "label", "start", "stop") == [("x", 1, 3), ("y", 4, 6)]


def test_times_after_a_pause_are_said_to_leave_it_out(write):
    times_s = [n / 100 for n in range(1000) if not 200 <= n < 500]
    write("a.csv", "time,C3\n" + "".join(f"{time_s},{time_s}\n" for time_s in times_s))
    dataset = load(write("t.csv", "path,label,start,stop\na.csv,x,0,1\na.csv,y,3,4\n"))
    assert dataset.items[1].recording.data[0, 0] == 6
    assert "before the start of 1 row, in a.csv" in said(dataset, "layout")


def test_a_recording_without_events_is_reported(eeg):
    eeg("b.edf")
    dataset = load(eeg("a.edf", events=CUES), epoch=(0, 1))
    assert "1 recording with no events, in b.edf" in said(dataset, "skipped")


def test_markers_alone_label_nothing_and_say_what_would(eeg):
    dataset = load(eeg("a.edf", events=CUES))
    assert column(dataset, "label") == [None]
    assert "--epoch" in said(dataset, "skipped")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epoch": (0, 1), "events": {"7": "x"}}, "Choose among: 1 (2), 2 (2), 9 (1)"),
        ({"events": {"1": "x"}}, "--epoch"),
        ({"epoch": (-200, 800)}, "in seconds"),
        ({"epoch": (1, 0)}, "cannot run from 1 to 0"),
    ],
)
def test_events_that_give_no_items_are_refused(eeg, options, cause):
    assert cause in refusal(eeg("a.edf", events=CUES), **options)


def test_brainvision_markers_answer_to_their_number():
    assert {"s1", "1"} <= set(event_codes("Stimulus/S  1"))
    assert "1" not in event_codes("Response/R  1")


def test_an_audacity_track_labels_its_recording(clips, write):
    folder = clips("monday/a.wav", "tuesday/b.wav", seconds=3)
    write("monday/a.txt", "0.500000\t1.000000\tdog bark\n\\\t100\t200\n2.000000\t2.500000\tcat\n")
    write("tuesday/b.txt", "0,250000\t1,000000\tCat\r\n")
    dataset = load(folder)
    assert column(dataset, "label", "start") == [("dog bark", 0.5), ("cat", 2), ("cat", 0.25)]
    write("tuesday/b.txt", "NaN\t1\tcat\n0.25\t1\tcat\n2\t1\tcat\n")
    assert "b.txt, line 1, 3" in refusal(folder)


def test_folders_that_give_no_label_are_suggested_as_people(eeg):
    folder = eeg("ann/run1.edf", "ann/run2.edf", "bob/run1.edf", "bob/run2.edf", events=CUES)
    dataset = load(folder, epoch=(0, 1), events={1: "left", 2: "right"})
    assert "--pattern '{subject}/{}.edf'" in said(dataset, "pattern")


def test_a_label_column_inside_a_signal_table(write):
    labels = ["good"] * 20 + ["bad"] * 20
    text = "O1,O2,label\n" + "".join(f"{n % 7}.5,{n % 5}.5,{labels[n]}\n" for n in range(40))
    dataset = load(write("a.csv", text), rate=10)
    assert column(dataset, "label", "start", "stop") == [("good", 0, 2), ("bad", 2, 4)]
    assert dataset.channels == ("O1", "O2")


def test_the_order_of_joined_codes_tells_events_apart(eeg):
    file = eeg("a.edf", events=[(1, 1, "glad/sad"), (3, 1, "sad/glad")]) / "a.edf"
    assert column(load(file, events={"glad/sad": "x", "sad/glad": "y"}), "label") == ["x", "y"]


def test_joined_codes_are_tags_and_the_most_exact_wins(eeg):
    texts = ["cue/left/fast", "cue/right", "left/right", "cue/right"]
    cues = [(at, None, text) for at, text in zip((1, 3, 5, 3), texts, strict=True)]
    file = eeg("a.edf", events=cues) / "a.edf"
    dataset = load(file, epoch=(0, 1), events={"left": "l", "right": "r"})
    assert column(dataset, "label", "start") == [("l", 1), ("r", 3)]
    assert "1 event with the codes of two classes" in said(dataset, "skipped")
    assert column(load(file, epoch=(0, 1), events={"cue": "c", "cue/fast": "l"}), "label") == [
        "l",
        "c",
    ]


@pytest.mark.parametrize("options", [{"label": "direction"}, {"columns": {"label": "Direction"}}])
def test_a_named_column_of_signal_tables_outranks_their_folders(write, options):
    rows = "".join(f"{n % 7}.5,{n % 5}.5,{'Left' if n < 20 else 'Right'}\n" for n in range(40))
    write("monday/a.csv", "O1,O2,Direction\n" + rows)
    folder = write("tuesday/a.csv", "O1,O2,Direction\n" + rows).parents[1]
    assert column(load(folder, rate=10, **options), "label") == ["Left", "Right"] * 2


def test_a_column_that_no_table_has_is_refused(clips):
    folder = clips("a/1.wav", "b/2.wav")
    assert "--column subject=Who has no effect" in refusal(folder, columns={"subject": "Who"})
