"""People, sources and classes read from names and columns, on real naming schemes."""

import random
import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soundfile
from loaded import column, load, said

import soundmind
from soundmind.data import loading
from soundmind.data.discovery import items
from soundmind.data.names.people import id_key
from soundmind.data.splitting.groups import linked
from soundmind.recording import Recording

NAMES = ["anna", "bob", "carla", "dmitri", "eve", "farid", "gita", "hugo"]
MOODS = ["angry", "happy", "sad"]
DIGITS = ["zero", "one", "two"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Makes empty files that open as recordings, since only their names matter."""

    def opened(row, options):
        is_sound = Path(row.path).suffix.lower() in (".wav", ".flac", ".ogg")
        rate, modality = (8000, "sound") if is_sound else (100, "eeg")
        return Recording(row.path, modality, rate, ("C3",), 800, silence, files=(row.origin,))

    def silence(start, stop):
        yield np.zeros((1, stop - start))

    monkeypatch.setattr(items, "open_row", opened)
    monkeypatch.setattr(loading, "open_row", opened)

    def make(paths):
        for path in paths:
            (tmp_path / "data" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "data" / path).touch()
        return tmp_path / "data"

    return make


@pytest.fixture
def table(folder, tmp_path):
    """A table of 12 people with 4 files each. A column is a function of person and file."""

    def make(**columns):
        rows = list(product(range(12), range(4)))
        folder(f"{n}.edf" for n in range(len(rows)))
        lines = [",".join(["path", "label", *columns])]
        for n, (who, take) in enumerate(rows):
            cells = [str(cell(who, take)) for cell in columns.values()]
            lines.append(",".join([f"data/{n}.edf", ("ill", "well")[who % 2], *cells]))
        (tmp_path / "t.csv").write_text("\n".join(lines))
        return tmp_path / "t.csv"

    return make


def sets(keys):
    """The partition that equal keys make."""
    members = {}
    for key, member in keys:
        members.setdefault(key, set()).add(member)
    return {frozenset(found) for found in members.values()}


def groups(dataset):
    found = dataset.items
    ties = [(tie, at) for at, i in enumerate(found) for tie in enumerate((i.subject, i.source))]
    leaders = linked(len(found), map(list, sets((tie, at) for tie, at in ties if tie[1])))
    return sets(zip(leaders, column(dataset, "path"), strict=True))


def crossed(form, people, labels, others=("",), takes=(1, 2)):
    """Everybody in every class. Each path with its label and person."""
    return {
        form.format(who=who, label=label, x=other, n=take): (label, who)
        for who, label, other, take in product(people, labels, others, takes)
    }


def nested(form, people, labels=("ill", "well"), others=("",), takes=(1, 2, 3, 4)):
    """Each person in one class."""
    return {
        path: truth
        for at, who in enumerate(people)
        for path, truth in crossed(form, [who], [labels[at % len(labels)]], others, takes).items()
    }


def numbered(form, count=12, first=1):
    return [form.format(number) for number in range(first, first + count)]


def scattered(form, largest, count=12):
    return [form.format(n) for n in random.Random(0).sample(range(largest // 10, largest), count)]


def readings(text):
    """The options of each command in a question."""
    for line in text.splitlines():
        if line.strip().startswith("soundmind train"):
            flags = shlex.split(line)[3:-2]
            options = dict(zip((f[2:] for f in flags[::2]), flags[1::2], strict=True))
            if "column" in options:
                options["columns"] = dict([options.pop("column").split("=")])
            yield options


def is_read_as(dataset, truth):
    labels = sets((label, path) for path, (label, _) in truth.items())
    people = sets((who, path) for path, (_, who) in truth.items())
    return (
        not dataset.questions
        and sets(column(dataset, "label", "path")) == labels
        and groups(dataset) == people
    )


INITIALS = ["AL", "BO", "CK", "DM", "EF", "GH", "JP", "KS"]
SCHEMES = {
    "code and counter": nested("{label}/{who}_{n}.edf", numbered("p{:02}")),
    "number and counter": nested("{label}/{who}-{n}.edf", numbered("{}")),
    "name glued to counter": nested("{label}/{who}{n}.edf", NAMES),
    "initials after subject": nested("{label}/subject_{who}{n}.edf", INITIALS),
    "counter first": nested("{label}/take{n}_{who}.edf", NAMES),
    "take, then person": crossed("{label}/take{n}_{who}.wav", numbered("{:02}"), MOODS),
    "no separators": crossed(
        "{label}/{who}{label}{n}.wav", list(map(str.title, NAMES)), ["Angry", "Sad"]
    ),
    "digits and letters": crossed(
        "{label}/{who}{x}c{n}.wav", numbered("{:02}", 6, 8), MOODS, ["a01", "b02"]
    ),
    "labels of two lengths": nested(
        "{label}/{label} {who} {x}.edf", numbered("S{}"), ["H", "MDD"], ["EC", "EO"]
    ),
    "lettered takes": crossed("{label}/{who}{x}.wav", ["1", "2", "11", "12"], "xy", "abc"),
    "full names": nested("{label}/{who}_{n}.edf", ["li", *(f"{a}_{a}son" for a in NAMES)]),
    "label in the name": nested("{label}/{label}_{who}_{n}.edf", numbered("{:03}")),
    "person folders": nested("{label}/{who}/{n}.edf", NAMES),
    "class folders in person folders": crossed("{who}/{label}/{n}.edf", numbered("p{:02}"), "AB"),
    "numbered alike": crossed("{label}/{who}.edf", numbered("{:02}"), ["rest", "task"]),
    "flat": crossed("{who}_{label}.edf", numbered("p{}"), ["rest", "task"]),
    "CREMA-D": crossed(
        "{who}_{x}_{label}_XX.wav", numbered("{}", 8, 1001), ["ANG", "HAP"], ["DFA", "IEO", "TIE"]
    ),
    "nEMO": crossed("{who}_{label}_{n}.wav", ["EB0", "IC0", "KD0", "KD1"], MOODS, takes=(1, 5, 17)),
    "EMOVO": crossed("{label}/{label}-{who}-{x}.wav", ["f1", "f2", "m1"], "xy", ["b1", "b2", "d1"]),
    "ShEMO": crossed("{label}/{who}{label}{n:02}.wav", ["F01", "F02", "F03", "M04", "M05"], "AHS"),
    "JL": crossed(
        "{who}_{label}_{x}_{n}.wav", ["female1", "female2", "male1"], MOODS, ["1a", "2b"]
    ),
    "ESD": crossed("{who}/{label}/{who}_{n:06}.wav", numbered("spk{}", 4), MOODS),
    "FSDD": crossed("{label}/{label}_{who}_{n}.wav", NAMES, "012", takes=range(4)),
    "Speech Commands": crossed("{label}/{who}_nohash_{n}.wav", scattered("{:08x}", 16**8), DIGITS),
    "LibriSpeech": nested("{label}/{who}-{who}{x}-{n:04}.flac", scattered("{}", 9000), others="12"),
    "VoxCeleb": nested("{label}/{who}/{who}{x}/{n:05}.wav", numbered("id1{:04}"), others="xy"),
    "VCTK": nested("{label}/{who}_{n:03}_mic1.flac", numbered("p{}", first=225)),
    "AISHELL": nested("{label}/BAC009{who}W{n:04}.wav", numbered("S{:04}")),
    "speechocean": nested(
        "{label}/0{who}{n:04}.wav", scattered("{:04}", 9999), takes=(11, 75, 138)
    ),
    "ICBHI": nested(
        "{label}/{who}_{n}b1_{x}_sc_Meditron.wav",
        numbered("{}", first=101),
        others=["Al", "Pr", "Tc"],
    ),
    "DCASE": crossed("{label}_{who}_{n:08}.wav", numbered("id_{:02}", 4), ["normal", "anomaly"]),
    "slices": nested("{label}/{who}_{n}.wav", numbered("clip{}"), takes=range(0, 4000, 500)),
    "AudioMoth": nested("{label}/{who}_{n:02}0000.WAV", numbered("202103{:02}")),
    "CHB-MIT": crossed("{label}/{who}_{n:02}.edf", numbered("chb{:02}"), ["seizure", "other"]),
    "TUH": nested("{label}/{who}_s{n:03}_t000.edf", [f"aaaaaaa{end}" for end in "bcdefghijk"]),
    "eegmmidb": crossed("{label}/{who}R{n:02}.edf", numbered("S{:03}"), ["fists", "feet"]),
    "BCI IV": nested("{label}/{who}{x}.edf", numbered("A{:02}", 9), others="TE"),
    "SEED": nested("{label}/{who}_201310{n:02}.edf", numbered("{}")),
    "Sleep-EDF": nested("{label}/{who}{n}E0-PSG.edf", numbered("SC4{:02}"), takes=(1, 2)),
    "SAVEE": crossed("{who}/{label}{n:02}.wav", ["DC", "JE", "JK", "KL"], ["a", "sa", "su"]),
    "TESS": crossed("{who}_{label}/{who}_{x}_{label}.wav", ["OAF", "YAF"], MOODS, NAMES),
    "IEMOCAP": nested("{label}/{who}{x}_impro01_F00{n}.wav", numbered("Ses0{}", 5), others="FM"),
    "UrbanSound8K": nested("{label}/{who}-3-0-{n}.wav", ["344", "4911", "7061", "102305"]),
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_names_give_the_true_classes_and_groups(folder, scheme):
    assert is_read_as(load(folder(SCHEMES[scheme])), SCHEMES[scheme])


@pytest.mark.parametrize(
    "truth",
    [
        crossed("{who}/{label}/20{n}.wav", NAMES, MOODS),
        crossed("{who}/{label}_{n}.wav", NAMES, MOODS),
        crossed("{who}/{label}/{n}.wav", NAMES, DIGITS),
        crossed(
            "{x}/{label}/{who}.edf", numbered("sub-{:02}"), ["rest", "task"], ["Berlin", "Kyiv"]
        ),
        crossed(
            "{x}/{who}/{label}/{n:08}.wav", numbered("id_{:02}", 4), ["normal", "abnormal"], "ab"
        ),
    ],
)
def test_where_two_parts_could_be_the_class_a_command_gives_each(folder, truth):
    data = folder(truth)
    answers = [load(data, **options) for options in readings(load(data).questions["label"])]
    assert len({answer.classes for answer in answers}) == 2
    assert not any(answer.questions for answer in answers)
    assert any(is_read_as(answer, truth) for answer in answers)


@pytest.mark.parametrize(
    "truth",
    [
        crossed("{label}_{who}_{n}.wav", NAMES, "012", takes=range(5)),
        crossed("{label}_{who}_{n}.wav", numbered("{:02}"), "012", takes=range(5)),
        crossed("{who}_{label}.edf", numbered("Subject{:02}"), "12"),
        crossed("{who}R{label}.edf", numbered("S{:03}"), ["03", "04"]),
    ],
)
def test_the_first_command_offered_for_unlabelled_names_is_right(folder, truth):
    data = folder(truth)
    assert is_read_as(load(data, **next(readings(said(load(data), "layout")))), truth)


def test_where_two_parts_could_be_the_person_a_command_gives_each(folder):
    truth = crossed("{label}/{x}_{who}_{n}.wav", NAMES, MOODS, ["back", "bar", "base"])
    data = folder(truth)
    answers = [load(data, **options) for options in readings(load(data).questions["subject"])]
    assert sorted(is_read_as(answer, truth) for answer in answers) == [False, True]


@pytest.mark.parametrize(
    "form",
    [
        "{0}/{1}.wav",
        "{0}/{0}.{1:05}.wav",
        "{0}/{0}_{1:03}.wav",
        "{0}/{1}_{0}.wav",
        "{0}/clip_{1}.wav",
        "{0}/rec{1:03}.edf",
        "{0}/{0[0]}{1:03}.edf",
        "{0}/{2}_{1}.wav",
        "{0}/{2}/{1}.wav",
        "{0}/Recording ({1}).wav",
    ],
)
def test_counters_and_demographics_tie_nothing(folder, form):
    paths = [form.format(c, n, ("male", "female")[n % 2]) for c in DIGITS for n in range(1, 31)]
    dataset = load(folder([*paths, "one/Recording.wav"] if "(" in form else paths))
    assert (len(groups(dataset)), dataset.findings) == (len(dataset.items), ())
    assert not dataset.questions


@pytest.mark.parametrize(
    "variant",
    [
        "{0}/{1}_noise.wav",
        "{0}/{1} (2).wav",
        "{0}/pitch-{1}.wav",
        "{0}/noise/{1}.wav",
        "{0}/{1}.ogg",
    ],
)
@pytest.mark.parametrize("name", ["{:03}", "bark_{}"])
def test_a_variant_stays_with_its_original(folder, variant, name):
    truth = {
        form.format(label, name.format(n)): (label, (label, n))
        for label, n in product(DIGITS, range(12))
        for form in ["{0}/{1}.wav", variant][: 1 + (n < 8)]
    }
    dataset = load(folder(truth))
    assert is_read_as(dataset, truth)
    assert "extend another's" in said(dataset, "pattern")


PEOPLE = sets((n // 4, f"data/{n}.edf") for n in range(48))
BESIDE = {
    "age": lambda who, take: 20 + who // 2,
    "sex": lambda who, take: "fm"[who // 6],
    "sentence_id": lambda who, take: f"a{take}",
    "nr": lambda who, take: take + 1,
    "site": lambda who, take: NAMES[who // 4],
}


@pytest.mark.parametrize("name", ["ID", "name", "sid", "MRN", "Kennung", "speaker"])
@pytest.mark.parametrize("form", ["{}", "P-{:02}", "x{}y"])
def test_the_column_that_repeats_as_a_person_would_is_used(table, name, form):
    beside = {k: v for k, v in BESIDE.items() if k != "site" or name != "Kennung"}
    dataset = load(table(**beside, **{name: lambda who, take: form.format(who + 1)}))
    assert (groups(dataset), dataset.questions) == (PEOPLE, {})
    assert name.lower() in (said(dataset, "pattern") + said(dataset, "layout")).lower()


@pytest.mark.parametrize("name", ["subject", "ID"])
@pytest.mark.parametrize("forms", [("P-{:02}", "P{:02}"), ("{:03}", "{}"), ("sub-{:02}", "{}.0")])
def test_spellings_of_an_id_are_one_person(table, name, forms):
    dataset = load(table(**{name: lambda who, take: forms[take % 2].format(who)}))
    assert groups(dataset) == PEOPLE


def test_different_ids_keep_different_keys():
    ids = ["P1", "C1", "1", "10", "1-12", "11-2", "patient1", "张三", "李四", "-", "?"]
    assert len(set(map(id_key, ids))) == len(ids)


def test_an_id_for_each_row_may_begin_with_the_person(table):
    assert groups(load(table(id=lambda who, take: f"P{who}_{take}"))) == PEOPLE


@pytest.mark.parametrize("technician", [lambda who, take: NAMES[take], lambda who, take: "anna"])
def test_an_id_that_conflicts_with_the_subject_is_a_question(table, technician):
    data = table(ID=lambda who, take: who + 1, user=technician)
    answers = [load(data, **options) for options in readings(load(data).questions["subject"])]
    assert [groups(answer) == PEOPLE for answer in answers] == [False, True]
    assert not any(answer.questions for answer in answers)


def test_an_id_above_the_subject_ties_people_together(table):
    dataset = load(
        table(subject=lambda who, take: f"{who}{take}x", family_id=lambda who, take: who)
    )
    assert groups(dataset) == PEOPLE


def test_a_stated_source_is_only_widened(table):
    data = table(
        source=lambda who, take: who, tape=lambda who, take: take, owner=lambda who, take: f"x{who}"
    )
    dataset = load(data)
    assert (groups(dataset), dataset.findings) == (PEOPLE, ())


def test_sentences_do_not_tie_people_who_are_the_classes(folder):
    paths = crossed("{who}/ses-{n}/{x}.wav", numbered("sub-{}", 3), "_", numbered("a{:02}", 6))
    assert set(column(load(folder(paths)), "source")) == {None}


@pytest.mark.parametrize(
    "form",
    ["{label}/{label:.1}{x} ({who}).wav", "{label}/s{x}_{name}.wav", "{label}/{x}-{who}.wav"],
)
def test_the_sound_tells_speakers_from_sentences_and_counters(tmp_path, form):
    rng, truth = np.random.default_rng(0), {}
    colours = rng.normal(size=(6, 8))
    for who, label, sentence in product(range(6), MOODS, numbered("{:02}", 5)):
        path = form.format(who=who + 1, name=NAMES[who], label=label, x=sentence)
        (tmp_path / label).mkdir(exist_ok=True)
        soundfile.write(
            tmp_path / path, np.convolve(rng.normal(size=4000), colours[who]) / 20, 8000
        )
        truth[path] = label, who
    assert is_read_as(load(tmp_path), truth)


def test_inspect_asks_for_the_class_first_and_its_commands_skip_no_file(folder):
    data = folder(
        f"{digit}_{name}_{take}.wav" for digit, name, take in product("567", NAMES, "012")
    )
    question = soundmind.inspect(data)["findings"][0]["message"]
    assert {"pattern": "{label}_{subject}_{}.wav"} in readings(question)
    assert "--skip-unreadable" not in question
