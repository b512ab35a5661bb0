import openpyxl
import pytest
from loaded import column, load, refusal, said

CLEAN = [("a/1.wav", "01", "007"), ("a/2.wav", "None", "8"), ("b/猫.wav", "猫", "007")]


@pytest.fixture(autouse=True)
def _three_clips(clips):
    clips(*(path for path, _, _ in CLEAN), seconds=2)


def lines(header="path,label,subject", separator=",", end="\n"):
    return end.join([header, *(separator.join(row) for row in CLEAN)]) + end


@pytest.mark.parametrize(
    "text",
    [
        lines(),
        "\ufeff" + lines(end="\r\n"),
        lines("path;label;subject", ";"),
        lines("path\tlabel\tsubject", "\t"),
        lines(" Path , LABEL ,Subject ID", " , "),
        lines("文件名,标签,被试"),
        lines("Recording,class,speaker"),
        "Files,,\nMy study,2024,spring\n\n" + lines(end="\n,,\n"),
        lines().replace("/", "\\"),
        lines() + "path,label,subject\n",
        lines().replace("a/1.wav", '"""a/1.wav"""').replace("a/2.wav", "'a/2.wav'"),
    ],
)
def test_tables_as_people_save_them_give_the_clean_result(write, text):
    assert column(load(write("t.csv", text)), "path", "label", "subject") == CLEAN


def test_a_workbook_is_read_past_its_notes_with_merged_cells_filled(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the files"])
    sheet = book.create_sheet()
    for row in [["Study"], [], ["path", "label", "subject"], ["a/1.wav", 1, 7], ["a/2.wav", 2.0]]:
        sheet.append(row)
    sheet.merge_cells("C4:C5")
    book.save(tmp_path / "t.xlsx")
    assert column(load(tmp_path / "t.xlsx"), "label", "subject") == [("1", "7"), ("2", "7")]


@pytest.mark.parametrize("name", ["participant", "Speaker", "patient_id", "SubjectID", "subj no."])
def test_a_person_column_under_another_name_groups(write, name):
    dataset = load(write("t.csv", lines(f"path,label,{name}")))
    assert column(dataset, "subject") == ["007", "8", "007"]
    assert f"{name} is read as the subject" in said(dataset, "layout")


@pytest.mark.parametrize("missing", ["NA", "NaN", "nan", "n/a", "N/A", "#N/A", "<NA>"])
def test_a_missing_label_is_no_class(write, missing):
    dataset = load(write("t.csv", f"path,label\na/1.wav,{missing}\na/2.wav,None\n"))
    assert column(dataset, "label") == [None, "None"]
    assert f"missing for 1 item, where it reads {missing}" in said(dataset, "skipped")


def test_a_folder_may_be_called_na(clips):
    assert load(clips("d/NA/1.wav", "d/EU/1.wav") / "d").classes == ("EU", "NA")


def test_people_who_are_the_classes_stay_so_when_spellings_merge(write):
    text = "path,label,subject\na/1.wav,P-01,P-01\na/2.wav,p1,p1\nb/猫.wav,P2,P2\n"
    assert column(load(write("t.csv", text)), "label", "subject")[1] == ("P-01", "P-01")


def test_without_a_person_column_the_paths_name_the_people(clips, write):
    folder = clips("user1/sub-01/a.wav", "user1/sub-02/a.wav", "user1/Subject1_b.wav")
    rows = [f"{file},x" for file in sorted(folder.glob("user1/**/*.wav"))]
    dataset = load(write("t.csv", "\n".join(["path,label", *rows])))
    assert column(dataset, "subject") == ["Subject1", "Subject1", "sub-02"]


def test_spellings_that_differ_by_case_spaces_or_a_period_are_one(write):
    text = "path,label,subject\na/1.wav,Dog bark,P 01\na/2.wav,dog  BARK.,p01\nb/猫.wav,,P 01\n"
    dataset = load(write("t.csv", text))
    assert column(dataset, "label") == ["Dog bark", "Dog bark", None]
    assert set(column(dataset, "subject")) == {"P 01"}
    assert "'p01' as 'P 01'" in said(dataset, "merged")


@pytest.mark.parametrize(
    "text",
    [
        "path,label,start,stop\na/1.wav,x,0.5,1.25\n",
        "path;label;start;stop\na/1.wav;x;0,5;1,25\n",
        "path,label,Start (s),End (s)\na/1.wav,x,0:00.5,0:00:01.25\n",
        "path,label,start,stop\na/1.wav,x,\uff10.\uff15,1.25\n",
        "path,label,start,end\na/1.wav,x,0 days 00:00:00.500000,0 days 00:00:01.250000\n",
        "path,label,onset,duration\na/1.wav,x,.5,0.75\n",
    ],
)
def test_a_span_is_cut_from_its_recording(write, text):
    (item,) = load(write("t.csv", text)).items
    assert (item.start, item.stop, item.recording.duration_s) == (0.5, 1.25, 0.75)


def test_one_file_has_one_path_however_it_is_written(write):
    text = "path,label,start,stop\na/1.wav,x,0,1\n./b/../a/1.wav,y,1,2\na/1.wav,x,0.0,1\n"
    dataset = load(write("t.csv", text))
    assert column(dataset, "path", "label") == [("a/1.wav", "x"), ("a/1.wav", "y")]
    assert "1 row repeating" in said(dataset, "merged")


@pytest.mark.parametrize("path", ["C:\\Users\\me\\data\\a\\1.wav", "1.wav", "1", "A/1.WAV"])
def test_a_path_from_elsewhere_finds_the_one_file_it_can_mean(write, tmp_path, path):
    (item,) = load(write("t.csv", f"path,label\n{path},x\n")).items
    assert item.recording.files[0].samefile(tmp_path / "a/1.wav")


def test_a_missing_file_is_not_taken_for_its_namesake(write):
    assert "b/1.wav does not exist" in refusal(write("t.csv", "path,label\nb/1.wav,x\n"))


def test_every_problem_is_listed_at_once(write):
    write("broken.wav", "not sound")
    rows = [
        "gone.wav,x,s1,,train",
        "broken.wav,x,s1,,train",
        "a/1.wav,x,s1,soon,train",
        "a/1.wav,x,s1,9,train",
        "a/2.wav,x,s1,,holdout",
        "b/猫.wav,x,,,test",
        ",x,s1,,test",
    ]
    message = refusal(write("t.csv", "\n".join(["path,label,subject,start,split", *rows])))
    assert message.startswith("7 problems")
    for row, cause in enumerate(
        ["does not exist", "broken.wav", "'soon'", "lasts 2 s", "'holdout'", "no subject", "empty"],
        2,
    ):
        assert any(f"row {row}:" in line and cause in line for line in message.splitlines())


def test_hundreds_of_problems_with_one_cause_take_one_line(write):
    table = write("t.csv", "path,label\n" + "".join(f"gone{n}.wav,x\n" for n in range(300)))
    (line,) = refusal(table).splitlines()
    assert "gone0.wav does not exist" in line
    assert "299 more" in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("path,label\n", "no rows"),
        ("a/1.wav,x\na/2.wav,y\n", "no path column"),
        ("path,mood\na/1.wav,x\n", "--label with one of: mood"),
        ("path,label,Label\na/1.wav,x,y\n", "two label columns"),
        ("path,label,subject\na/1.wav,x,s\na/2.wav,x,y,s\nb/猫.wav,x,s\n", "more cells"),
        ("path,label,subject\na/1.wav,x,s\na/1.wav,x,t\n", "subjects 's' and 't'"),
        ("path,label,trial\na/1.wav,x,1\na/1.wav,y,2\n", "holds 0 trials"),
        ('path,label,start\na/1.wav,x,"1,500"\n', "'1,500'"),
    ],
)
def test_a_table_that_cannot_be_used_names_the_cause(write, text, cause):
    assert cause in refusal(write("t.csv", text))


def test_a_mapping_names_the_columns_that_exist(write):
    table = write("t.csv", lines())
    assert "path, label, subject" in refusal(table, columns={"subject": "who"})
    assert "Ours comes first" in refusal(table, columns={"who": "subject"})


def test_the_other_columns_reach_the_item(write, tmp_path):
    header = "path,label,session,source,fold,split,trial,text,face\n"
    (item,) = load(write("t.csv", header + "a/1.wav,x,2,s,3,Dev,4,你好,f\\1.png\n")).items
    assert (item.session, item.source, item.fold, item.split) == ("2", "s", "3", "validation")
    assert (item.trial, item.text, item.face) == (None, "你好", tmp_path / "f/1.png")
