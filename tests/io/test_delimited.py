import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from soundmind.errors import InputError
from soundmind.io.tables.delimited import read_rows

CLEAN = [["path", "label", "start"], ["a 1.wav", "NA", "0.5"], ["007.wav", "", "12"]]


def rows_of(folder, text):
    (folder / "a.csv").write_text(text, "utf-8", newline="")
    return read_rows(folder / "a.csv")


@pytest.mark.parametrize(
    "text",
    [
        "path,label,start\na 1.wav,NA,0.5\n007.wav,,12",
        "\ufeffpath;label;start\r\na 1.wav;NA;0,5\r\n007.wav;;12\r\n",
        "sep=;\npath;label;start\ra 1.wav;NA;0,5\r007.wav;;12\r",
        "Study, spring 2020\n\npath\tlabel\tstart\na 1.wav\tNA\t0.5\n\n007.wav\t\t12\n",
        'My study,,,\n,,,\n path , label ,start,\n"a 1.wav", "NA","0,5",\n007.wav,,12,\n,,,\n',
    ],
)
def test_ways_of_saving_one_table(tmp_path, text):
    assert rows_of(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("", []),
        ("path\nmy clip.wav\n", [["path"], ["my clip.wav"]]),
        ("Title\npath,label\na,\nb,\n", [["path", "label"], ["a", ""], ["b", ""]]),
        ("0\t1\t\n1\t2\tdog\n2\t3\tcat", [["0", "1", ""], ["1", "2", "dog"], ["2", "3", "cat"]]),
        ('path,n\na,"1,234"\n', [["path", "n"], ["a", "1,234"]]),
        ("a, b\n1, 2\n3, 4\n", [["a", "b"], ["1", "2"], ["3", "4"]]),
        ("  1,5   2\n 3 -4,25\n", [["1.5", "2"], ["3", "-4.25"]]),
        (
            "path,text\na,so; well\nb,no; yes",
            [["path", "text"], ["a", "so; well"], ["b", "no; yes"]],
        ),
    ],
)
def test_corner_cases(tmp_path, text, rows):
    assert rows_of(tmp_path, text) == rows


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_other_encodings_are_named(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("path,label\na.wav,高兴", encoding)
    with pytest.raises(InputError, match=r"a\.csv is not UTF-8.*--encoding.*cp1252.*gbk.*utf-16"):
        read_rows(tmp_path / "a.csv")
    assert read_rows(tmp_path / "a.csv", encoding)[1] == ["a.wav", "高兴"]


@pytest.mark.parametrize("encoding", ["ansi-ish", "hex"])
def test_an_encoding_that_does_not_exist(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("path,label")
    with pytest.raises(InputError, match=f"no encoding called '{encoding}'"):
        read_rows(tmp_path / "a.csv", encoding)


cells = st.text('ab好 ,;|"\n', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.lists(cells, min_size=3, max_size=3), max_size=6), st.sampled_from(",;\t|"))
def test_whatever_csv_writes_comes_back(tmp_path_factory, rows, separator):
    rows = [["path", "label", "text"], *rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    assert rows_of(tmp_path_factory.mktemp("rows"), text.getvalue()) == rows
