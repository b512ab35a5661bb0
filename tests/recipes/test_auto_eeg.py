import numpy as np
import pytest

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.recipes.registry import build_recipe


def front_end(seconds, **settings):
    signals = list(np.random.default_rng(0).standard_normal((4, 2, seconds * 128)))
    dataset = load_dataset(signals, DataOptions(rate=128), labels="abab")
    return build_recipe("auto", "eeg", settings=settings).front_end(dataset)


@pytest.mark.parametrize(
    ("settings", "window_s", "hop_s"),
    [
        ({}, 4, 4),
        ({"effort": "high"}, 8, 4),
        ({"effort": "high", "window": 2}, 2, 1),
        ({"effort": "high", "overlap": 0}, 8, 8),
    ],
)
def test_high_effort_lengthens_and_overlaps_windows_unless_they_are_set(settings, window_s, hop_s):
    found = front_end(20, **settings)
    assert (found.window_s, found.hop_s) == (window_s, hop_s)


def test_high_effort_keeps_trials_whole():
    found = front_end(2, effort="high")
    assert found.window_s == 2
    assert "evoked" in found.steps


def test_classes_that_differ_only_in_which_channel_leads_are_told_apart():
    rng = np.random.default_rng(0)
    labels = np.arange(20) % 2
    signals = rng.standard_normal((20, 3, 16 * 128))
    for signal, leader in zip(signals, labels, strict=True):
        signal[1 - leader] += 0.5 * np.roll(signal[leader], 6)
    run = soundmind.train(list(10 * signals.cumsum(axis=-1)), labels=labels, rate=128)
    assert run.balanced_accuracy > 0.9
    assert run.model.predict(10 * signals[1].cumsum(axis=-1), rate=128).label == 1


def trials(labels, channels=4):
    """Two seconds of drifting noise for each label, with a source that all channels share."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((len(labels), channels + 1, 256))
    noise += 0.2 * noise.cumsum(axis=-1)
    return 5 * (noise[:, 1:] + 3 * noise[:, :1])


def trained(signals, labels, **options):
    people = np.arange(len(labels)) // 24
    return soundmind.train(signals, labels=labels, subjects=people, rate=128, **options)


SECONDS = np.arange(256) / 128
LABELS = np.arange(144) % 2


def flickering():
    phases = np.random.default_rng(1).uniform(0, 7, (len(LABELS), 1))
    signals = trials(LABELS)
    signals[:, 0] += 3 * np.sin(2 * np.pi * (14.3 + LABELS[:, None]) * SECONDS + phases)
    return signals


def test_flicker_is_learnt_untold_and_the_model_computes_only_the_views_that_count(tmp_path):
    signals = flickering()
    run = trained(signals, LABELS)
    assert run.balanced_accuracy > 0.9
    model = soundmind.load(run.model.save(tmp_path / "model.smind"))
    steps = model.manifest.front_end.steps.keys()
    assert {"flicker"} <= steps < run.results["front_end"]["steps"].keys()
    assert [p.label for p in model.predict(signals[:4], rate=128)] == [0, 1, 0, 1]


def test_told_frequencies_get_a_view_of_their_own():
    run = trained(flickering(), LABELS, settings={"frequencies": "14.3,15.3"})
    assert run.results["fold_details"][0]["view_weights"]["harmonics (linear)"] > 0.2
    with pytest.raises(InputError, match=r"60 Hz lies outside the band.*--band"):
        front_end(2, frequencies="12,60")


def test_a_small_evoked_wave_is_found_under_a_shared_source():
    signals = trials(LABELS)
    signals[:, 0] += 14 * LABELS[:, None] * np.exp(-(((SECONDS - 0.4) / 0.05) ** 2))
    assert trained(signals, LABELS).balanced_accuracy > 0.85


def test_a_rhythm_that_fades_after_the_cue_on_one_side_is_found():
    rng = np.random.default_rng(1)
    phases, sizes = rng.uniform(0, 7, (2, len(LABELS), 2, 1))
    fading = 1 - 0.6 * np.eye(2)[LABELS, :, None] * (SECONDS > 0.5)
    signals = trials(LABELS)
    signals[:, :2] += (10 + 4 * sizes) * fading * np.sin(2 * np.pi * 11 * SECONDS + phases)
    assert trained(signals, LABELS).balanced_accuracy > 0.9


def test_one_channel_whose_spikes_point_up_or_down_is_told_apart():
    """The two classes have the same spectrum."""
    rng = np.random.default_rng(0)
    labels = np.arange(20) % 2
    spikes = (rng.random((20, 1, 12 * 128)) < 0.02) * (2 * labels - 1)[:, None, None]
    signals = 60 * spikes + rng.standard_normal(spikes.shape).cumsum(axis=-1)
    assert soundmind.train(list(signals), labels=labels, rate=128).balanced_accuracy > 0.9
