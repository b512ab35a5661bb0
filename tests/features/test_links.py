"""Partial coherency, lagged correlations and autoregression, on signals whose links are known."""

import numpy as np
import pytest

from soundmind.features.covariance import broadband_coherency, partial_coherency
from soundmind.features.dynamics import autoregression, lagged_correlations
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.steps import step, versions

STEPS = ("partial", "lags", "influence")


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def described(windows):
    channels = tuple(f"E{number}" for number in range(windows.shape[1]))
    front_end = FrontEnd(
        modality="eeg",
        channels=channels,
        rate=128,
        band_hz=(1, 45),
        window_s=4,
        hop_s=4,
        steps=versions(*STEPS),
    )
    return front_end, Extractor(front_end, {}).describe(windows)


def test_a_link_through_a_third_channel_is_no_partial_link():
    chain = np.cumsum(noise(3, 20_000), axis=0)
    coherency = broadband_coherency(np.fft.rfft(chain))
    first, direct, indirect, *_ = partial_coherency(coherency, shrinkage=0)
    assert coherency[0, 2].real > 0.5
    assert [np.exp(first), direct, indirect] == pytest.approx([0.5, 0.5, 0], abs=0.03)


def test_autoregression_recovers_the_weight_of_a_delayed_copy():
    x = noise(3, 20_000)
    x[2] = 0.8 * x[2] + 0.6 * np.roll(x[0], 6)
    expected = np.zeros((2, 3, 3))
    expected[1, 0, 2] = 0.6
    np.testing.assert_allclose(autoregression(x * [[1], [40], [0.1]], (3, 6)), expected, atol=0.03)


def test_lagged_correlations_do_not_depend_on_the_spectrum_that_all_channels_share():
    spectra, cycles = np.fft.rfft(noise(4, 512)), np.fft.rfftfreq(512)
    np.testing.assert_allclose(
        lagged_correlations(spectra / (cycles + 0.01), cycles, (1, 2)),
        lagged_correlations(spectra, cycles, (1, 2)),
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("lags", "E2_to_E0_23.4ms_whitened_correlation"),
        ("influence", "E2_to_E0_23.4ms_autoregression"),
    ],
)
def test_the_largest_link_is_named_for_the_channel_that_leads(name, column):
    windows = noise(1, 4, 512)
    windows[:, 0] = 0.3 * windows[:, 0] + np.roll(windows[:, 2], 3)
    front_end, arrays = described(windows)
    assert step(name).column_names(front_end)[arrays[name].argmax()] == column


@pytest.mark.parametrize("channels", [1, 2, 256])
def test_any_montage_gives_few_finite_columns_even_if_its_channels_add_up_to_nothing(channels):
    windows = noise(2, channels, 40)
    front_end, arrays = described(windows - windows.mean(axis=1, keepdims=True))
    for name, array in arrays.items():
        assert array.shape[1] == len(step(name).column_names(front_end)) <= 3072
        assert np.abs(array).max() < 50
