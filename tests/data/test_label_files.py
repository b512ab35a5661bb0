import datetime

import mne
import numpy as np
import pytest
from edfio import Edf, EdfAnnotation, EdfSignal, Recording
from loaded import column, load, refusal, said

from soundmind.data.labels.events import epoch_spans
from soundmind.io import read
from soundmind.tasks.trials import Trials

SPANS = ("path", "label", "start", "stop")
DATED = Recording(startdate=datetime.date(1989, 4, 24))
NIGHT = [
    (0, 90, "Sleep stage W"),
    (90, 30, "Movement time"),
    (120, 60, "Sleep stage 2"),
    (180, 6000, "Sleep stage ?"),
]


def write_night(file):
    file.parent.mkdir(exist_ok=True)
    signal = EdfSignal(np.sin(np.arange(240 * 100)), 100, label="EEG Fpz-Cz")
    Edf([signal], recording=DATED, starttime=datetime.time(22)).write(file)


def write_stages(file, stages=NIGHT, second=0):
    file.parent.mkdir(exist_ok=True)
    marks = [EdfAnnotation(*stage) for stage in stages]
    Edf([], annotations=marks, recording=DATED, starttime=datetime.time(22, 0, second)).write(file)


def test_sleep_edf_gives_scored_epochs_of_30_s(tmp_path):
    write_night(tmp_path / "SC4001E0-PSG.edf")
    write_night(tmp_path / "SC4002E0-PSG.edf")
    write_stages(tmp_path / "SC4001EC-Hypnogram.edf")
    write_stages(tmp_path / "SC4002EH-Hypnogram.edf", [(0, 30, "Sleep stage R")])
    dataset = load(tmp_path)
    assert [(label[-1], start, stop) for _, label, start, stop in column(dataset, *SPANS)] == [
        *(("W", start, start + 30) for start in (0, 30, 60)),
        *(("2", start, start + 30) for start in (120, 150)),
        ("R", 0, 30),
    ]
    assert "201 spans with no sleep stage" in said(dataset, "skipped")
    assert "Passed over" not in said(dataset, "skipped")
    assert len(load(tmp_path / "SC4001E0-PSG.edf").items) == 5


@pytest.mark.parametrize(
    ("recording", "stages"),
    [
        ("SN001.edf", "SN001_sleepscoring.edf"),
        ("01-01-0001 PSG.edf", "01-01-0001 Base.edf"),
        ("data.edf", "evt.edf"),
        ("signals/n1.edf", "scores/N1-hypnogram.EDF"),
    ],
)
def test_annotation_files_are_found_by_name_and_timed_by_their_start(tmp_path, recording, stages):
    write_night(tmp_path / recording)
    write_stages(tmp_path / stages, [(5, 10, "arousal")], second=20)
    assert column(load(tmp_path), *SPANS) == [(recording, "arousal", 25, 35)]


def test_labels_of_another_recording_are_not_taken(tmp_path):
    for name in ("n1", "n1_b", "SC4001E0-PSG"):
        write_night(tmp_path / f"{name}.edf")
    for name in ("n10-hyp", "n1_2-hyp", "n1_b-hyp", "SC4002EC-Hypnogram"):
        write_stages(tmp_path / f"{name}.edf", [(0, 10, name)])
    assert [item.label for item in load(tmp_path).items if item.label] == ["n1_b-hyp"]
    assert column(load(tmp_path / "n1.edf"), "label") == [None]
    write_stages(tmp_path / "n1_b-second.edf")
    assert "n1_b-hyp.edf, n1_b-second.edf" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["s1_raw-eve.fif", "s1-eve.fif", "s1_eve.txt"])
def test_mne_events_count_from_the_first_sample(tmp_path, name):
    info = mne.create_info(["C3", "C4"], 100, "eeg")
    raw = mne.io.RawArray(np.ones((2, 1000)), info, first_samp=700, verbose=0)
    for folder in ("ill", "well"):
        (tmp_path / folder).mkdir()
        raw.save(tmp_path / folder / "s1_raw.fif", verbose=0)
        mne.write_events(tmp_path / folder / name, np.array([[900, 0, 1], [1250, 0, 2]]))
    dataset = load(tmp_path, epoch=(0, 1), events={1: "left", 2: "right"})
    assert column(dataset, "label", "start") == [("left", 2), ("right", 5.5)] * 2
    trials = Trials(epoch=(0, 1), events={"2": "right"})
    assert epoch_spans(read(tmp_path / "ill/s1_raw.fif"), trials) == [(5.5, 6.5)]
    whole = load(tmp_path)
    assert whole.classes == ("ill", "well")
    assert "--epoch" in said(whole, "skipped")


def selections(*rows, extra="Annotation"):
    lines = [f"Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\t{extra}"]
    for number, (begin, end, *notes) in enumerate(rows, 1):
        for view, low in (("Waveform 1", ""), ("Spectrogram 1", 200.5)):
            lines.append("\t".join(map(str, [number, view, 1, begin, end, low, *notes])))
    return "\r\n".join(lines)


def test_raven_tables_beside_their_recordings(clips, write):
    folder = clips("north/a.wav", "north/a_b.wav", "south/c.wav", seconds=3)
    write("north/a.Table.1.selections.txt", selections((0.5, 1, "wren"), (1, 2, "")))
    write("north/a.Table.2.selections.txt", selections((2, 3.5, "Wren")))
    write("north/a_b.txt", selections((0, 1, "owl")))
    write("south/c.Table.1.selections.txt", selections())
    dataset = load(folder)
    assert column(dataset, *SPANS) == [
        ("north/a.wav", "wren", 0.5, 1),
        ("north/a.wav", None, 1, 2),
        ("north/a.wav", "wren", 2, 3),
        ("north/a_b.wav", "owl", 0, 1),
        ("south/c.wav", None, None, None),
    ]
    assert not dataset.has_text
    assert not said(dataset, "skipped")
    assert column(load(folder / "north/a.Table.2.selections.txt"), "label", "start") == [
        ("Wren", 2)
    ]


def test_raven_columns_give_the_label_and_the_subject(clips, write):
    folder = clips("a.wav", seconds=3)
    write(
        "a.selections.txt",
        selections((0, 1, "song", "b1"), (1, 2, "call", "b2"), extra="Type\tRing"),
    )
    assert "--label with one of: Type, Ring" in refusal(folder)
    dataset = load(folder, label="type", columns={"subject": "Ring"})
    assert column(dataset, "label", "subject") == [("song", "b1"), ("call", "b2")]
    assert "Type, Ring" in refusal(folder, label="Kind")


@pytest.mark.parametrize(
    ("extra", "second"),
    [
        ("Begin File\tSpecies", (1, 2, "b.wav", "owl")),
        ("Begin File\tSpecies", (4, 5, "b.wav", "owl")),
        ("Begin Path\tSpecies\tFile Offset (s)", (94, 95, "D:\\field\\b.wav", "owl", 1)),
    ],
)
def test_a_raven_table_over_several_files(clips, write, extra, second):
    folder = clips("sound/a.wav", "sound/b.wav", seconds=3)
    first = (0.5, 1, "a.wav", "wren", 0.5)[: len(second)]
    table = write("all.txt", selections(first, second, extra=extra))
    for data in (table, folder):
        assert column(load(data), "label", "start", "stop") == [("wren", 0.5, 1), ("owl", 1, 2)]


def test_a_raven_sequence_with_a_file_missing_is_refused(clips, write):
    clips("a.wav", "c.wav", seconds=3)
    rows = (0, 1, "a.wav", "wren"), (7, 8, "c.wav", "owl")
    assert "File Offset" in refusal(
        write("all.txt", selections(*rows, extra="Begin File\tSpecies"))
    )


LONG = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 3
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "IntervalTier"
        name = "tone"
        xmin = 0
        xmax = 3
        intervals: size = 3
        intervals [1]:
            xmin = 0
            xmax = 5e-01 ! 7 is a "comment"
            text = ""
        intervals [2]:
            xmin = 0.5
            xmax = 2
            text = "高 ""1"" !"
        intervals [3]:
            xmin = 2
            xmax = 3
            text = "low"
    item [2]:
        class = "TextTier"
        name = "bell"
        xmin = 0
        xmax = 3
        points: size = 1
        points [1]:
            number = 1.5
            mark = "ding"
"""
SHORT = "\n".join(line.partition("= ")[2] for line in LONG.splitlines() if "= " in line)


@pytest.mark.parametrize("text", [LONG, SHORT])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-be", "utf-16-le"])
def test_text_grids_in_each_form(clips, text, codec):
    folder = clips("a.wav", seconds=3)
    (folder / "a.TextGrid").write_bytes(f"\ufeff{text}".encode(codec))
    assert column(load(folder), "label", "start", "stop") == [('高 "1" !', 0.5, 2), ("low", 2, 3)]
    assert column(load(folder, label="bell", epoch=(0, 1)), "label", "start") == [("ding", 1.5)]
    assert column(load(folder, events={"ding": "x"}, epoch=(0, 1)), "start") == [1.5]


def test_text_grids_of_several_tiers_leave_class_folders_in_place(clips, write):
    folder = clips("glad/a.wav", "sad/b.wav", seconds=3)
    for name in ("glad/a", "sad/b"):
        tiers = (f'"IntervalTier" "{tier}" 0 3 1 0 3 "{tier[0]}"' for tier in ("words", "phones"))
        write(f"{name}.TextGrid", '"ooTextFile" "TextGrid" 0 3 <exists> 2 ' + " ".join(tiers))
    dataset = load(folder)
    assert dataset.classes == ("glad", "sad")
    assert "--label with one of: words, phones" in said(dataset, "skipped")
    assert load(folder, label="Phones").classes == ("p",)
    assert "words, phones" in refusal(folder, label="syllables")
    write("sad/b.TextGrid", LONG[:300])
    assert "b.TextGrid is cut short" in refusal(folder)


@pytest.mark.parametrize(
    ("ending", "text", "kept_as"),
    [
        (".txt", "0\t1\t高\n", "label"),
        (".txt", "高", "text"),
        (".Table.1.selections.txt", selections((0, 1, "高")), "label"),
        (".TextGrid", '"ooTextFile" "TextGrid" 0 1 1 "IntervalTier" "t" 0 1 1 0 1 "高"', "label"),
    ],
)
def test_side_files_are_decoded_strictly(clips, ending, text, kept_as):
    folder = clips("a.wav", "b.wav", seconds=1)
    for name in "ab":
        (folder / f"{name}{ending}").write_text(text, "gbk")
    for told in (f"a{ending}", f"b{ending}", "--encoding", "cp1252"):
        assert told in refusal(folder)
    assert column(load(folder, encoding="gbk"), kept_as) == ["高", "高"]


def test_bad_stretches_in_an_annotation_file_are_gaps(tmp_path):
    write_night(tmp_path / "n.edf")
    write_stages(tmp_path / "n-events.edf", [(0, 20, "rest"), (5, 1, "BAD_move")])
    (item,) = load(tmp_path).items
    assert (item.label, item.recording.gaps) == ("rest", ((500, 600),))


def test_a_raven_table_follows_its_file_column_unless_that_file_is_gone(clips, write):
    folder = clips("a.wav", "b.wav", seconds=3)
    for named, path in (("b.wav", "b.wav"), ("old.wav", "a.wav")):
        rows = selections((0, 1, named, "owl"), extra="Begin File\tSpecies")
        write("a.Table.1.selections.txt", rows)
        assert [item.path for item in load(folder).items if item.label] == [path]
