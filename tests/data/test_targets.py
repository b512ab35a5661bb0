from itertools import permutations

import numpy as np
import pytest
from loaded import column, load, refusal, said

from soundmind import inspect
from soundmind.data.splitting.plan import plan_split


def silence(labels):
    return np.ones((len(labels), 1, 8))


def test_a_score_is_picked_and_cut_with_the_cut_itself_high(clips, write):
    clips("a.wav", "b.wav", "c.wav")
    table = write("t.csv", "path;label;KSS score\na.wav;x;4,5\nb.wav;x;5\nc.wav;x;\n")
    assert column(load(table, label="kss_score", cut=5), "label") == ["low", "high", None]
    assert "needs a score" in refusal(table, cut=5)
    assert "Choose one of: kssscore, label" in refusal(table, label="mood")
    assert "must be a tag" in refusal(table, label="label,KSS score")


def test_a_score_that_is_no_number_is_named():
    labels = ["3", "tired"]
    assert "item 2 has the score 'tired'" in refusal(silence(labels), labels=labels, rate=8, cut=5)


def of(labels, **options):
    return load(silence(labels), labels=labels, rate=8, **options)


@pytest.mark.parametrize("labels", [[1.5, 2.25, 7.1, 3.3, 9], [*range(18, 40), 20, 21]])
def test_continuous_targets_are_a_quantity_unless_told_otherwise(labels):
    dataset = of(labels)
    assert dataset.target.encode(column(dataset, "label")).tolist() == labels
    assert "regression" in said(dataset, "layout")
    assert len(of(labels, task="classes").classes) == len(set(labels))


def test_numbers_may_have_decimal_commas_or_be_times():
    dataset = of(["0", "4,5", " -2,25", "1:30", "NA", ""], task="regression")
    assert column(dataset, "label") == ["0", "4.5", "-2.25", "90", None, None]
    for unclear in ("1,500", "old"):
        labels = ["3", unclear]
        assert repr(unclear) in refusal(silence(labels), labels=labels, rate=8, task="regression")


def test_numbers_with_too_few_groups_to_be_classes_are_a_quantity():
    def inspected(ages, **options):
        signals = np.random.default_rng(0).normal(size=(12, 1, 64))
        people = np.repeat(range(6), 2)
        return inspect(signals, labels=np.repeat(ages, 2), subjects=people, rate=32, **options)

    found = inspected([7, 7, 7, 8, 8, 30])
    assert (found["data"]["task"], found["split"]["groups"]) == ("regression", 6)
    assert found["data"]["values"] == {"least": 7, "median": 7.5, "most": 30}
    assert any("too few groups to be classes" in f["message"] for f in found["findings"])
    assert inspected([7, 7, 7, 8, 8, 30], task="classes")["split"] is None
    assert inspected([7, 7, 7, 7, 7, 30])["split"] is None


@pytest.mark.parametrize(
    "labels",
    [
        ["dog;cat", "dog", "none", ""],
        [" Cat ; dog;", "dog", "None", "NA"],
        ["cat|dog", "dog", "none", ""],
        ["cat, dog", "dog", "none", ""],
        ["['dog', 'cat']", "['dog']", "[]", ""],
        ["['dog' 'cat']", "['dog']", "[]", ""],
        [["cat", "dog"], {"dog"}, [], None],
    ],
)
def test_tags_are_read_however_they_are_written(labels):
    dataset = of([*labels, "cat", "cat"])
    assert dataset.target.task == "tags"
    assert column(dataset, "label") == ["cat;dog", "dog", "none", None, "cat", "cat"]
    assert "write none, or []" in said(dataset, "skipped")


def test_a_comma_within_a_tag_stays():
    assert of(["Chirp, tweet;Dog", "Dog", "Dog,Rain", "Rain"]).classes == (
        "Chirp, tweet",
        "Dog",
        "Rain",
    )


def test_a_matrix_of_marks_gives_the_numbers_of_its_columns():
    dataset = of(np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0], [np.nan] * 3]))
    assert column(dataset, "label") == ["0;2", "none", "1", None]
    assert dataset.target.values == (0, 1, 2)
    assert of(np.eye(3), task="classes").target.values == (0, 1, 2)
    assert "one model for each" in refusal(np.ones((2, 1, 8)), labels=np.eye(2) / 2, rate=8)


def test_tags_may_be_columns_or_repeated_rows(clips, write):
    clips("a.wav", "b.wav", "c.wav")
    wide = write("wide.csv", "path,Dog,Rain\na.wav,1,TRUE\nb.wav,0,0\nc.wav,1,\n")
    assert column(load(wide, label="Dog,Rain"), "label") == ["Dog;Rain", "none", None]
    long = write("long.csv", "path,label\na.wav,dog\nb.wav,rain\na.wav,rain\n")
    assert column(load(long, task="tags"), "label") == ["dog;rain", "rain"]
    assert "--task tags" in refusal(long)


def test_renaming_merges_classes_and_tags_and_keeps_their_type():
    assert of(["Angry", "anger", "sad"], rename={"angry": "Anger"}).classes == ("anger", "sad")
    assert of([0, 1, 2], rename={2: 1}).target.values == (0, 1)
    assert of([0, 1, 2], rename={0: "rest", 2: ""}).target.values == ("1", "rest")
    tags = of(["a;b", "b;c", "c"], rename={"a": "b", "c": ""})
    assert column(tags, "label") == ["b", "b", "none"]
    assert "one of: a, b" in refusal(silence("ab"), labels=[*"ab"], rate=8, rename={"c": "a"})


def test_people_are_found_in_names_but_tags_are_not_taken_for_them(clips, write):
    def table(labels):
        clips(*labels)
        return write("t.csv", "\n".join(["path,label", *map(",".join, labels.items())]))

    ages = {f"p{n:02}_{take}.wav": str(20 + 1.5 * n) for n in range(8) for take in range(3)}
    assert len(set(column(load(table(ages), task="regression"), "subject"))) == 8
    pairs = list(permutations(["dog", "rain", "wind", "fire", "bell"], 2))
    mixtures = load(table({f"{a}_{b}_{n}.wav": f"{a};{b}" for n, (a, b) in enumerate(pairs)}))
    assert set(column(mixtures, "subject", "source")) == {(None, None)}


def test_one_persons_values_are_split_by_time_and_not_by_value(clips, write):
    clips("night.wav")
    rows = (f"night.wav,{n / 200},{(n + 1) / 200},{n * 7 % 10}" for n in range(10))
    table = write("t.csv", "\n".join(["path,start,stop,label", *rows]))
    assert plan_split(load(table, task="regression")).fixed_folds == tuple("1122334455")


@pytest.mark.parametrize(
    "labels",
    [
        list(np.arange(8, 16, 0.25)) * 2,
        list(range(10)),
        [f"{n:03}" for n in range(30)],
        ["ADHD, inattentive", "ADHD, combined", "ADHD"],
    ],
)
def test_classes_may_be_numbers_or_hold_commas(labels):
    assert len(load(silence(labels), labels=labels, rate=8).classes) == len(set(labels))
