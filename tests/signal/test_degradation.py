import numpy as np
import pytest

from soundmind.signal import noises
from soundmind.signal.degradation import (
    active_level,
    band_limit,
    degrade,
    diffuse_echoes,
    excerpt,
    mix,
    reverberate,
)

RATE = 16_000
KINDS = ["background", "coloured_noise", "fluctuating_noise", "babble", "knocks", "calls", "hum"]


def tone(hz, samples=RATE):
    return np.sin(2 * np.pi * hz * np.arange(samples) / RATE)


def decibels(ratio):
    return 20 * np.log10(ratio)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rate", "samples"), [(8000, 12_345), (96_000, 50_000)])
def test_a_noise_has_its_length_and_unit_power_and_follows_its_seed(kind, rate, samples):
    first, same, other = (
        getattr(noises, kind)(samples, rate, np.random.default_rng(seed)) for seed in (0, 0, 1)
    )
    assert (first.shape, first.dtype) == ((samples,), np.float32)
    assert np.mean(first**2) == pytest.approx(1, abs=0.05)
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("snr_db", [-5, 10, 30])
def test_noise_lies_below_the_active_level_however_long_the_pauses_are(snr_db):
    clip = np.pad(0.3 * tone(440), (RATE, 3 * RATE))
    noise = 7 * noises.coloured_noise(len(clip), RATE, np.random.default_rng(0))
    added = mix(clip, noise, RATE, snr_db=snr_db) - clip
    assert active_level(clip, RATE) == pytest.approx(0.3 / np.sqrt(2), rel=0.01)
    assert decibels(0.3 / np.sqrt(2) / added.std()) == pytest.approx(snr_db, abs=0.1)


def test_a_room_has_its_decay_and_its_share_of_echo():
    click = np.eye(1, RATE)[0]
    echoes = diffuse_echoes(RATE, np.random.default_rng(0), decay_s=0.6)
    heard = reverberate(click, echoes, direct_db=6)
    assert decibels(heard[0] / np.linalg.norm(heard[1:])) == pytest.approx(6, abs=0.1)
    assert decibels(heard[800:2400].std() / heard[5600:7200].std()) == pytest.approx(30, abs=1.5)


@pytest.mark.parametrize(("hz", "gain_db"), [(150, -24), (300, -3), (1000, 0), (6800, -24)])
def test_a_band_limit_has_a_butterworth_filter_s_slopes(hz, gain_db):
    passed = band_limit(tone(hz), RATE, (300, 3400), order=4)[1000:-1000]
    assert decibels(passed.std() * np.sqrt(2)) == pytest.approx(gain_db, abs=0.3)


def test_an_excerpt_is_unbroken_unless_the_noise_is_too_short():
    rng = np.random.default_rng(0)
    assert all((np.diff(excerpt(np.arange(12), 10, rng)) == 1).all() for _ in range(20))
    assert sorted(excerpt(np.arange(3), 6, rng)) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("samples", [1, 9, 4000])
def test_degrading_commutes_with_gain_so_silence_stays_silent(samples):
    for seed in range(15):
        loud, quiet, silent = (
            degrade(gain * tone(440, samples), RATE, np.random.default_rng(seed), turn=seed)
            for gain in (1, 0.01, 0)
        )
        np.testing.assert_allclose(quiet * 100, loud, atol=1e-4)
        assert not silent.any()
