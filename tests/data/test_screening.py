import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from audited import CHANNELS, brainwaves, dataset, recording

from soundmind.data.dataset import Item
from soundmind.data.screening.profiles import screen
from soundmind.errors import InputError
from soundmind.frontend.faults import Fault, survey


def profile_of(one):
    return screen(dataset([one]))[0]


def test_every_undecodable_recording_is_listed_at_once():
    good = recording(brainwaves(np.random.default_rng(0)))

    def broken(name):
        def fetch(start, stop):
            raise InputError(f"{name} is damaged.")

        return replace(good, fetch=fetch)

    with pytest.raises(InputError, match=r"(?s)2 problems.*a\.edf.*b\.edf"):
        screen(dataset([broken("a.edf"), good, broken("b.edf")]))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e3])
def test_measures_have_their_known_values_in_any_unit(unit):
    eeg = np.random.default_rng(0).normal(size=(4, 60 * 128))
    eeg[0, : 45 * 128] = 0.3
    eeg[1] = np.sin(2 * np.pi * np.arange(60 * 128) / 640).clip(-(0.5**0.5), 0.5**0.5)
    eeg[2] += 6**0.5 * np.sin(2 * np.pi * 60 * np.arange(60 * 128) / 128)
    profile = profile_of(recording((eeg + 4000) * unit))
    assert profile.live_channels == ("Cz", "Pz", "Oz")
    assert profile.quality.flat_share[[0, 2, 3]] == pytest.approx([0.75, 0, 0])
    assert profile.quality.railed_share == pytest.approx([0, 0.5, 0, 0], abs=0.01)
    assert profile.quality.mains_share[2:] == pytest.approx([0.75, 0], abs=0.04)
    assert profile.quality.amplitude[2:] / unit == pytest.approx([2, 1], rel=0.05)


def test_only_the_chosen_channels_and_the_time_outside_gaps_are_judged():
    eeg = brainwaves(np.random.default_rng(0))
    eeg[0] = eeg[:, 200:1100] = 0
    study = replace(dataset([recording(eeg, gaps=((200, 1100),))]), channels=CHANNELS[1:])
    (profile,) = screen(study)
    assert profile.quality.flat_share.tolist() == [0, 0, 0]


def test_landmarks_do_not_depend_on_how_the_stream_is_cut():
    eeg = brainwaves(np.random.default_rng(0), 30)
    whole, cut = (profile_of(recording(eeg, block=n)).fingerprint.landmarks for n in (4000, 349))
    assert len(whole) > 30
    assert cut["time"] == pytest.approx(whole["time"], abs=1e-3)
    assert cut["signs"].tolist() == whole["signs"].tolist()


@pytest.mark.parametrize("length", [1, 2, 3, 200, 333])
@pytest.mark.parametrize("shape", [(), (4,)])
def test_recordings_of_a_few_samples_are_profiled(length, shape):
    samples = np.random.default_rng(0).normal(size=(*shape, length))
    profile = profile_of(recording(samples, 128 if shape else 8000))
    assert profile.quality.peak == pytest.approx(np.ptp(np.atleast_2d(samples), axis=1) / 2)


@pytest.mark.parametrize("length", [3, 6, 12])
def test_a_tiny_recording_is_not_railed_for_touching_its_extremes(length):
    eeg = brainwaves(np.random.default_rng(0))[:, : 50 * length].round()
    for samples in np.split(eeg, 50, axis=1):
        assert not profile_of(recording(samples)).quality.railed_share.any()
        assert survey(samples[None], 128, "eeg")[0] != Fault.CLIPPED


def test_memory_is_a_fraction_of_a_long_recording():
    block = np.random.default_rng(0).normal(size=(1, 2**16)).astype(np.float32)
    long = replace(
        recording(block[0], 8000), n_samples=2**24, fetch=lambda start, stop: iter([block] * 2**8)
    )
    tracemalloc.start()
    landmarks = profile_of(long).fingerprint.landmarks
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4 * 2**24 / 2
    assert landmarks["time"][-1] == pytest.approx(2**23, abs=2000)


def test_trials_that_are_screened_together_get_the_profiles_that_they_get_alone():
    whole = recording(brainwaves(np.random.default_rng(0), 60))
    trials = [Item("one.edf", whole.span(start, start + 6), None) for start in range(0, 54, 5)]
    for trial, together in zip(trials, screen(dataset(trials)), strict=True):
        alone = profile_of(trial)
        np.testing.assert_allclose(together.quality, alone.quality, atol=1e-9)
        assert together.fingerprint.digest == alone.fingerprint.digest
        ours, theirs = together.fingerprint.landmarks, alone.fingerprint.landmarks
        assert len(ours) > 2
        assert ours["signs"].tolist() == theirs["signs"].tolist()
        assert ours["time"] == pytest.approx(theirs["time"])
        assert ours["to_next"] == pytest.approx(theirs["to_next"])
