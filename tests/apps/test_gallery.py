import json
import stat
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import identities
import numpy as np
import onnx
import pytest
import simulated
from identities import READING, eeg, write

import soundmind
from soundmind.apps.gallery import enrolment
from soundmind.apps.gallery.gallery import Gallery
from soundmind.apps.gallery.thresholds import threshold_for
from soundmind.errors import InputError
from soundmind.io import formats

PEOPLE = [f"p{number}" for number in range(10)]
FIXTURES = Path(__file__).parents[1] / "fixtures"


def enrolled(path, numbers, **options):
    gallery = Gallery(path)
    gallery.enroll(
        [eeg(n) for n in numbers], people=[f"p{n}" for n in numbers], **READING | options
    )
    return gallery


def copy_of(gallery, folder):
    (folder / "copy").write_bytes(gallery.path.read_bytes())
    return Gallery(folder / "copy")


def changed_fixture(folder, change):
    with zipfile.ZipFile(FIXTURES / "version-1.gallery") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(folder / "changed", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return Gallery(folder / "changed")


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    """Ten people with all three traits, from one folder; and p10, with EEG alone."""
    folder = tmp_path_factory.mktemp("gallery")
    for number, person in enumerate(PEOPLE):
        for name in ("rest.edf", "hello.wav", "portrait.png"):
            write(folder / "people" / person / name, number)
    write(folder / "people" / "p10" / "rest.edf", 10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enrolment, "frozen_encoder", lambda *_: identities.tiny_face_encoder())
        Gallery(folder / "gallery").enroll(folder / "people")
    return Gallery(folder / "gallery")


@pytest.mark.parametrize(("trait", "suffix"), [("eeg", "edf"), ("voice", "wav"), ("face", "png")])
def test_each_trait_names_the_enrolled_and_rejects_strangers(gallery, tmp_path, trait, suffix):
    probes = [write(tmp_path / f"{n}.{suffix}", n, take=1) for n in (*range(10), *range(20, 30))]
    decisions = gallery.identify_each(probes)
    assert {decision.traits for decision in decisions} == {(trait,)}
    assert [next(iter(decision.scores)) for decision in decisions[:10]] == PEOPLE
    assert sum(map(bool, decisions[:10])) >= 5
    assert sum(map(bool, decisions[10:])) <= 1


def test_a_probe_is_judged_by_the_threshold_for_what_both_have(gallery, tmp_path):
    face, voice = write(tmp_path / "f.png", 3, 1), write(tmp_path / "v.wav", 3, 1)
    full = gallery.identify(eeg(3, 1), face=face, voice=voice, **READING)
    assert (full.label, full.traits) == ("p3", ("eeg", "face", "voice"))
    alone = gallery.identify(eeg(3, 1), **READING)
    assert alone.threshold.value != full.threshold.value
    faceless = gallery.identify(eeg(10, 1), face=write(tmp_path / "g.png", 10), **READING)
    assert (faceless.label, faceless.traits, faceless.threshold.aim) == ("p10", ("eeg",), 0.005)
    with pytest.raises(InputError, match="p10 is enrolled with eeg"):
        gallery.verify("p10", face)


def test_every_part_of_a_probe_is_used_or_said_to_be_left_out(gallery, tmp_path):
    one, other = (write(tmp_path / f"{n}.wav", n, 1) for n in (1, 2))
    alone, beside = gallery.verify("p2", other), gallery.verify("p2", one, voice=other)
    assert beside.scores["p2"] < 0.8 * alone.scores["p2"]
    decision = gallery.verify("p10", eeg(10, 1), voice=one, **READING)
    assert (decision.traits, decision.left_out) == (("eeg",), ("p10 has no voice enrolled",))


def test_photographs_of_somebody_with_no_recording_are_not_dropped_in_silence(gallery, tmp_path):
    for name in ("bob/rest.edf", "bob/a.png", "eve/a.png"):
        write(tmp_path / "new" / name, 40)
    done = copy_of(gallery, tmp_path).enroll(tmp_path / "new")
    assert done.enrolled == {"bob": ["eeg", "face"]}
    assert "eve/a.png" in done.refused[0]


def test_one_person_under_two_names_is_given_as_the_cause_of_a_shut_gallery(gallery, tmp_path):
    twice = copy_of(gallery, tmp_path)
    twice.enroll(eeg(1), person="p1 again", **READING)
    threshold = twice.thresholds()["eeg"]
    assert "may be the same one" in str(threshold)
    assert "may be the same one" in str(replace(threshold, value=0.99))


def test_a_video_gives_the_face_and_a_blank_one_says_so(gallery, tmp_path):
    video = identities.write_video(tmp_path / "a.mp4", [identities.portrait(4, 1)] * 5)
    assert next(iter(gallery.identify(video).scores)) == "p4"
    blank = identities.write_video(tmp_path / "b.mp4", [np.full((64, 64, 3), 99, np.uint8)] * 5)
    assert "no face" in gallery.identify(blank, threshold=-1).reason
    beside = gallery.identify(eeg(4, 1), face=blank, **READING)
    assert (beside.label, beside.traits) == ("p4", ("eeg",))
    assert "no face" in beside.left_out[0]


@pytest.mark.parametrize(
    "fault", [np.zeros_like, lambda x: 1e3 * np.sign(x), lambda x: 50 * x[::-1]]
)
def test_a_bad_channel_is_left_out_and_the_person_is_not(gallery, fault):
    for number in range(4):
        samples = eeg(number, 1)
        samples[number] = fault(samples[number])
        assert next(iter(gallery.identify(samples, **READING).scores)) == f"p{number}"


def test_flat_or_noise_only_input_is_never_accepted_whatever_the_threshold(gallery):
    rng = np.random.default_rng(0)
    white = rng.standard_normal((4, 2560))
    for samples in (0 * white, 0 * white + 800, 9 * white, white.cumsum(1), 9 * white[[0] * 4]):
        assert gallery.identify(samples, threshold=-1, **READING).label is None
    hiss = 0.1 * rng.standard_normal(32_000)
    for samples in (0 * hiss, hiss, np.convolve(hiss, np.ones(20) / 20)):
        assert gallery.identify(samples, threshold=-1, rate=16_000).label is None


def test_enrolment_refuses_what_is_unfit_and_keeps_the_rest(tmp_path):
    gallery = Gallery(tmp_path / "g")
    done = gallery.enroll([eeg(0), 0 * eeg(1)], people=["a", "b"], **READING)
    assert (done.enrolled, gallery.people) == ({"a": ["eeg"]}, ["a"])
    assert "flat" in done.refused[0]
    with pytest.raises(InputError, match="Nobody was enrolled"):
        gallery.enroll(eeg(1, seconds=1), person="b", **READING)


def test_one_person_can_be_verified_with_a_threshold_of_ones_own(tmp_path):
    gallery = enrolled(tmp_path / "g", [0])
    with pytest.raises(InputError, match=r"needs 8 people .* has 1\. .*--threshold"):
        gallery.verify("p0", eeg(0, 1), **READING)
    own, other = (gallery.verify("p0", eeg(n, 1), threshold=0, **READING) for n in (0, 1))
    assert own.scores["p0"] > 2 * other.scores["p0"]


def test_forgetting_leaves_the_file_as_if_they_had_never_been_in_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path / "cache"))
    gallery, watcher = enrolled(tmp_path / "g", range(9)), Gallery(tmp_path / "g")
    assert watcher.identify(eeg(4, 1), **READING).label == "p4"
    (tmp_path / ".g.0123abcd.partial").write_bytes(gallery.path.read_bytes())
    gallery.forget("p4")
    assert watcher.identify(eeg(4, 1), **READING).label is None
    never = enrolled(tmp_path / "never", [8, 7, 6, 5, 3, 2, 1, 0])
    assert gallery.path.read_bytes() == never.path.read_bytes()
    assert {path.name for path in tmp_path.rglob("*") if path.stat().st_size} == {"g", "never"}


def test_the_last_person_can_be_forgotten(tmp_path):
    gallery = enrolled(tmp_path / "g", [0])
    gallery.forget("p0")
    assert enrolled(tmp_path / "g", [1]).people == ["p1"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_only_its_owner_can_read_it(gallery):
    assert stat.S_IMODE(gallery.path.stat().st_mode) == 0o600


def test_writers_at_once_lose_nobody(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: enrolled(tmp_path / "g", [number]), range(4)))
    assert Gallery(tmp_path / "g").people == PEOPLE[:4]


def test_a_writer_that_dies_leaves_the_gallery_whole_and_unlocked(tmp_path):
    gallery = enrolled(tmp_path / "g", [0, 1])
    dying = (
        "import os, sys; from soundmind.apps.gallery.gallery import Gallery;"
        "os.fsync = lambda _: os._exit(9); Gallery(sys.argv[1]).forget('p0')"
    )
    assert subprocess.run([sys.executable, "-c", dying, gallery.path]).returncode == 9
    assert list(tmp_path.glob(".*.partial"))
    assert enrolled(gallery.path, [2]).people == PEOPLE[:3]
    assert not list(tmp_path.glob(".*.partial"))


def test_format_1_is_rewritten_with_its_rows_and_the_thresholds_that_it_opened_with(tmp_path):
    old = Gallery(FIXTURES / "version-1.gallery")
    new = enrolled(copy_of(old, tmp_path).path, [8])
    new.forget("p8")
    assert new.thresholds() == old.thresholds()
    with zipfile.ZipFile(old.path) as before, zipfile.ZipFile(new.path) as after:
        assert json.loads(after.read("manifest.json"))["format_version"] == 2
        for name in ("rows/eeg.npy", "rows/face.npy", "rows/voice.npy", "face.onnx"):
            assert after.read(name) == before.read(name)


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_opens_and_decides(tmp_path, version):
    """A fixture holds p0 to p7 of `identities`, with the tiny face encoder. Never remake one."""
    old = Gallery(FIXTURES / f"version-{version}.gallery")
    for suffix in ("edf", "wav", "png"):
        scores = old.identify(write(tmp_path / f"probe.{suffix}", 2, take=1)).scores
        assert next(iter(scores)) == "p2"
    assert old.verify("p2", eeg(2, 1), **READING)
    assert not old.identify(eeg(20), **READING)
    gallery = copy_of(old, tmp_path)
    assert enrolled(gallery.path, [8]).identify(eeg(8, 1), **READING).label == "p8"


def test_a_damaged_or_newer_file_is_named_and_never_overwritten(gallery, tmp_path):
    (tmp_path / "cut").write_bytes(gallery.path.read_bytes()[:5000])
    with zipfile.ZipFile(tmp_path / "new", "w") as archive:
        archive.writestr("manifest.json", '{"format_version": 3}')
    for name, cause in {"cut": "damaged", "new": "newer"}.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=cause):
            enrolled(tmp_path / name, [0])
        assert (tmp_path / name).read_bytes() == before


def _tensor_elsewhere(members):
    model = onnx.load_from_string(members["face.onnx"])
    model.graph.initializer.add(name="outside", data_location=onnx.TensorProto.EXTERNAL)
    members["face.onnx"] = model.SerializeToString()


def _front_end_with(**changes):
    def change(members):
        manifest = json.loads(members["manifest.json"])
        manifest["embeddings"]["eeg"]["front_end"] |= changes
        members["manifest.json"] = json.dumps(manifest)

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (_tensor_elsewhere, "not safe to open: face.onnx keeps a tensor in another file"),
        (_front_end_with(rate=8000), "not safe to open: its front end resamples EEG to over"),
        (_front_end_with(sections=[[1, 0, 0, 1, 0, 2]]), "damaged"),
    ],
)
def test_what_a_model_file_may_not_hold_a_gallery_may_not_either(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        changed_fixture(tmp_path, change).identify(eeg(2, 1), **READING)


def test_a_models_own_people_do_not_set_its_threshold(tmp_path):
    names = PEOPLE[:4]
    data = [eeg(n, take) for take in (2, 3) for n in range(4)]
    soundmind.train(data, tmp_path / "run", labels=names * 2, subjects=names * 2, **READING)
    gallery = enrolled(tmp_path / "g", range(10), model=tmp_path / "run")
    with pytest.raises(InputError, match="has 6, not counting 4 whom its model"):
        gallery.identify(eeg(0, 1), **READING)
    decision = enrolled(gallery.path, [10, 11]).identify(eeg(0, 1), **READING)
    assert (next(iter(decision.scores)), decision.threshold.people) == ("p0", 8)
    (tmp_path / "run" / "model.smind").unlink()
    with pytest.raises(InputError, match="gone or has changed"):
        Gallery(gallery.path).identify(eeg(0, 1), **READING)


@pytest.mark.parametrize("people", [8, 40])
def test_the_threshold_keeps_its_aim_in_every_gallery_and_says_how_little_is_proved(people):
    rng = np.random.default_rng(0)

    def strangers(count):
        scores = rng.normal(0, 0.1, (count, people))
        return np.column_stack([scores.max(axis=1), scores])

    new = strangers(2000)
    for whole, trials in ((True, new[:, 0]), (False, new[:, 1:])):
        found = [threshold_for(strangers(people), 0.01, whole_gallery=whole) for _ in range(20)]
        shares = [(trials > threshold.value).mean() for threshold in found]
        assert 0 < np.mean(shares) < 0.02
        assert max(shares) < 0.06
    clean = threshold_for(strangers(people), 0.001, whole_gallery=True)
    assert clean.upper_bound == pytest.approx(1 - 0.05 ** (1 / people))


def test_people_who_happen_to_score_alike_do_not_make_the_threshold_low():
    alike = 0.15 + np.linspace(-0.005, 0.005, 8)[:, None]
    assert threshold_for(alike, 0.01, whole_gallery=True).value > 0.3


def test_a_claim_needs_no_higher_score_than_an_identification(gallery):
    probe = eeg(1, 1)
    claim, search = gallery.verify("p1", probe, **READING), gallery.identify(probe, **READING)
    assert claim.threshold.value < search.threshold.value


def test_another_day_in_the_enrolment_raises_the_score_on_a_later_one(tmp_path):
    def on_day(day):
        return eeg(0, day) * np.random.default_rng(day).lognormal(0, 0.4, (4, 1))

    gallery, scores = enrolled(tmp_path / "g", range(1, 9)), []
    for days in ([1], [2, 3]):
        gallery.enroll([on_day(day) for day in days], person="p0", **READING)
        later = [gallery.verify("p0", on_day(day), **READING) for day in range(4, 10)]
        scores.append(np.mean([decision.scores["p0"] for decision in later]))
    assert scores[1] > scores[0]


@pytest.mark.parametrize(
    ("first", "second"),
    [("p0", "P0"), ("P-01", "p1"), ("007", "7"), ("Ann Lee", "ann_lee"), ("Zoë", "ZOE\u0308")],
)
def test_all_spellings_of_a_name_are_one_person(tmp_path, first, second):
    gallery = Gallery(tmp_path / "g")
    gallery.enroll([eeg(0), eeg(1)], people=[first, "other"], **READING)
    assert list(gallery.enroll(eeg(0, 1), person=second, **READING).enrolled) == [first]
    assert gallery.verify(second, eeg(0, 2), threshold=0, **READING).label == first
    assert (gallery.forget(second), gallery.people) == ([first], ["other"])


def test_an_old_gallery_with_two_spellings_opens_whole_and_forgets_both(tmp_path):
    def renamed(members):
        members["manifest.json"] = members["manifest.json"].replace(b'"p1"', b'"P0"')

    gallery = changed_fixture(tmp_path, renamed)
    assert gallery.people == ["P0", "p0", *PEOPLE[2:8]]
    assert gallery.verify("P0", eeg(1, 1), threshold=0.3, **READING).label == "P0"
    with pytest.raises(InputError, match=r"needs 8 people .* has 7"):
        gallery.identify(eeg(1, 1), **READING)
    assert (gallery.forget("p0"), gallery.people) == (["p0", "P0"], PEOPLE[2:8])


def test_bad_files_are_listed_after_the_others_are_identified(command, gallery, tmp_path):
    good, cut = write(tmp_path / "good.edf", 1, 1), tmp_path / "cut.edf"
    cut.write_bytes(good.read_bytes()[:100])
    files = [cut, good, tmp_path / "gone.edf"]
    status, out, err = command("identify", gallery.path, *files, "--json")
    assert (status, json.loads(out)["label"]) == (2, "p1")
    assert all(name in err for name in ("cut.edf", "gone.edf"))
    with pytest.raises(InputError, match="2 problems"):
        gallery.identify_each(files)


def test_enrolment_lists_the_files_that_it_was_told_to_skip(tmp_path):
    good = write(tmp_path / "people" / "ann" / "rest.edf", 1)
    good.with_name("cut.edf").write_bytes(good.read_bytes()[:100])
    done = Gallery(tmp_path / "g").enroll(tmp_path / "people", skip_unreadable=True)
    assert (list(done.enrolled), "cut.edf" in done.refused[0]) == (["ann"], True)


def test_every_command_reads_in_the_encoding_that_it_is_given(command, gallery, tmp_path):
    path, table = copy_of(gallery, tmp_path).path, tmp_path / "probe.csv"
    header = ",".join([*simulated.CHANNELS, "Température"])
    samples = np.vstack([eeg(1, 1), np.zeros_like(eeg(1)[0])])
    np.savetxt(table, samples.T, "%.3f", ",", header=header, comments="", encoding="utf-16-le")
    reading = ("--rate", simulated.EEG_RATE)
    for words in (("identify",), ("verify", "p1"), ("enroll", "--person", "p1")):
        given = (words[0], path, *words[1:], table, *reading)
        assert [command(*given, *more)[0] for more in ((), ("--encoding", "utf-16-le"))] == [2, 0]


def test_every_command_hands_the_stream_to_the_reader(command, gallery, tmp_path, monkeypatch):
    def read_noting(source, hints):
        streams.append(hints.stream)
        return real(source, hints)

    streams, real = [], formats._from_file
    monkeypatch.setattr(formats, "_from_file", read_noting)
    path, probe = copy_of(gallery, tmp_path).path, write(tmp_path / "probe.edf", 1, 1)
    for words in (("identify",), ("verify", "p1"), ("enroll", "--person", "p1")):
        command(words[0], path, *words[1:], probe, "--stream", "Muse")
    assert streams == ["Muse"] * 3


def test_the_commands(command, gallery, tmp_path):
    path = copy_of(gallery, tmp_path).path
    own, stranger = write(tmp_path / "a.edf", 1, 1), write(tmp_path / "b.edf", 30)
    status, out, _ = command("identify", path, own, stranger, "--json")
    lines = [json.loads(line) for line in out.splitlines()]
    assert (status, [line["label"] for line in lines]) == (0, ["p1", None])
    assert lines[0].keys() >= {"path", "label", "scores", "sure", "reason"}
    assert [command("verify", path, name, own)[0] for name in ("p1", "p2", "nobody")] == [0, 1, 2]
    assert command("verify", path, "p1", own, "--false-accepts", 5)[0] == 2

    status, out, _ = command("enroll", path, stranger, "--person", "Zoë\x1b[2J")
    assert (status, "\x1b" in out) == (0, False)
    assert "of 12 trials by 12 left-out people passed, so the true rate may be up to" in out
    assert command("forget", path, "p1")[0] == 0
    assert "rejected" in command("identify", path, own)[1]
    assert command("identify", tmp_path / "none", own)[0] == 2


def test_a_table_of_faces_alone_is_enrolled(gallery, tmp_path):
    write(tmp_path / "pictures" / "one.jpg", 40)
    table = simulated.write_rows(tmp_path / "t.csv", [{"subject": "ann", "face": "pictures"}])
    assert copy_of(gallery, tmp_path).enroll(table).enrolled == {"ann": ["face"]}


@pytest.mark.parametrize("name", ["session1.edf", "IMG_0042.jpg", "1.png"])
def test_a_file_whose_name_is_nobodys_needs_a_person(gallery, tmp_path, name):
    file, gallery = write(tmp_path / "ann" / name, 40), copy_of(gallery, tmp_path)
    for data in (file, file.parent):
        with pytest.raises(InputError, match="--person"):
            gallery.enroll(data)
    assert list(gallery.enroll(file.parent, person="ann").enrolled) == ["ann"]
