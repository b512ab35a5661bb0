import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import sosfilt

from soundmind.signal import band_pass, cut_windows, resample
from soundmind.signal.filters import RunningFilter, design_filter
from soundmind.signal.windows import Windower

cuts = st.lists(st.integers(0, 3000), max_size=8).map(sorted)


@pytest.mark.parametrize("band_hz", [(1, 45), (0, 45)])
def test_a_stored_design_is_scipys(band_hz):
    stored = design_filter(128, band_hz, (50, 60))
    np.testing.assert_allclose(stored, design_filter(256, 2 * np.array(band_hz), (100, 120)))


@given(cuts, st.sampled_from([(1, 45), (0, 30), (0.1, 40), (8, 13)]))
def test_the_running_filter_is_scipys_however_the_signal_is_cut(cuts, band_hz):
    signal = np.random.default_rng(0).standard_normal((2, 3000))
    sections = design_filter(128, band_hz, (50, 60))
    running = RunningFilter(sections)
    filtered = np.hstack([running.push(block) for block in np.split(signal, cuts, axis=1)])
    np.testing.assert_allclose(filtered, sosfilt(np.array(sections), signal), atol=1e-7)


@pytest.mark.parametrize("band_hz", [(0.01, 30), (0.1, 900), (1, 2)])
def test_a_slow_filter_loses_no_precision_over_a_long_signal(band_hz):
    signal = np.random.default_rng(0).standard_normal((2, 100_001)) + 50
    sections = design_filter(2048, band_hz, (50,))
    expected = sosfilt(np.array(sections), signal)
    np.testing.assert_allclose(RunningFilter(sections).push(signal), expected, atol=1e-6)


@pytest.mark.parametrize(("hz", "gain"), [(0.1, 0), (10, 1), (50, 0), (60, 0)])
def test_the_filter_keeps_its_band_and_removes_drift_and_hum(hz, gain):
    sine = np.sin(2 * np.pi * hz * np.arange(128 * 30) / 128)
    filtered = RunningFilter(design_filter(128, (1, 45), (50, 60))).push(sine)
    assert np.abs(filtered[-1280:]).max() == pytest.approx(gain, abs=0.01)


@given(st.integers(1, 3000), st.integers(10, 400), st.floats(0.1, 1), cuts)
def test_windows_hold_their_samples_and_cover_the_stream(total, length, step, cuts):
    windower = Windower(1, length, max(round(step * length), 1))
    blocks = np.split(np.arange(total, dtype=float)[None], cuts, axis=1)
    covered = np.zeros(total, dtype=bool)
    for starts, windows in [*map(windower.push, blocks), windower.finish()]:
        for start, window in zip(starts, windows, strict=True):
            assert window[0].tolist() == list(range(start, start + min(length, total)))
            covered[start : start + length] = True
    assert (~covered).sum() <= 0.1 * length


def test_the_whole_array_functions_pass_leading_axes_through():
    def sine(rate):
        return np.sin(2 * np.pi * 10 * np.arange(4 * rate) / rate) * np.ones((2, 3, 1))

    resampled = resample(sine(250) + 4200, 250, 128)
    np.testing.assert_allclose(resampled[..., 128:-128], sine(128)[..., 128:-128] + 4200, atol=1e-3)
    windows = cut_windows(band_pass(resampled, 128, (4, 30)), 128, hop=64)
    assert windows.shape == (7, 2, 3, 128)
    np.testing.assert_allclose(windows[3].std(axis=-1), 0.5**0.5, atol=0.01)
