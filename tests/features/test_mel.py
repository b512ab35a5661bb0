import numpy as np
import pytest

from soundmind.features.mel import log_mel, mel_filters, mfcc, spectrogram

RATE = 16_000


@pytest.fixture(scope="module")
def chirp():
    times = np.arange(RATE) / RATE
    noise = np.random.default_rng(0).standard_normal(RATE)
    return (0.3 * np.sin(2 * np.pi * 3000 * times**2) + 0.01 * noise).astype(np.float32)


def test_spectrogram_and_mfcc_agree_with_librosa(chirp):
    librosa = pytest.importorskip("librosa")
    power = spectrogram(chirp, frame=512, hop=160)
    cepstra = mfcc(log_mel(power, RATE, bands=40), coefficients=13)

    expected = np.abs(librosa.stft(chirp, n_fft=512, hop_length=160)) ** 2
    np.testing.assert_allclose(power, expected, atol=1e-6 * expected.max())
    expected = librosa.feature.mfcc(
        y=chirp, sr=RATE, n_mfcc=13, n_fft=512, hop_length=160, n_mels=40
    )
    np.testing.assert_allclose(cepstra, expected, atol=2e-3)


def test_gain_moves_only_the_first_coefficient_and_leading_axes_pass_through(chirp):
    quiet, loud = mfcc(log_mel(spectrogram([chirp, 10 * chirp]), RATE, bands=64))
    np.testing.assert_allclose(loud[0] - quiet[0], 20 * 64**0.5, rtol=1e-4)
    np.testing.assert_allclose(loud[1:], quiet[1:], atol=2e-3)


def test_few_bands_give_as_few_coefficients_which_keep_their_energy(chirp):
    mel = log_mel(spectrogram(chirp), RATE, bands=16)
    assert mfcc(mel).shape == mel.shape
    assert np.linalg.norm(mfcc(mel)) == pytest.approx(np.linalg.norm(mel), rel=1e-4)


def test_bands_narrower_than_a_bin_lose_nothing_by_the_blocks(chirp):
    power = spectrogram(chirp, frame=32, hop=32)
    expected = 10 * np.log10(np.maximum(mel_filters(RATE, 32, 400) @ power, 1e-10))
    np.testing.assert_allclose(log_mel(power, RATE, bands=400, range_db=300), expected, atol=1e-4)
