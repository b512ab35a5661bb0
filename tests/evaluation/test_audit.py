from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from audited import audit, brainwaves, clean_study_has_shortcut, dataset, recording

from soundmind.data.dataset import Item
from soundmind.evaluation.audit import suspect_labels

DAY = datetime(2020, 1, 1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def between(make, people=24):
    """`make(person, is_patient)` gives each person's recording."""
    return [
        Item(f"p{n}.edf", make(n, n % 2), ("control", "patient")[n % 2], f"p{n}")
        for n in range(people)
    ]


def within(make, people=12):
    """`make(person, is_task)` gives each of a person's two recordings."""
    return [
        Item(f"p{n}_{label}.edf", make(n, task), label, f"p{n}")
        for n in range(people)
        for task, label in enumerate(("rest", "task"))
    ]


def only(kind, items, **options):
    (finding,) = (each for each in audit(dataset(items), **options) if each.kind == kind)
    assert finding.files
    assert finding.next_step
    return finding


def kinds(items, **options):
    return {finding.kind for finding in audit(dataset(items), **options)}


@pytest.mark.parametrize("design", [between, within])
def test_a_clean_study_has_no_findings(design, rng):
    assert kinds(design(lambda *_: recording(brainwaves(rng)))) == set()


def test_copies_under_other_labels_and_people_are_called_out(rng):
    items = between(lambda *_: recording(brainwaves(rng)))
    same_label = only("duplicate", [*items, replace(items[0], path="copy.edf")])
    assert same_label.files == ("p0.edf", "copy.edf")
    assert "different" not in same_label.message
    items[1] = replace(items[1], recording=items[0].recording)
    message = only("duplicate", items).message
    assert "different labels" in message
    assert "different people" in message


SHORTCUTS = {
    "duration": lambda rng, on: recording(brainwaves(rng, rng.uniform(3, 4) + on)),
    "sampling rate": lambda rng, on: recording(brainwaves(rng, 3, 128 + 122 * on), 128 + 122 * on),
    "file format": lambda rng, on: recording(brainwaves(rng, 3), format=("EDF", "BDF")[on]),
    "set of live channels": lambda rng, on: recording(
        brainwaves(rng, 3) * np.c_[[1, 1 - on, 1, 1]]
    ),
    "recording date": lambda rng, on: recording(
        brainwaves(rng, 3), recorded=DAY + timedelta(rng.uniform(0, 30) + 40 * on)
    ),
}


@pytest.mark.parametrize("design", [between, within])
@pytest.mark.parametrize("name", SHORTCUTS)
def test_each_shortcut_is_found_with_its_size(name, design, rng):
    message = only("shortcut", design(lambda _, on: SHORTCUTS[name](rng, on))).message
    assert name in message
    assert " 1.00" in message


def test_many_items_of_few_people_are_not_taken_for_evidence(rng):
    people = between(lambda _, on: recording(brainwaves(rng, 60), format=("EDF", "BDF")[on]), 6)
    items = [replace(p, recording=p.recording.span(s, s + 2)) for p in people for s in range(30)]
    assert kinds(items) == {"small"}


def test_a_date_that_tells_the_person_is_a_shortcut_but_no_confound(rng):
    items = [
        Item(
            f"p{n}_{session}",
            recording(brainwaves(rng, 3), recorded=DAY + timedelta(n, hours=session)),
            f"p{n}",
            f"p{n}",
            str(session),
        )
        for n in range(12)
        for session in (1, 2)
    ]
    assert kinds(items) == {"shortcut"}


def test_false_shortcuts_are_rare(rng):
    settings = [(12, k, design) for k in (2, 3) for design in ("between", "within", "mixed")]
    assert sum(clean_study_has_shortcut(rng, *setting) for setting in settings * 15) <= 5


def test_a_session_that_tells_the_label_is_a_confound_unless_counterbalanced(rng):
    items = within(lambda *_: recording(brainwaves(rng, 3)))
    fixed = [replace(item, session=str(n % 2)) for n, item in enumerate(items)]
    assert "session alone" in only("confound", fixed).message
    assert not kinds(replace(item, session=str((n + n // 2) % 2)) for n, item in enumerate(items))


def test_one_recording_for_each_class_is_a_confound(rng):
    items = within(lambda *_: recording(brainwaves(rng, 30)), people=1)
    assert "recognising the session" in only("confound", items).message


def test_dated_files_in_one_order_are_a_confound_unless_counterbalanced(rng):
    def at(hour):
        return recording(brainwaves(rng, 3), recorded=DAY + timedelta(hours=hour))

    assert "task, then rest" in only("confound", within(lambda _, task: at(1 - task))).message
    assert not kinds(within(lambda person, task: at((person + task) % 2)))


@pytest.mark.parametrize(("drift", "found"), [(0, False), (0.3, True)])
def test_a_class_that_comes_late_in_the_recordings_is_a_confound(drift, found, rng):
    items = []
    for person in range(12):
        whole = recording(brainwaves(rng, 20))
        for second in range(20):
            label = "tired" if rng.normal(drift * (second - 9.5)) > 0 else "fresh"
            items.append(Item(f"{person}.edf", whole.span(second, second + 1), label, str(person)))
    messages = [f.message for f in audit(dataset(items)) if f.kind == "confound"]
    assert len(messages) == found
    assert all("tired comes late" in text or "fresh comes early" in text for text in messages)


def test_few_people_in_all_or_in_one_class_are_reported(rng):
    items = between(lambda *_: recording(brainwaves(rng, 3)))
    assert "only 8 subjects" in only("small", items[:8]).message
    assert "patient on 4" in only("small", items[:8] + items[8::2]).message


EEG_FAULTS = {
    "Flat": lambda x: np.full_like(x, 7),
    "Railed": lambda x: x.clip(-15, 15),
    "Mains": lambda x: x + 60 * np.sin(2 * np.pi * 50 * np.arange(len(x)) / 128),
}


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
@pytest.mark.parametrize("fault", EEG_FAULTS)
def test_a_bad_channel_is_named_in_any_unit(fault, unit, rng):
    def make(person, _):
        eeg = brainwaves(rng, 3)
        eeg[2] = EEG_FAULTS[fault](eeg[2]) if person in (3, 4) else eeg[2]
        return recording(unit * eeg)

    found, *about_unit = audit(dataset(between(make)))
    assert found.message.startswith(fault)
    assert found.message.endswith(": Pz in 2.")
    assert found.files == ("p3.edf", "p4.edf")
    assert ["for EEG" in each.message for each in about_unit] == [True] * (unit != 1)


def test_spikes_are_counted_and_blinks_are_not(rng):
    def make(person, _):
        eeg = 4000 + brainwaves(rng, 3)
        eeg[0, 100:140] += 500 * np.hanning(40)
        if person == 3:
            eeg[2, [20, 21, 200, -1]] = 704_000
        return recording(eeg)

    finding = only("quality", between(make))
    assert finding.message.startswith("3 spikes of up to about 700,000 µV")
    assert finding.message.endswith("(p3.edf): Pz.")


SOUND_FAULTS = {
    "Silence": lambda x: x * 1e-4,
    "Clipping": lambda x: (10 * x).clip(-1, 1),
    "Hum": lambda x: x + 0.4 * np.sin(2 * np.pi * 60 * np.arange(len(x)) / 8000),
}


@pytest.mark.parametrize("fault", SOUND_FAULTS)
def test_bad_sound_is_reported(fault, rng):
    def make(person, _):
        clip = rng.normal(0, 0.1, 4000)
        return recording(SOUND_FAULTS[fault](clip) if person == 5 else clip, 8000)

    finding = only("quality", between(make))
    assert finding.message.startswith(fault)
    assert finding.files == ("p5.edf",)


def test_the_time_lost_to_gaps_is_reported(rng):
    gaps = {0: ((128, 384),), 1: ((0, 1280),), 2: ((640, 640),)}
    finding = only(
        "quality", between(lambda n, _: recording(brainwaves(rng), gaps=gaps.get(n, ())))
    )
    assert "12.0 s (5.0% of the data)" in finding.message
    assert finding.files == ("p0.edf", "p1.edf")


def test_only_confident_contradictions_are_suspect_and_the_worst_comes_first():
    labels = ["a", "a", "a", "b", None, "b"]
    items = [Item(f"f{n}", recording(np.zeros(1)), label) for n, label in enumerate(labels)]
    of_a = np.array([0.99, 0.04, 0.1, 0.99, 0.01, np.nan])
    probabilities = np.column_stack([of_a, 1 - of_a])
    (finding,) = suspect_labels(items, ("a", "b"), probabilities)
    assert finding.files == ("f3", "f1")
    assert "labelled b, 99% a" in finding.message
    assert suspect_labels(items[:1], ("a", "b"), probabilities[:1]) == []
