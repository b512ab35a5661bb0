from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from soundmind import InputError, read
from soundmind.data.dataset import Dataset, Item
from soundmind.data.splitting.plan import plan_split
from soundmind.data.splitting.splits import make_split
from soundmind.errors import SplitError

MINUTE = read(np.zeros((1, 6000)), rate=100)


def dataset(*rows):
    items = (Item(**{"path": f"{n}.edf", "recording": MINUTE} | row) for n, row in enumerate(rows))
    return Dataset("study", tuple(items))


def split(*rows, **options):
    plan = plan_split(dataset(*rows), **options)
    return plan.dataset.items, make_split(plan)


def people(count, labels="ab", **cells):
    return [{"label": label, "subject": f"p{n}", **cells} for n in range(count) for label in labels]


@given(st.integers(0, 10_000), st.integers(30, 80), st.booleans())
def test_nothing_that_items_share_is_on_both_sides(seed, count, given_folds):
    rng = np.random.default_rng(seed)
    rows = [
        {
            "label": [None, "a", "b", "c"][rng.integers(4)],
            "subject": f"p{rng.integers(count)}",
            "source": f"s{rng.integers(8 * count)}",
            "fold": str(rng.integers(4)) if given_folds else None,
        }
        for _ in range(count)
    ]
    duplicates = [tuple(rng.choice(count, 2, replace=False)) for _ in range(2)]
    try:
        folds = make_split(plan_split(dataset(*rows)), duplicates, seed=seed).folds
    except SplitError:
        assume(False)
    for fold in folds:
        for column in ("subject", "source"):
            assert not {rows[i][column] for i in fold.train} & {rows[i][column] for i in fold.test}
        assert not any(
            set(pair) & set(fold.train) and set(pair) & set(fold.test) for pair in duplicates
        )
    tested = sorted(index for fold in folds for index in fold.test)
    assert tested == [index for index, row in enumerate(rows) if row["label"]]


def test_spans_of_one_file_are_one_group_unless_they_are_of_different_people():
    spans = [{"path": f"{n // 2}.edf", "label": "ab"[n % 2]} for n in range(8)]
    assert len(split(*spans)[1].group_names) == 4
    assert len(split(*people(4, path="meeting.wav"))[1].group_names) == 4


def test_folds_are_stratified_and_do_not_depend_on_the_order_of_rows():
    rows = [{"label": "aab"[n % 3], "subject": f"p{n}"} for n in range(30)]
    drawn = [
        [sorted(items[i].subject for i in fold.test) for fold in found.folds]
        for items, found in (split(*rows), split(*rows[::-1]))
    ]
    assert drawn[0] == drawn[1]
    assert [sum(int(name[1:]) % 3 == 2 for name in fold) for fold in drawn[0]] == [2] * 5


@pytest.mark.parametrize(
    ("rows", "unseen"),
    [
        (people(4), "subject"),
        ([{"label": label, "source": str(n)} for n in range(4) for label in "ab"], "source"),
        ([{"label": label} for label in "aaabbb"], "recording"),
        ([{"label": p, "subject": p, "session": s} for p in "xyz" for s in "12"], "session"),
        ([{"label": p, "subject": p} for p in "xxyyzz"], "recording"),
        ([{"label": p, "subject": p} for p in "xyz"], "block"),
        ([{"label": label, "path": "one.edf"} for label in "ab"], "block"),
        (people(1), "block"),
    ],
)
def test_the_strongest_claim_that_the_data_supports_is_made(rows, unseen):
    assert split(*rows)[1].unseen == unseen


def test_where_the_label_is_the_person_sessions_are_folds_and_people_are_resampled():
    rows = [{"label": p, "subject": p, "session": f"{p}{day}"} for p in "xyz" for day in (10, 9)]
    items, found = split(*rows)
    assert [items[i].session for i in found.folds[0].test] == ["x9", "y9", "z9"]
    assert len(set(found.clusters)) == 3


def test_blocks_tile_each_recording():
    items, found = split(*people(1))
    spans = [(items[fold.test[0]].start, items[fold.test[0]].stop) for fold in found.folds]
    assert spans == [(0, 12), (12, 24), (24, 36), (36, 48), (48, 60)]


def test_a_fold_column_is_obeyed_and_a_person_in_two_folds_is_left_out_and_reported():
    rows = [row | {"fold": str(n // 4)} for n, row in enumerate(people(6))]
    rows[0]["fold"] = "1"
    _, found = split(*rows)
    assert [fold.test.tolist() for fold in found.folds[:2]] == [[1, 2, 3], [0, 4, 5, 6, 7]]
    assert 0 not in found.folds[0].train
    assert [finding.files for finding in found.findings] == [("0.edf", "1.edf")]


def test_a_split_column_gives_one_fold():
    sides = ["train"] * 4 + ["validation"] * 2 + ["test"] * 2
    _, found = split(*(row | {"split": side} for row, side in zip(people(4), sides, strict=True)))
    assert [(f.train.tolist(), f.test.tolist()) for f in found.folds] == [
        ([0, 1, 2, 3, 4, 5], [6, 7])
    ]


def test_per_subject_folds_stay_within_one_person():
    items, found = split(*people(3), per_subject=True)
    assert len(found.folds) == 15
    assert all(len({items[i].subject for i in [*f.train, *f.test]}) == 1 for f in found.folds)


@pytest.mark.parametrize("labels", ["ab", "123"])
@pytest.mark.parametrize("unseen", [None, "block"])
def test_per_subject_leaves_out_a_person_who_lacks_a_class_and_names_them(labels, unseen):
    study = dataset(*people(3, labels), {"label": labels[0], "subject": "late"})
    plan = plan_split(replace(study, task_is_guessed=True), unseen, per_subject=True)
    assert {fold.name.split("/")[0] for fold in make_split(plan).folds} == {"p0", "p1", "p2"}
    (finding,) = plan.dataset.findings
    assert f"late ({', '.join(labels[1:])})" in finding.message
    assert finding.files == (study.items[-1].path,)


def test_per_subject_is_refused_if_nobody_has_every_class():
    with pytest.raises(SplitError, match="Class b of x has too few groups"):
        split({"label": "a", "subject": "x"}, {"label": "b", "subject": "y"}, per_subject=True)


def test_duplicates_can_leave_a_class_too_few_groups():
    with pytest.raises(InputError, match=r"p0 \+ p1.*share a file, a source or a signal"):
        make_split(plan_split(dataset(*people(3))), [(0, 2)])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (people(5, "a"), {}, "only one class, a"),
        (people(5) + people(2, "c"), {}, r"Class c has too few groups: 2 subjects \(p0, p1\)"),
        (people(5), {"unseen": "session"}, "needs the session of every item"),
        (people(5), {"unseen": "day"}, "--unseen takes subject"),
        (people(5, fold="1"), {}, "Fold 1 leaves no a, b to train on"),
        (people(5, split="train"), {}, "marks no row as test"),
        ([{"label": label} for label in "aaabbb"], {"per_subject": True}, "needs a subject column"),
    ],
)
def test_what_cannot_be_split_is_refused_with_the_cause(rows, options, message):
    with pytest.raises(InputError, match=message):
        split(*rows, **options)


def test_a_partly_filled_fold_column_is_refused():
    study = dataset(*people(5, fold="1"))
    items = (replace(study.items[0], fold=None), *study.items[1:])
    with pytest.raises(InputError, match=r"fold column is empty for 0\.edf"):
        plan_split(replace(study, items=items))


def test_known_people_stay_whole_where_others_are_unknown():
    _, found = split(*people(3), *({"label": label} for label in "aaabbb"))
    assert found.unseen == "recording"
    assert len(found.group_names) == 3 + 6
