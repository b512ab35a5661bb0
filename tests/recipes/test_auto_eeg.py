import numpy as np
import pytest

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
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
    assert "waveform" in found.steps


def test_classes_that_differ_only_in_which_channel_leads_are_told_apart():
    rng = np.random.default_rng(0)
    labels = np.arange(20) % 2
    signals = rng.standard_normal((20, 3, 16 * 128))
    for signal, leader in zip(signals, labels, strict=True):
        signal[1 - leader] += 0.5 * np.roll(signal[leader], 6)
    run = soundmind.train(list(10 * signals.cumsum(axis=-1)), labels=labels, rate=128)
    assert run.balanced_accuracy > 0.9
    assert run.model.predict(10 * signals[1].cumsum(axis=-1), rate=128).label == "1"
