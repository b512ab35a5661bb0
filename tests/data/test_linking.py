from dataclasses import replace

import numpy as np
import pytest
import simulated
import soxr
from audited import CHANNELS, brainwaves, dataset, recording

import soundmind
from soundmind.data.dataset import Item
from soundmind.data.screening.likeness import Likeness
from soundmind.data.screening.linking import link_files
from soundmind.data.screening.profiles import measure_likeness, screen_readable
from soundmind.workflows.preparation import prepare

RATE = 16_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coloured(rng, gains, length):
    """Noise whose log spectrum runs through `gains`."""
    spectrum = np.fft.rfft(rng.normal(size=(*gains.shape[:-1], length)))
    places = np.linspace(0, gains.shape[-1] - 1, spectrum.shape[-1]).round().astype(int)
    return np.fft.irfft(spectrum * np.exp(gains[..., places]), length)


def people(rng, count, files):
    """Each has sources with spectra of their own, and a head that mixes them in its own way."""
    heads = [
        (np.eye(4) + rng.normal(0, 0.4, (4, 4)), rng.normal(0, 0.5, (4, 20))) for _ in range(count)
    ]
    return [
        recording(10 * mixing @ coloured(rng, gains, 1280))
        for mixing, gains in heads
        for _ in range(files)
    ]


def unnamed(recordings, files=1):
    """The files of one origin have one label."""
    return dataset(Item(f"{n:03}", each, "ab"[n // files % 2]) for n, each in enumerate(recordings))


def origins(count, files):
    return [tuple(range(n * files, (n + 1) * files)) for n in range(count)]


def messages(prepared, kind):
    return " ".join(finding.message for finding in prepared.findings if finding.kind == kind)


def test_the_files_of_each_person_are_linked(rng):
    prepared = prepare(unnamed(people(rng, 20, 3), 3))
    assert prepared.ties.alike == origins(20, 3)
    assert prepared.describe_split()["groups"] == prepared.describe_split()["linked"] == 20
    assert "60 recordings in 20 sets look, by their signals" in messages(prepared, "linked")


def test_different_people_are_not_linked(rng):
    assert prepare(unnamed(people(rng, 40, 1))).describe_split()["groups"] >= 39


def test_links_depend_on_neither_the_order_nor_the_unit_nor_the_labels(rng):
    study = unnamed(people(rng, 12, 2), 2)
    items = [
        replace(item, label="ab"[n % 2], recording=recording(1e-6 * next(item.recording.blocks())))
        if n % 3
        else item
        for n, item in enumerate(study.items)
    ]
    changed = prepare(dataset(items[n] for n in rng.permutation(len(items))))
    assert changed.split.group_names == prepare(study).split.group_names


def test_what_the_user_states_is_not_overruled(rng):
    study = unnamed(people(rng, 12, 2), 2)
    assert not prepare(study, unseen="recording").ties.links
    for column in "subject", "source", "fold":
        items = [replace(item, **{column: item.path}) for item in study.items]
        assert not prepare(dataset(items)).ties.links
    guessed = dataset(replace(item, source=item.path) for item in study.items)
    assert prepare(replace(guessed, inferred=frozenset({"source"}))).ties.alike == origins(12, 2)


def test_unseen_recording_keeps_only_copies_together(rng):
    recordings = people(rng, 8, 1)
    items = unnamed([*recordings, recordings[0]]).items
    study = dataset(replace(item, source=f"s{n // 4}") for n, item in enumerate(items))
    assert prepare(study, unseen="recording").describe_split()["groups"] == 8


def test_an_unnamed_file_joins_a_named_person_but_two_named_people_stay_apart(rng):
    items = list(unnamed(people(rng, 12, 2), 2).items)
    for number, subject in (0, "ann"), (2, "bo"), (3, "cy"):
        items[number] = replace(items[number], subject=subject)
    groups = prepare(dataset(items)).split.groups
    assert groups[0] == groups[1]
    assert groups[2] != groups[3]


def test_a_class_is_not_made_one_group(rng):
    recordings = people(rng, 10, 4)
    prepared = prepare(dataset(Item(f"{n:03}", r, str(n // 4)) for n, r in enumerate(recordings)))
    assert prepared.describe_split()["groups"] == 40
    assert sum(map(len, prepared.ties.classlike)) == 40
    assert "the score is too high" in messages(prepared, "linked")


def test_slices_of_one_sound_are_linked(rng):
    sounds = [0.02 * coloured(rng, rng.normal(size=60), 3 * RATE // 2) for _ in range(16)]
    slices = [recording(part, RATE) for sound in sounds for part in np.split(sound, 3)]
    assert prepare(unnamed(slices, 3)).ties.alike == origins(16, 3)


def test_noisy_and_faster_variants_of_one_sound_are_linked(rng):
    clips = []
    for _ in range(16):
        sound = 0.02 * rng.normal(size=RATE) * np.exp(rng.normal(0, 0.7, 100)).repeat(160)
        clips += sound, soxr.resample(sound + rng.normal(0, 0.01, RATE), 1.1, 1)
    assert prepare(unnamed([recording(clip, RATE) for clip in clips], 2)).ties.alike == origins(
        16, 2
    )


@pytest.mark.parametrize("subjects", [False, True])
def test_a_shared_noise_makes_no_copies_and_no_giant_groups(subjects, rng):
    noises = rng.normal(0, 0.05, (2, RATE))
    clips = [noises[n % 2].copy() for n in range(24)]
    for number, clip in enumerate(clips):
        clip[6000:8000] += 0.2 * np.sin(np.arange(2000) * (0.1 + number / 40))
    items = unnamed([recording(clip, RATE) for clip in clips], 2).items
    prepared = prepare(dataset(replace(i, subject=i.path if subjects else None) for i in items))
    assert not messages(prepared, "duplicate")
    assert "share a background" in messages(prepared, "linked")
    assert prepared.describe_split()["groups"] >= (24 if subjects else 10)


def test_neighbouring_electrodes_are_held_together_but_not_called_copies(rng):
    signals = [brainwaves(rng, 20)[:1] for _ in range(10)]
    signals.append(signals[0] + 0.3 * brainwaves(rng, 20)[:1])
    prepared = prepare(unnamed([recording(x, channels=["Cz"]) for x in signals]))
    assert prepared.ties.related == [(0, 10)]
    assert prepared.split.groups[0] == prepared.split.groups[10]
    assert not messages(prepared, "duplicate")


@pytest.mark.parametrize("length", [1, 5, 50, 200, 1500, 5000])
def test_tiny_flat_and_broken_recordings_have_finite_traits_or_none(length, rng):
    eeg = rng.normal(size=(4, length))
    for signal in eeg, 0 * eeg, eeg * [[0], [1], [1], [1e9]], eeg[[0] * 4], eeg[0], 0 * eeg[0]:
        for rate in (20, 128) if signal.ndim > 1 else (100, 8000):
            found = measure_likeness([recording(signal, rate)], CHANNELS * (signal.ndim > 1))
            assert all(part is None or np.isfinite(part).all() for part in found)


def test_screening_takes_the_same_likeness_as_reading_again(rng):
    long = recording(brainwaves(rng, 70), block=999, gaps=((300, 400),))
    _, (profile,) = screen_readable(dataset([long]), describes=True)
    assert np.array_equal(profile.likeness.traits, measure_likeness([long], CHANNELS).traits)


def test_pairs_are_found_among_thousands(rng):
    traits = rng.normal(size=(1100, 1, 300)).repeat(2, axis=0) + rng.normal(0, 0.5, (2200, 2, 300))
    each = np.arange(len(traits))
    groups = link_files(list(map(Likeness, traits.astype("f4"))), "eeg", each, each < 0)
    assert (groups[::2] == groups[1::2]).all()
    assert len(set(groups)) > 1090


def test_labels_that_only_name_unnamed_people_score_at_chance(rng):
    arrays = [next(each.blocks()) for each in people(rng, 24, 3)]
    options = {"rate": 128, "channel_names": simulated.CHANNELS, "labels": list("aaabbb" * 12)}
    run = soundmind.train(arrays, **options)
    assert run.results["balanced_accuracy"]["low"] < 0.5
    assert run.results["random_split_balanced_accuracy"] > 0.9
    assert "groups of similar recordings" in run.report.replace("\N{NO-BREAK SPACE}", " ")
