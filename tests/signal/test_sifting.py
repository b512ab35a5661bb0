import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.signal import find_peaks

from soundmind.errors import InputError
from soundmind.signal.sifting import emd

NOISE = np.random.default_rng(0).normal(size=1024)


def upper_envelope(x):
    peaks, _ = find_peaks(x)
    heights = [max(x[0], x[peaks[0]]), *x[peaks], max(x[-1], x[peaks[-1]])]
    return CubicSpline([0, *peaks, len(x) - 1], heights, bc_type="natural")(np.arange(len(x)))


@pytest.mark.parametrize(
    "x", [NOISE, NOISE.round(), NOISE[:12]], ids=["noise", "plateaus", "short"]
)
def test_a_sift_subtracts_the_mean_of_two_splines(x):
    mean = (upper_envelope(x) - upper_envelope(-x)) / 2
    np.testing.assert_allclose(emd(x, modes=1, max_sifts=1), [x - mean, mean], atol=1e-12)


@given(st.lists(st.integers(-3, 3) | st.floats(-1e6, 1e6), min_size=1, max_size=200))
def test_the_modes_sum_to_the_signal(x):
    np.testing.assert_allclose(emd(x).sum(axis=0), x, atol=1e-8)


def test_two_tones_and_a_trend_come_apart():
    time_s = np.arange(1024) / 256
    fast, slow = np.sin(2 * np.pi * 20 * time_s), 2 * np.sin(2 * np.pi * 3 * time_s)
    parts = emd(fast + slow + time_s, modes=2)
    np.testing.assert_allclose(parts[:, 200:-200].T, np.c_[fast, slow, time_s][200:-200], atol=0.1)


def test_each_mode_of_noise_is_about_an_octave_below_the_last():
    crossings = np.count_nonzero(np.diff(emd(NOISE)[:5] > 0), axis=1)
    np.testing.assert_allclose(crossings[:-1] / crossings[1:], 2.2, atol=0.5)


@pytest.mark.parametrize("x", [np.full(64, 0.1), np.arange(64), np.hanning(64)])
def test_a_signal_that_does_not_oscillate_is_all_residue(x):
    np.testing.assert_array_equal(emd(x), [*np.zeros((6, 64)), x])


def test_a_criterion_that_is_never_met_still_ends():
    parts = emd(NOISE, modes=100, tolerance=0)
    np.testing.assert_allclose(parts.sum(axis=0), NOISE, atol=1e-12)


def test_the_modes_follow_the_unit():
    np.testing.assert_allclose(emd(-1e-6 * NOISE) / -1e-6, emd(NOISE), atol=1e-9)


@pytest.mark.parametrize("options", [{"modes": -1}, {"max_sifts": 0}, {"tolerance": np.nan}])
def test_bad_options_are_explained(options):
    with pytest.raises(InputError, match="EMD needs modes"):
        emd(NOISE, **options)


def test_a_lost_sample_is_refused():
    with pytest.raises(InputError, match="finite"):
        emd([0, 1, np.nan, 1])
