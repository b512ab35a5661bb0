import mne
import numpy as np
import pytest
import simulated
import soundfile
import soxr
from simulated import CHANNELS

import soundmind
from soundmind import InputError

NAMED = {"rate": 128, "channel_names": CHANNELS}


@pytest.fixture(scope="module")
def eeg_model():
    return soundmind.train(**simulated.study("eeg", 20)).model


@pytest.fixture(scope="module")
def sound_model():
    return soundmind.train(**simulated.study("sound", 20), model="classic").model


@pytest.fixture
def rng():
    return np.random.default_rng(99)


def calm(prediction):
    return prediction.probabilities["calm"]


def test_new_people_are_classified_and_mostly_sure(eeg_model, rng):
    labels = ["calm", "tense"] * 10
    predictions = eeg_model.predict([simulated.eeg(rng, label) for label in labels], **NAMED)
    assert [prediction.label for prediction in predictions] == labels
    assert sum(prediction.sure for prediction in predictions) >= 18
    assert sum(predictions[0].probabilities.values()) == pytest.approx(1)


def test_rate_order_spelling_extra_channels_and_unit_do_not_matter(eeg_model, rng, tmp_path):
    samples = simulated.eeg(rng, "calm", strength=0.3)
    expected = calm(eeg_model.predict(samples, **NAMED))
    reordered = np.vstack([samples[::-1], samples[:1] ** 2])
    names = ["EEG O1-Ref", "c3", "FP2", "Fp1.", "Cz"]
    assert calm(eeg_model.predict(reordered, rate=128, channel_names=names)) == pytest.approx(
        expected
    )
    for factor in (1e-6, 1e-3, 1e3):
        assert calm(eeg_model.predict(samples * factor, **NAMED)) == pytest.approx(
            expected, abs=1e-4
        )
    raw = mne.io.RawArray(samples * 1e-6, mne.create_info(CHANNELS, 128, "eeg"), verbose=False)
    assert calm(eeg_model.predict(raw)) == pytest.approx(expected, abs=1e-4)
    faster = simulated.write_edf(tmp_path / "a.edf", soxr.resample(samples.T, 128, 500).T, 500)
    assert calm(eeg_model.predict(faster)) == pytest.approx(expected, abs=0.02)


def test_sound_may_have_any_rate_gain_and_number_of_channels(sound_model, rng, tmp_path):
    samples = simulated.sound(rng, "tense")
    stereo = np.stack([soxr.resample(samples, 16_000, 44_100)] * 2, axis=1)
    soundfile.write(tmp_path / "a.flac", 0.3 * stereo, 44_100)
    expected = calm(sound_model.predict(samples, rate=16_000))
    assert calm(sound_model.predict(tmp_path / "a.flac")) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("seconds", [0.01, 0.3, 1.5])
def test_a_clip_shorter_than_a_window_gets_a_prediction(eeg_model, sound_model, rng, seconds):
    short_eeg = simulated.eeg(rng, "calm")[:, : round(seconds * 128)]
    predictions = [
        eeg_model.predict(short_eeg, **NAMED),
        sound_model.predict(simulated.sound(rng, "calm", seconds), rate=16_000),
    ]
    for prediction in predictions:
        assert sum(prediction.probabilities.values()) == pytest.approx(1)
        assert seconds < 1 or prediction.label == "calm"


def test_silence_noise_and_a_dead_headset_are_never_sure(eeg_model, sound_model, rng):
    hum = 30 * np.sin(2 * np.pi * 50 * np.arange(1280) / 128) + rng.standard_normal((4, 1280))
    dead = [np.zeros((4, 1280)), np.full((4, 1280), 4200.0), rng.standard_normal((4, 1280)), hum]
    quiet = [np.zeros(16_000), *(gain * rng.standard_normal(16_000) for gain in (1e-5, 0.2))]
    for prediction in [*eeg_model.predict(dead, **NAMED), *sound_model.predict(quiet, rate=16_000)]:
        assert not prediction.sure
        assert "flat" in prediction.reason or "noise" in prediction.reason


def test_unfamiliar_input_gets_a_label_and_a_doubt(eeg_model, rng):
    samples = simulated.eeg(rng, "calm")
    samples[1] = 0
    prediction = eeg_model.predict(samples, **NAMED)
    assert prediction.label in simulated.CLASSES
    assert prediction.reason == "the input is unlike the training data"


def test_a_model_that_learned_nothing_is_seldom_sure(rng):
    model = soundmind.train(**simulated.study("eeg", 20, strength=0)).model
    predictions = model.predict(
        [simulated.eeg(rng, "calm", strength=0) for _ in range(30)], **NAMED
    )
    assert sum(prediction.sure for prediction in predictions) <= 6


def test_the_timeline_follows_the_signal(eeg_model, rng):
    samples = np.hstack([simulated.eeg(rng, "calm", 8), simulated.eeg(rng, "tense", 8)])
    timeline = [(p.start, p.stop, p.label) for p in eeg_model.timeline(samples, **NAMED)]
    assert timeline == [(0, 4, "calm"), (4, 8, "calm"), (8, 12, "tense"), (12, 16, "tense")]


def test_trials_get_a_prediction_each(eeg_model, rng):
    trials = np.stack([simulated.eeg(rng, label, 4) for label in ("tense", "calm")])
    predictions = eeg_model.predict(trials, **NAMED)
    assert [(p.trial, p.label) for p in predictions] == [(1, "tense"), (2, "calm")]


def test_every_unsuitable_file_is_named_with_its_cause(eeg_model, rng, tmp_path):
    lacking = simulated.write_edf(
        tmp_path / "a.edf", simulated.eeg(rng, "calm")[:2], 128, CHANNELS[:2]
    )
    soundfile.write(tmp_path / "b.wav", simulated.sound(rng, "calm"), 16_000)
    with pytest.raises(InputError) as caught:
        eeg_model.predict([lacking, tmp_path / "b.wav", tmp_path / "c.edf"])
    for cause in (
        "a.edf lacks C3, O1",
        "b.wav is sound, but the model takes EEG",
        "c.edf does not exist",
    ):
        assert cause in str(caught.value)


def test_unnamed_channels_are_not_matched_across_montages(rng):
    model = soundmind.train(**simulated.study("eeg", 4) | {"channel_names": None}).model
    with pytest.raises(
        InputError, match="has 8 channels, but the model was trained on files with 4"
    ):
        model.predict(rng.standard_normal((8, 1000)), rate=128)


def test_a_rate_below_what_the_model_learned_from_is_not_sure(eeg_model, sound_model, rng):
    # It holds up over a phone, so it takes 8,000 Hz.
    muffled = sound_model.predict(simulated.sound(rng, "calm", rate=4000), rate=4000)
    slow = eeg_model.predict(simulated.eeg(rng, "calm", rate=64), rate=64, channel_names=CHANNELS)
    assert {muffled.reason, slow.reason} == {"the sampling rate is too low for this model"}


def test_rows_of_sound_are_items_as_they_are_in_training(sound_model, rng):
    labels = ["calm", "tense", "calm"]
    clips = np.stack([simulated.sound(rng, label) for label in labels])
    assert [prediction.label for prediction in sound_model.predict(clips, rate=16_000)] == labels


def test_a_file_that_states_nothing_is_told_all_that_training_was_told(eeg_model, rng, tmp_path):
    np.save(tmp_path / "a.npy", simulated.eeg(rng, "calm"))
    with pytest.raises(InputError, match=r"trained with --rate 128 --channel-names Fp1,Fp2,C3,O1$"):
        eeg_model.predict(tmp_path / "a.npy")
