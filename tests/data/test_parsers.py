import pytest
from hypothesis import given
from hypothesis import strategies as st

from soundmind.cells import read_numbers, spelling_key
from soundmind.data.discovery.columns import is_known
from soundmind.data.discovery.paths import Pattern
from soundmind.data.discovery.sheets import read_sheet, write_table
from soundmind.data.labels.label_formats import read_label_track
from soundmind.data.names.people import people_in
from soundmind.errors import InputError
from soundmind.recording import Annotation

names = st.text("abcXYZ0179猫", min_size=1, max_size=6)
cells = st.text("=+-@'\",;| 1.x猫", min_size=1, max_size=6).map(str.strip).filter(bool)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


@given(st.lists(st.lists(cells, min_size=2, max_size=2), min_size=1, max_size=5))
def test_our_own_tables_read_back_unchanged(scratch, rows):
    write_table(scratch / "t.csv", ["path", "label"], rows)
    assert list(read_sheet(scratch / "t.csv", is_known).rows.values()) == rows


def test_formulas_are_guarded_and_numbers_are_not(tmp_path):
    write_table(tmp_path / "t.csv", ["p:=1"], [["=1+1", "'x", "@a", "\tb", "-x", -1.5, "+2", None]])
    written = (tmp_path / "t.csv").read_bytes()
    assert written == b"\xef\xbb\xbfp:=1\r\n'=1+1,''x,'@a,'\tb,'-x,-1.5,+2,\r\n"


@given(names, names, st.text("0123456789", min_size=2, max_size=2))
def test_a_pattern_recovers_what_a_path_was_made_from(label, rest, subject):
    pattern = Pattern("{label}_part{}/{Speaker:2}{}.mat")
    found = pattern.cells(f"top/{label}_part1/{subject}{rest}.mat")
    assert (found["label"], found["subject"]) == (label, subject)


@given(st.text("{}:.!/d2a\\(", max_size=8), st.text("a2/.", max_size=8))
def test_any_pattern_is_refused_or_gives_parts_of_one_name(text, path):
    try:
        found = Pattern(text).cells(path)
    except InputError:
        return
    assert all(value in path and "/" not in value for value in (found or {}).values())


@pytest.mark.parametrize(
    ("pattern", "path", "found"),
    [
        ("{subject:2}{:3}{label:1}{}", "03a01Fa.flac", {"subject": "03", "label": "F"}),
        ("{subject:d}{label}", "007rest.edf", {"subject": "007", "label": "rest"}),
        ("{subject}/{subject}_{label}.edf", "a_b/a_b_c.EDF", {"subject": "a_b", "label": "c"}),
        ("{label}\\{}.wav", "dog/1.wav", {"label": "dog"}),
        ("{label}/{}.wav", "1.wav", None),
    ],
)
def test_pattern_fields(pattern, path, found):
    assert Pattern(pattern).cells(path) == found


@given(st.lists(st.integers(0, 10**7), min_size=1), st.sampled_from(".,"))
def test_numbers_read_the_same_with_either_decimal_mark(hundredths, mark):
    texts = {f"{n / 100:.2f}".replace(".", mark): n / 100 for n in hundredths}
    assert read_numbers(texts) == texts


@pytest.mark.parametrize(
    ("others", "value"), [([], None), (["2"], None), (["0,5"], 1.5), (["0.5"], 1500)]
)
def test_a_comma_before_three_digits_is_read_only_as_its_neighbours_show(others, value):
    assert read_numbers(["1,500", *others]).get("1,500") == value


@given(names)
def test_case_and_spaces_do_not_change_a_spelling_key(name):
    assert spelling_key(f" {' '.join(name.upper())}\u00a0") == spelling_key(name)


@given(
    st.integers(0, 999),
    st.lists(
        st.tuples(
            st.sampled_from(["sub", "Subject", "SUBJ", "participant", "Actor"]),
            st.sampled_from(["", "-", "_", " "]),
            st.integers(1, 4),
            st.sampled_from(["{}/a.edf", "rest/{}.edf", "x/1_{}_b.edf", "x/{}rest.edf"]),
        ),
        min_size=2,
    ),
)
def test_one_person_gets_one_subject_wherever_their_files_lie(number, forms):
    paths = [place.format(f"{word}{gap}{number:0{width}}") for word, gap, width, place in forms]
    *same, other = people_in([*paths, f"sub-{number + 1}.edf"])
    assert len(set(same)) == 1
    assert same[0] not in (None, other)


@pytest.mark.parametrize(
    "path", ["subway1.wav", "person_sneeze/1.wav", "tractor_1.wav", "s1.wav", "subject_data/a.wav"]
)
def test_other_words_name_nobody(path):
    assert people_in([path]) == [None]


@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 99), names), min_size=1))
def test_a_label_track_reads_back_with_or_without_frequency_ranges(scratch, spans):
    marks = tuple(Annotation(start / 8, (start + n) / 8, text) for start, n, text in spans)
    for between in ("", "\\\t-1.000000\t6334.588867\n"):
        text = "".join(f"{m.start_s:.6f}\t{m.stop_s:.6f}\t{m.text}\n{between}" for m in marks)
        (scratch / "track.txt").write_text(text, encoding="utf-8")
        assert read_label_track(scratch / "track.txt") == marks
