import numpy as np
import pytest
from scipy import linalg, signal

from soundmind.features.covariance import broadband_coherency, log_euclidean
from soundmind.features.spectra import band_powers, tapered_spectra, welch
from soundmind.features.time_domain import hjorth

NOISE = np.random.default_rng(0).standard_normal((2, 3, 700))


@pytest.mark.parametrize("rate", [128, 125])
def test_welch_is_scipys(rate):
    for ours, theirs in zip(
        welch(NOISE, rate), signal.welch(NOISE, rate, nperseg=rate), strict=True
    ):
        np.testing.assert_allclose(ours, theirs)


def test_a_sine_has_its_power_in_its_band_and_its_hjorth_parameters():
    sine = 3 * np.sin(2 * np.pi * 10 * np.arange(1280) / 128)
    powers = band_powers(*welch(sine, 128), [(4, 8), (8, 13)])
    np.testing.assert_allclose(powers, [0, 4.5], atol=1e-9)
    np.testing.assert_allclose(hjorth(sine), [4.5, 2 * np.sin(np.pi * 10 / 128), 1], rtol=2e-3)


def test_a_constant_has_hjorth_parameters_of_zero():
    assert hjorth(np.full(50, 7)) == (0, 0, 0)


def test_log_euclidean_is_the_matrix_logarithm_in_any_unit():
    covariance = np.corrcoef(NOISE[0])
    expected = linalg.logm(covariance + 0.01 * np.eye(3))[np.triu_indices(3)]
    np.testing.assert_allclose(log_euclidean(1e-12 * covariance), expected, atol=1e-9)


def test_only_a_lag_gives_imaginary_coherency():
    source = NOISE[0, 0]
    _, spectra = tapered_spectra(np.stack([source[1:], -2 * source[1:], source[:-1]]), 128)
    coherency = broadband_coherency(spectra)
    assert coherency[0, 1] == pytest.approx(-1)
    assert coherency[0, 2].imag == pytest.approx(2 / np.pi, abs=0.05)
