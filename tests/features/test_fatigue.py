import subprocess
import sys

import numpy as np
import pytest

from soundmind.errors import InputError
from soundmind.features.entropy import approximate_entropy, fuzzy_entropy, sample_entropy
from soundmind.features.fatigue import FATIGUE_FEATURES, fatigue_features
from soundmind.features.wavelets import wavelet_entropy

RATE = 128
WINDOWS = np.random.default_rng(0).normal(size=(20, 3, 512))


def named(x):
    return dict(zip(FATIGUE_FEATURES, fatigue_features(x, RATE), strict=True))


def test_each_name_holds_its_feature():
    x = 3 * np.sin(2 * np.pi * 10.5 * np.arange(512) / RATE) + 50
    features = named(x)
    assert len(features) == 13
    assert features["hjorth_activity"] == pytest.approx(4.5)
    assert features["hjorth_mobility"] == pytest.approx(2 * np.sin(np.pi * 10.5 / RATE), rel=0.01)
    assert features["hjorth_complexity"] == pytest.approx(1, rel=0.01)
    assert features["welch_power"] == pytest.approx(4.5, rel=0.01)
    assert features["spectral_energy"] == pytest.approx(np.sum(abs(np.fft.fft(x)[1:]) ** 2) / 512)
    assert features["alpha_energy"] > 0.7 * features["spectral_energy"]
    for entropy in (approximate_entropy, sample_entropy, fuzzy_entropy, wavelet_entropy):
        assert features[entropy.__name__] == pytest.approx(entropy(x), abs=1e-6)


def test_powers_scale_with_the_unit_squared_and_the_rest_not_at_all():
    plain, scaled = named(WINDOWS[0, 0]), named(1000 * WINDOWS[0, 0])
    for name in FATIGUE_FEATURES:
        factor = 1e6 if name.endswith(("activity", "power", "energy")) else 1
        assert scaled[name] == pytest.approx(factor * plain[name])


def test_a_window_scores_the_same_in_any_batch():
    alone = [fatigue_features(window, RATE) for window in WINDOWS]
    np.testing.assert_allclose(fatigue_features(WINDOWS, RATE), alone, rtol=1e-12)
    assert fatigue_features(WINDOWS[:0], RATE).shape == (0, 3, 13)


def test_a_flat_channel_scores_zero():
    np.testing.assert_array_equal(fatigue_features(np.full(500, 0.1), RATE), np.zeros(13))


def test_the_shortest_window_is_finite():
    assert np.isfinite(fatigue_features(WINDOWS[..., :4], RATE)).all()


def test_a_rate_too_low_for_beta_is_explained():
    with pytest.raises(InputError, match="60 Hz or more, not 50"):
        fatigue_features(WINDOWS, 50)


def test_a_second_process_compiles_nothing():
    script = """
import numpy as np
from numba.core.event import install_recorder
from soundmind.features.fatigue import fatigue_features
from soundmind.signal.cleaning import calibrate

x = np.random.default_rng(0).normal(size=(2, 512))
with install_recorder("numba:compile") as compilations:
    fatigue_features(calibrate(x, 128)(x), 128)
print(len(compilations.buffer))
"""
    exec(script, {})
    second = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert second.stdout == "0\n", second.stderr
