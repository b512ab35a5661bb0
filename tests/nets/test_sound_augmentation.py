import torch

from soundmind.nets.sound.augmentation import VarySound, crop, interrupt

RATE = 8000
TONES = torch.sin(2 * torch.pi * 1000 * torch.arange(RATE) / RATE).expand(64, 1, -1)


def varied(speeds=(1,), gain_db=0, snr_db=(10, 50), noisy_share=0):
    return VarySound(RATE, 0, speeds, gain_db, snr_db, noisy_share)(TONES)[:, 0]


def test_speed_moves_the_pitch_and_keeps_the_level():
    waves = varied(speeds=(0.9, 1, 1.1))
    assert set(torch.fft.rfft(waves).abs().argmax(dim=1).tolist()) == {900, 1000, 1100}
    torch.testing.assert_close(waves.std(dim=1), TONES.std(dim=2)[:, 0], rtol=0.01, atol=0)


def test_gain_spans_its_range():
    gains_db = 20 * (varied(gain_db=15).std(dim=1) / TONES.std()).log10()
    assert -15.01 < gains_db.min() < -12
    assert 12 < gains_db.max() < 15.01


def test_noise_lies_at_the_ratio_asked_for():
    power = torch.fft.rfft(varied(snr_db=(20, 20), noisy_share=1)).abs().square()
    ratios_db = 10 * (power[:, 1000] / (power.sum(dim=1) - power[:, 1000])).log10()
    assert (ratios_db - 20).abs().max() < 1


def test_no_crop_misses_a_brief_sound_and_it_lies_anywhere_in_them():
    waves = torch.zeros(64, 1, 10 * RATE)
    waves[..., 200] = 1
    crops = crop(waves, RATE)[:, 0]
    assert (crops.sum(dim=1) == 1).all()
    assert crops.argmax(dim=1).float().std() > RATE / 5


def test_without_a_crop_a_sound_stays_in_its_place():
    waves = torch.randn(4, 1, RATE, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(VarySound(None, 0, (1,), 0, (10, 50), 0)(waves), waves)


def test_an_interruption_keeps_a_stretch_of_the_sound():
    waves = TONES + 2
    kept = (interrupt(waves, 0.5) == waves).float().mean(dim=2)
    assert kept.min() >= 0.2
    assert 0.3 < (kept < 1).float().mean() < 0.7


def test_silence_stays_silent():
    assert not VarySound(800, 0.5, (0.9, 1.1), 15, (10, 50), 1)(torch.zeros(4, 1, 800)).any()


def test_the_user_s_backgrounds_are_half_of_the_noise():
    hum = 2**0.5 * torch.sin(2 * torch.pi * 50 * torch.arange(RATE) / RATE).expand(3, 1, -1)
    power = torch.fft.rfft(VarySound(RATE, 0, (1,), 0, (20, 20), 1, hum)(TONES)[:, 0]).abs() ** 2
    assert 0.25 < (power[:, 50] / power[:, 1000] > 0.009).float().mean() < 0.75
