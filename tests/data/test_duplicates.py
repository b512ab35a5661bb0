from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from audited import CHANNELS, brainwaves, dataset, duplicates_in, recording

from soundmind.data.dataset import Item
from soundmind.data.screening.duplicates import LEAST_AGREEMENT, agreement, propose_pairs
from soundmind.data.screening.profiles import screen
from soundmind.io import read

RATE = 16000
TIME = np.arange(2 * RATE) / RATE


def babble(rng):
    """Bursts of noise, with more power at low frequencies."""
    noise = np.convolve(rng.normal(size=len(TIME)), 0.8 ** np.arange(30), "same")
    return 0.05 * noise * (1.1 + np.sin(2 * np.pi * 3 * TIME))


def resampled(samples, rate, new_rate):
    return soxr.resample(samples.T, rate, new_rate).T


SOUND_COPIES = {
    "renamed": lambda x: recording(x, RATE),
    "rescaled and inverted": lambda x: recording(-0.01 * x, RATE),
    "trimmed": lambda x: recording(x[7001:23456], RATE),
    "padded with silence": lambda x: recording(np.pad(x, 9001), RATE),
    "resampled and trimmed": lambda x: recording(resampled(x, RATE, 44100)[1234:], 44100),
    "telephone rate": lambda x: recording(resampled(x, RATE, 8000), 8000),
}
EEG_COPIES = {
    "in volts, with an offset": lambda x: recording(1e-6 * x + 0.004),
    "trimmed": lambda x: recording(x[:, 333:2222]),
    "reordered": lambda x: recording(x[::-1], channels=CHANNELS[::-1]),
    "resampled and trimmed": lambda x: recording(resampled(x, 128, 250)[:, 77:], 250),
    "quantised": lambda x: recording(np.round(2 * x) / 2),
    "with a gap": lambda x: recording(x, gaps=((101, 777),)),
}


@pytest.mark.parametrize("change", SOUND_COPIES)
def test_a_changed_copy_of_sound_is_found(change):
    rng = np.random.default_rng(0)
    clips = [babble(rng) for _ in range(4)]
    copy = SOUND_COPIES[change](clips[1])
    assert duplicates_in([*(recording(x, RATE) for x in clips), copy]) == [(1, 4)]


@pytest.mark.parametrize("suffix", ["ogg", "mp3"])
def test_a_lossy_copy_is_found(suffix, tmp_path):
    clip = babble(np.random.default_rng(0))
    soundfile.write(tmp_path / f"copy.{suffix}", np.column_stack([clip, clip / 2]), RATE)
    assert duplicates_in([recording(clip, RATE), read(tmp_path / f"copy.{suffix}")]) == [(0, 1)]


@pytest.mark.parametrize("change", EEG_COPIES)
def test_a_changed_copy_of_eeg_is_found(change):
    rng = np.random.default_rng(0)
    signals = [brainwaves(rng, 20) for _ in range(4)]
    assert duplicates_in([*map(recording, signals), EEG_COPIES[change](signals[1])]) == [(1, 4)]


def test_copies_of_copies_form_one_set():
    eeg = brainwaves(np.random.default_rng(0), 40)
    parts = [eeg[:, :2000], eeg[:, 3000:], *[eeg] * 8]
    assert duplicates_in(map(recording, parts)) == [tuple(range(10))]


def test_rescaled_trials_too_short_for_landmarks_are_found():
    rng = np.random.default_rng(0)
    trials = [brainwaves(rng, 0.8) for _ in range(20)]
    assert duplicates_in(map(recording, [*trials, 1000 * trials[3]])) == [(3, 20)]


def test_a_copy_is_found_among_trials_that_hum_gives_one_digest():
    rng = np.random.default_rng(0)
    hum = 5000 * np.outer([1, 2, 3, 4], sine(50, np.arange(102) / 128))
    trials = [hum + brainwaves(rng, 102 / 128) for _ in range(40)]
    study = [*map(recording, trials), recording(1000 * trials[3])]
    assert len({profile.fingerprint.digest for profile in screen(dataset(study))}) < 5
    assert duplicates_in(study) == [(3, 40)]


def test_spans_of_one_file_count_only_when_their_samples_are_equal():
    eeg = brainwaves(np.random.default_rng(0), 20)
    whole = recording(np.hstack([eeg, eeg]))
    spans = [Item("one.edf", whole.span(start, start + 15), None) for start in (0, 2, 20)]
    assert duplicates_in(spans) == [(0, 2)]


def sine(hz, time=TIME):
    return np.sin(2 * np.pi * hz * time)


SHARED_SOUNDS = {
    "tone": sine(440),
    "hum": sum(sine(50 * k) / k for k in range(1, 20)) / 2,
    "vowel": sum(sine(120 * k) / k for k in range(1, 30)) / 2,
    "beeps": sine(1000) * (sine(3) > 0),
    "chirp": sine(300 + 600 * TIME),
    "click": 1.0 * (TIME == 1),
}
EEG_TIME = np.arange(20 * 128) / 128
SHARED_EEG = {
    "sine": 200 * sine(10, EEG_TIME),
    "mains": 2000 * sine(50, EEG_TIME),
    "evoked responses": 100 * np.exp(-(((EEG_TIME % 1.3 - 0.3) / 0.04) ** 2)),
}


@pytest.mark.parametrize("noise", [0.1, 0.003])
@pytest.mark.parametrize("name", SHARED_SOUNDS)
def test_one_sound_in_independent_noise_is_no_duplicate(name, noise):
    rng = np.random.default_rng(0)
    clips = [
        recording(SHARED_SOUNDS[name] / 2 + rng.normal(0, noise, len(TIME)), RATE) for _ in range(5)
    ]
    assert agreement(clips[0], clips[1], 0, ()).phase < LEAST_AGREEMENT
    assert duplicates_in([*clips, clips[2]]) == [(2, 5)]


@pytest.mark.parametrize("name", SHARED_EEG)
def test_one_waveform_in_independent_eeg_is_no_duplicate(name):
    rng = np.random.default_rng(0)
    people = [recording(SHARED_EEG[name] + brainwaves(rng, 20)) for _ in range(8)]
    assert agreement(people[0], people[1], 0, CHANNELS).phase < LEAST_AGREEMENT
    assert duplicates_in([*people, people[2]]) == [(2, 8)]


def test_a_shared_jingle_is_no_duplicate():
    rng = np.random.default_rng(0)
    jingle = babble(rng)
    study = [recording(np.hstack([jingle, babble(rng), babble(rng)]), RATE) for _ in range(2)]
    assert propose_pairs(dataset(study), screen(dataset(study)))
    assert duplicates_in(study) == []


@pytest.mark.parametrize("level", [0.0, 0.25])
def test_silent_and_flat_files_are_no_duplicates(level):
    assert duplicates_in([recording(np.full(RATE, level), RATE)] * 3) == []
    assert duplicates_in([recording(np.full((4, 2000), level))] * 3) == []


def test_pure_tones_and_pure_hum_are_no_duplicates():
    tones = [np.round(2**14 * sine(440, TIME + shift)) / 2**15 for shift in (0, 0, 0.1234)]
    assert duplicates_in(recording(tone, RATE) for tone in tones) == []
    assert duplicates_in([recording(SHARED_SOUNDS["hum"], RATE)] * 2) == []
    assert duplicates_in([recording(np.outer([1, 2, 3, 4], SHARED_EEG["mains"]))] * 2) == []


def test_an_item_that_is_all_gap_matches_nothing():
    lost = replace(recording(brainwaves(np.random.default_rng(0))), gaps=((0, 1280),))
    assert duplicates_in([lost, lost]) == []


def test_like_clips_propose_few_pairs():
    rng = np.random.default_rng(0)
    study = dataset(recording(sine(440) + rng.normal(0, 0.01, len(TIME)), RATE) for _ in range(100))
    assert len(propose_pairs(study, screen(study))) < 10
