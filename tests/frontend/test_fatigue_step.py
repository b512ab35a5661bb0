import numpy as np
import pytest
import simulated

from soundmind.features.fatigue import fatigue_features
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import fatigue

FRONT_END = FrontEnd(modality="eeg", channels=simulated.CHANNELS, rate=128, window_s=4, hop_s=4)
WINDOW = simulated.eeg(np.random.default_rng(0), "calm", seconds=4)[None]


def features(window):
    return dict(
        zip(fatigue.column_names(FRONT_END), *fatigue.compute(window, FRONT_END), strict=True)
    )


@pytest.mark.parametrize("gain", [1e-6, 1e-3, 1e3])
def test_the_unit_does_not_matter(gain):
    assert features(gain * WINDOW) == pytest.approx(features(WINDOW), abs=1e-5)


def test_ordinary_microvolts_keep_their_level():
    activity = fatigue_features(WINDOW, 128)[0, 0, 0]
    assert features(WINDOW)["Fp1_log_hjorth_activity"] == pytest.approx(np.log10(activity))


def test_the_level_never_jumps():
    gains = np.logspace(0, 3, 61)[:, None, None]
    assert np.abs(np.diff(fatigue.compute(gains * WINDOW, FRONT_END), axis=0)).max() < 0.11


@pytest.mark.parametrize("flat", [np.s_[:1], np.s_[:]])
def test_flat_channels_give_finite_numbers(flat):
    window = WINDOW.copy()
    window[0, flat] = 5
    assert np.isfinite(fatigue.compute(window, FRONT_END)).all()
