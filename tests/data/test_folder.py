import subprocess
import sys

from loaded import column, load, refusal, said

SIGNAL = "Fp1,Fp2\n" + "".join(f"{n % 7}.5,{n % 5}.25\n" for n in range(50))


def test_a_folder_for_each_class_with_clutter_passed_over_in_silence(clips, write):
    folder = clips("audio/cat/clip1.wav", "audio/dog/clip1.wav", "audio/dog/clip2.wav")
    for name in [".DS_Store", "audio/dog/._clip1.wav", "README.txt", "__MACOSX/x.wav"]:
        write(name, "clutter")
    dataset = load(folder)
    assert column(dataset, "path", "label")[0] == ("audio/cat/clip1.wav", "cat")
    assert (dataset.classes, dataset.findings, dataset.channels) == (("cat", "dog"), (), ())


def test_other_files_are_reported_and_a_finished_run_is_not_read(clips, write):
    folder = clips("cat/a.wav", "dog/b.wav", "loose.wav")
    for name in ["dog/photo.jpg", "dog/c.txt", "run/results.json", "run/predictions.csv"]:
        write(name, "path,label\ndog/b.wav,cat\n")
    dataset = load(folder)
    assert column(dataset, "label") == ["cat", "dog", None]
    assert [finding.files for finding in dataset.findings] == [("dog/c.txt", "dog/photo.jpg")]


def test_empty_folders_are_reported_but_not_a_run_that_has_just_begun(clips, write):
    folder = clips("cat/a.wav", "dog/b.wav")
    write("bird/.DS_Store", "")
    for name in ["fox/ses-1", "dog/more", "runs/first/.partial"]:
        (folder / name).mkdir(parents=True)
    (finding,) = load(folder).findings
    assert (finding.kind, finding.files) == ("skipped", ("bird", "dog/more", "fox"))


def test_a_person_is_one_subject_in_every_class(clips):
    folder = clips("rest/Subject07_session1.wav", "rest/sub-02/a.wav", "task/SUB_7/ses-02/b.wav")
    assert column(load(folder), "label", "subject", "session") == [
        ("rest", "Subject07", "1"),
        ("rest", "sub-02", None),
        ("task", "Subject07", "2"),
    ]


def test_class_folders_may_lie_inside_the_people(clips):
    folder = clips("sub-01/ses-1/rest/a.wav", "sub-01/ses-1/task/a.wav", "sub-02/ses-2/rest/a.wav")
    assert column(load(folder), "label") == ["rest", "task", "rest"]


def test_people_are_the_classes_where_nothing_else_is(clips):
    dataset = load(clips("subject1/session1.wav", "subject1/session2.wav", "subject2/session1.wav"))
    assert column(dataset, "label") == column(dataset, "subject") == [*["subject1"] * 2, "subject2"]
    assert "the classes are the people" in said(dataset, "layout")


def test_clips_numbered_after_their_class_are_not_people(clips):
    folder = clips("speaker/speaker_1.wav", "speaker/speaker_2.wav", "radio/radio_1.wav")
    assert set(column(load(folder), "subject")) == {None}


def test_a_single_class_keeps_its_name(clips):
    assert load(clips("dog/a.wav", "dog/b.wav")).classes == ("dog",)


def test_split_folders_are_obeyed_even_beside_a_class_called_train(clips):
    folder = clips("test/car/a.wav", "train/car/b.wav", "train/train/c.wav", "val/train/d.wav")
    assert column(load(folder), "split", "label") == [
        ("test", "car"),
        ("train", "car"),
        ("train", "train"),
        ("validation", "train"),
    ]


def test_parts_of_a_class_are_merged(clips):
    dataset = load(clips("A_part1/a.wav", "A_part1/b.wav", "A_part2/c.wav", "B_part1/d.wav"))
    assert dataset.classes == ("A", "B")
    assert [finding.kind for finding in dataset.findings] == ["merged"]


def test_a_pattern_reads_columns_and_reports_what_it_leaves_out(clips):
    folder = clips("A_part1/v1.wav", "B_part2/v2.wav", "extra/x.wav")
    dataset = load(folder, pattern="{label}_part{}/{subject}.wav")
    assert column(dataset, "label", "subject") == [("A", "v1"), ("B", "v2")]
    assert "extra/x.wav" in said(dataset, "skipped")
    assert "does not match A_part1/v1.wav" in refusal(folder, pattern="{label}-{subject}.wav")
    assert "cannot be read" in refusal(folder, pattern="{label")


def test_an_option_that_changes_nothing_is_reported(clips, eeg, write):
    folder = eeg("a/x.edf", "b/y.edf")
    idle = {"rate": 7, "channel_names": ["Fz"], "stream": "amp"}
    told = said(load(folder, **idle), "skipped")
    for flag in ["--rate 7", "--channel-names", "--stream"]:
        assert told.count(flag) == told.count(f"{flag} was not used") == 1
    assert "no such column" in refusal(folder, columns={"label": "mood"})
    table = write("t.csv", "path,label,who\na/x.edf,c,1\nb/y.edf,d,2\n")
    assert "--pattern is not used" in said(load(table, pattern="{label}/{}"), "skipped")
    used = {"rate": 100, "columns": {"subject": "who"}, "pattern": "{session}/{}"}
    assert not said(load(table, **used), "skipped")


def test_a_label_table_in_the_folder_is_used(clips, write):
    folder = clips("wav/a.wav", "wav/b.wav", "wav/c.wav")
    write("meta/labels.csv", "file,label,speaker\na.wav,x,1\nb.wav,y,2\n")
    dataset = load(folder)
    assert column(dataset, "label", "subject") == [("x", "1"), ("y", "2")]
    assert "wav/c.wav" in said(dataset, "skipped")
    write("old.csv", "path,label\nwav/a.wav,y\n")
    assert "Several tables" in refusal(folder)


def test_a_table_for_each_split(clips, write):
    folder = clips("a/1.wav", "b/1.wav")
    write("a/train.csv", "path,label\n1.wav,x\n")
    write("b/test.csv", "path,label\n1.wav,y\n")
    assert column(load(folder), "path", "split") == [("a/1.wav", "train"), ("b/1.wav", "test")]


def test_a_table_of_people_labels_their_recordings(clips, write):
    folder = clips("sub-01/a.wav", "sub-01/b.wav", "sub-02/a.wav", "sub-03/a.wav")
    write("people.csv", "participant,diagnosis,sex\n1,ADHD,f\n2,control,m\n")
    dataset = load(folder)
    assert column(dataset, "label") == ["ADHD", "ADHD", "control", None]
    assert "no row for sub-03/a.wav" in said(dataset, "layout")
    assert column(load(folder, label="sex"), "label") == ["f", "f", "m", None]


def test_a_table_of_people_may_have_notes_and_a_repeated_row(clips, write):
    folder = clips("sub-01/a.wav", "sub-02/a.wav")
    write("people.csv", "subject,label,age\n1,x,9\n2,y,8\n2,y,8\n,mean,8.5\n,sd,0.7\n")
    assert column(load(folder), "label") == ["x", "y"]


def test_a_column_is_mapped_in_the_table_that_has_it(clips, write):
    folder = clips("a.wav", "b.wav")
    write("files.csv", "path,subject,Dx\na.wav,1,x\nb.wav,2,y\n")
    write("people.csv", "subject,sex\n1,f\n2,m\n")
    dataset = load(folder, columns={"label": "Dx"})
    assert [(i.label, i.other_columns["sex"]) for i in dataset.items] == [("x", "f"), ("y", "m")]


def test_a_text_file_beside_a_clip_may_have_its_suffix_in_capitals(clips, write):
    folder = clips("a.wav", "b.wav", seconds=1)
    write("a.TXT", "0.1\t0.5\tdog\n")
    write("b.TXT", "Good morning.")
    dataset = load(folder)
    assert column(dataset, "label", "text") == [("dog", None), (None, "Good morning.")]
    assert not said(dataset, "skipped")


def test_signal_tables_are_recordings_and_a_damaged_one_is_an_error(write, tmp_path):
    write("rest/a.csv", SIGNAL)
    write("task/b.csv", SIGNAL)
    assert load(tmp_path, rate=128).channels == ("Fp1", "Fp2")
    assert refusal(tmp_path).count("--rate") >= 2
    write("task/c.csv", "")
    assert "c.csv is empty" in refusal(tmp_path, rate=128)


def test_sound_and_eeg_do_not_mix(clips, eeg):
    clips("a/x.wav")
    assert "mixes EEG (b/y.edf) and sound (a/x.wav)" in refusal(eeg("b/y.edf"))


def test_nothing_to_read_is_said(write, tmp_path):
    assert "does not exist" in refusal(tmp_path / "gone")
    assert "no files" in refusal(tmp_path)
    assert "only a.jpg" in refusal(write("a.jpg", "").parent)


def test_linked_folders_are_followed_but_not_in_circles(clips):
    folder = clips("data/cat/a.wav", "elsewhere/b.wav") / "data"
    (folder / "dog").symlink_to("../elsewhere")
    (folder / "cat/up").symlink_to("..")
    assert column(load(folder), "path") == ["cat/a.wav", "dog/b.wav"]
    (folder / "dog/back").symlink_to(folder)
    assert column(load(folder), "path") == ["cat/a.wav", "dog/b.wav"]


def test_loading_imports_no_heavy_library(eeg):
    code = (
        "import sys; from soundmind.data.loading import load_dataset; load_dataset(sys.argv[1]);"
        "print(*{'mne', 'pandas', 'sklearn', 'torch'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, eeg("a/x.edf", "b/y.edf")]
    assert subprocess.run(command, capture_output=True, check=True).stdout.strip() == b""
