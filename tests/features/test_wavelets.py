import numpy as np
import pytest
from scipy.stats import entropy

from soundmind.errors import InputError
from soundmind.features.wavelets import wavelet_entropy, wavelet_packet_energies


def daubechies_4():
    """The low-pass filter, from the minimum-phase roots of Daubechies' polynomial."""
    roots = [min(np.roots([1, 4 * y - 2, 1]), key=abs) for y in np.roots([20, 10, 4, 1])]
    taps = np.poly([-1, -1, -1, -1, *roots]).real
    return taps / np.linalg.norm(taps)


def split(x):
    low_pass = daubechies_4()
    even = np.append(x, x[-1:]) if len(x) % 2 else x
    spans = even.take(np.arange(0, len(even), 2)[:, None] + np.arange(-3, 5), mode="wrap")
    return spans @ low_pass, spans @ (low_pass[::-1] * (-1) ** np.arange(8))


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def tone(hz, rate):
    return np.sin(2 * np.pi * hz * np.arange(4 * rate) / rate)


@pytest.mark.parametrize(("samples", "levels"), [(2, 1), (27, 1), (28, 2), (501, 6), (512, 6)])
def test_wavelet_entropy_follows_its_definition(samples, levels):
    x = noise(samples)
    approximation, energies = x - x.mean(), []
    for _ in range(levels):
        approximation, details = split(approximation)
        energies.append(details @ details)
    expected = entropy([*energies, approximation @ approximation])
    assert wavelet_entropy(x) == pytest.approx(expected, abs=1e-9)
    assert wavelet_entropy(x, levels=levels) == wavelet_entropy(x)


@pytest.mark.parametrize("samples", [512, 501])
def test_packet_energies_follow_their_definition(samples):
    x = noise(samples)
    nodes = [x - x.mean()]
    for _ in range(6):
        nodes = [half for k, node in enumerate(nodes) for half in split(node)[:: (-1) ** k]]
    hertz = np.square(nodes).sum(axis=1)
    expected = [
        hertz[0] / 2 + sum(hertz[1:4]),
        sum(hertz[4:8]),
        sum(hertz[8:13]),
        sum(hertz[13:30]),
    ]
    np.testing.assert_allclose(wavelet_packet_energies(x, 128), expected, rtol=1e-9)


@pytest.mark.parametrize("samples", [8, 512])
def test_bands_that_tile_the_spectrum_hold_all_the_energy(samples):
    x = noise(samples)
    energies = wavelet_packet_energies(x, 125, bands_hz=[(0, 7.3), (7.3, 40), (40, np.inf)])
    assert energies.sum() == pytest.approx(samples * x.var())


@pytest.mark.parametrize("rate", [125, 128, 500])
@pytest.mark.parametrize(("band", "hz"), list(enumerate([2, 6, 10.5, 21])))
def test_a_tone_falls_in_its_rhythm(rate, band, hz):
    energies = wavelet_packet_energies(tone(hz, rate), rate)
    assert energies[band] > 0.7 * energies.sum()


def test_wavelet_entropy_is_low_for_a_tone_whatever_its_unit():
    x = tone(11, 128)
    assert wavelet_entropy(x) < wavelet_entropy(noise(512)) / 2
    assert wavelet_entropy(1e-6 * x + 1) == pytest.approx(wavelet_entropy(x))


def test_a_constant_scores_zero():
    x = np.full((2, 3, 101), 0.1)
    np.testing.assert_array_equal(wavelet_entropy(x), np.zeros((2, 3)), strict=True)
    np.testing.assert_array_equal(wavelet_packet_energies(x, 128), np.zeros((2, 3, 4)), strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: wavelet_entropy(x, levels=0), "1 level or more"),
        (lambda x: wavelet_entropy(x, levels=7), "128 or more samples"),
        (lambda x: wavelet_packet_energies(x, 0), "rate above 0"),
        (lambda x: wavelet_packet_energies(x, 128, bands_hz=[(13, 8)]), r"\(low, high\)"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call(noise(100))
