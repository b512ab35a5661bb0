import numpy as np
import pytest
from artefacts import blinks, muscle, snr_db
from scipy.signal import butter, sosfilt

from soundmind.errors import InputError
from soundmind.signal.cleaning import calibrate

RATE = 128
SAMPLES, OPENING, WINDOW = 48 * RATE, 24 * RATE, 4 * RATE


def simulate(channels):
    """EEG of 10 µV with a falling spectrum and an alpha rhythm, and artefacts to add to it."""
    rng = np.random.default_rng(channels)

    def band(low_hz, high_hz):
        sections = butter(1, (low_hz, high_hz), "bandpass", fs=RATE, output="sos")
        return sosfilt(sections, rng.normal(size=(channels, SAMPLES)))

    places = np.linspace(0, 1, channels)
    eeg = np.exp(-4 * np.abs(places[:, None] - places)) @ (band(1, 8) + band(9, 11))
    return 10 * eeg / eeg.std(), {
        "blinks": blinks(rng, 150 * np.exp(-3 * places), SAMPLES, RATE),
        "muscle": muscle(rng, 60 * np.exp(-5 * places[::-1]), SAMPLES, RATE),
    }


def contaminated(channels):
    eeg, artefacts = simulate(channels)
    return eeg + sum(artefacts.values())


def cut(x):
    return x.reshape(len(x), -1, WINDOW).swapaxes(0, 1)


def cleaned(x):
    return np.hstack(list(calibrate(x[:, :OPENING], RATE)(cut(x))))


@pytest.mark.parametrize("channels", [1, 2, 19, 64])
@pytest.mark.parametrize("kind", ["blinks", "muscle"])
def test_cleaning_raises_the_snr(channels, kind):
    eeg, artefacts = simulate(channels)
    observed = eeg + artefacts[kind]
    assert snr_db(eeg, cleaned(observed)) > snr_db(eeg, observed) + 6


@pytest.mark.parametrize("channels", [1, 2, 19, 64])
def test_clean_eeg_is_nearly_unchanged(channels):
    eeg, _ = simulate(channels)
    assert np.square(cleaned(eeg) - eeg).sum() < 0.002 * np.square(eeg).sum()


def test_average_referenced_eeg_is_cleaned():
    eeg, observed = (x - x.mean(axis=0) for x in (simulate(19)[0], contaminated(19)))
    assert snr_db(eeg, cleaned(observed.astype(np.float32))) > snr_db(eeg, observed) + 6


def test_a_burst_of_alpha_is_no_artefact():
    eeg, _ = simulate(2)
    burst = 60 * np.hanning(WINDOW) * np.sin(2 * np.pi * 10 * np.arange(WINDOW) / RATE)
    eeg[:, -WINDOW:] += burst
    assert cleaned(eeg)[:, -WINDOW:] @ burst / (burst @ burst) == pytest.approx(1, abs=0.1)


def test_an_artefact_unseen_in_the_opening_adds_power_to_no_channel():
    eeg, _ = simulate(19)
    eeg[7, -300:-240] += 500 * np.hanning(60)
    before, after = eeg[:, -WINDOW:].var(axis=1), cleaned(eeg)[:, -WINDOW:].var(axis=1)
    assert after[7] < before[7] / 4
    assert (after <= before).all()


@pytest.mark.parametrize("channels", [1, 19, 64])
@pytest.mark.parametrize("unit", [1e-6, 1e3])
def test_the_unit_does_not_matter(channels, unit):
    observed = contaminated(channels)
    np.testing.assert_allclose(cleaned(unit * observed) / unit, cleaned(observed), atol=1e-6)


def test_a_window_is_cleaned_the_same_in_any_batch():
    observed = contaminated(19)
    cleaner, windows = calibrate(observed[:, :OPENING], RATE), cut(observed)
    pieces = [cleaner(piece) for piece in np.split(windows, [0, 1, 5])]
    np.testing.assert_array_equal(np.concatenate(pieces), cleaner(windows))
    np.testing.assert_array_equal(cleaner(windows[3]), cleaner(windows)[3])


@pytest.mark.parametrize("flat", [[1], [0, 1, 2]])
@pytest.mark.parametrize("flat_until", [OPENING * 2 // 3, SAMPLES])
def test_a_channel_that_starts_flat_is_never_changed(flat, flat_until):
    observed = contaminated(3)
    observed[flat, :flat_until] = 0.1
    np.testing.assert_array_equal(cleaned(observed)[flat], observed[flat])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: calibrate(x[:, :100], RATE), "128 or more samples"),
        (lambda x: calibrate(x, 30), "rate above 32 Hz"),
        (lambda x: calibrate(x[0], RATE), r"\(channels, samples\)"),
        (lambda x: calibrate(x, RATE)(x[:1]), "calibrated on 2 channels"),
        (lambda x: calibrate(x, RATE)(x * np.nan), "finite"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call(contaminated(2))
