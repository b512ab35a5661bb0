from dataclasses import replace

import numpy as np
import pytest
import simulated
from hypothesis import given
from hypothesis import strategies as st

from soundmind import read
from soundmind.data.dataset import Item
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.faults import Fault, survey
from soundmind.frontend.steps import step, versions
from soundmind.frontend.stream import Stream, cut_recording, cut_together
from soundmind.signal.filters import design_filter
from soundmind.signal.resampling import RunningResampler

EEG = FrontEnd(
    modality="eeg",
    channels=simulated.CHANNELS,
    rate=128,
    sections=design_filter(128, (1, 45)),
    band_hz=(1, 45),
    window_s=2,
    hop_s=1,
    steps=versions("rhythms", "coupling", "synchrony", "partial", "lags", "influence", "waveform")
    | versions("shape", "flicker", "harmonics", "evoked", "bank", "course"),
    step_settings={"frequencies_hz": "7.5,13"},
)
NAMED = {"rate": 128, "channel_names": simulated.CHANNELS}
SOUND = FrontEnd(modality="sound", rate=16_000, window_s=1, hop_s=1, steps=versions("timbre"))


def signal(front_end, seconds=9, rate=None):
    rng = np.random.default_rng(0)
    make = simulated.eeg if front_end.modality == "eeg" else simulated.sound
    return np.atleast_2d(make(rng, "calm", seconds, rate or front_end.rate))


def windows(front_end, blocks, rate):
    stream = Stream(front_end, rate, range(front_end.width))
    batches = [batch for block in blocks for batch in stream.push(block)] + stream.finish()
    return np.concatenate([batch.samples for batch in batches])


@given(st.lists(st.floats(0, 1), max_size=9), st.sampled_from([128, 250, 100]))
def test_any_chunks_of_eeg_give_the_same_windows(shares, rate):
    front_end = EEG.model_copy(update={"reference": simulated.CHANNELS})
    samples = signal(EEG, rate=rate)
    blocks = np.split(samples, sorted(int(share * samples.shape[1]) for share in shares), axis=1)
    whole = windows(front_end, [samples], rate)
    np.testing.assert_allclose(windows(front_end, blocks, rate), whole, atol=1e-6)


@pytest.mark.parametrize("rate", [128, 250, 173.61])
def test_trials_that_are_cut_together_do_not_affect_each_other(rate):
    front_end = EEG.model_copy(update={"reference": simulated.CHANNELS[:2], "repairs": True})
    rng = np.random.default_rng(0)
    trials = [
        10.0**n * simulated.eeg(rng, "calm", s, rate) for n, s in enumerate([3.5] * 5 + [1] * 2)
    ]
    trials[1][0], trials[2][1, 200] = 7, 1e9
    recordings = [read(trial, rate=rate, channel_names=simulated.CHANNELS) for trial in trials]
    recordings[3] = read(trials[3][:3], rate=rate, channel_names=simulated.CHANNELS[2::-1])
    recordings[4] = replace(recordings[4], gaps=((10, 20),))
    cut = cut_together(front_end, recordings)
    assert [batch.interpolated.any() for (batch,) in cut[:4]] == [False, True, False, True]
    for recording, (batch,) in zip(recordings, cut, strict=True):
        (alone,) = cut_recording(front_end, recording)
        for name, expected in vars(alone).items():
            np.testing.assert_allclose(vars(batch)[name], expected, rtol=1e-4, atol=1e-5)


@given(st.lists(st.integers(0, 110_250), max_size=9))
def test_any_chunks_of_sound_give_the_very_same_windows(cuts):
    samples = signal(SOUND, 2.5, 44_100)
    chunked = windows(SOUND, np.split(samples, sorted(cuts), axis=1), 44_100)
    np.testing.assert_array_equal(chunked, windows(SOUND, [samples], 44_100))


@given(st.floats(0.5, 9), st.sampled_from([0.25, 0.3, 1, 2]))
def test_one_pass_at_two_hops_gives_the_windows_of_each(seconds, hop_s):
    def cut(hops_s):
        batches = list(cut_recording(EEG, read(signal(EEG, seconds), **NAMED), hops_s))
        return [np.concatenate([getattr(b, name) for b in batches]) for name in ("samples", "hops")]

    both, hops = cut([hop_s, EEG.hop_s])
    np.testing.assert_array_equal(both[hops[:, 0]], cut([hop_s])[0])
    np.testing.assert_array_equal(both[hops[:, 1]], cut([])[0])


@pytest.mark.parametrize("rate", [128, 100, 250, 256.3])
def test_gathering_small_blocks_delays_no_window(rate):
    stream, resampler = Stream(EEG, rate, range(4)), RunningResampler(rate, EEG.rate, 4, np.float64)
    given_windows = resampled = 0
    for sample in signal(EEG, 6, rate).T[..., None]:
        given_windows += sum(len(batch.samples) for batch in stream.push(sample))
        resampled += resampler.push(sample).shape[1]
        assert given_windows == max(resampled // EEG.hop_samples - 1, 0)


def test_a_window_does_not_depend_on_what_follows_it():
    samples = signal(EEG)
    changed = np.hstack([samples[:, :512], 100 * samples[:, 512:]])
    np.testing.assert_allclose(
        windows(EEG, [changed], 128)[:3], windows(EEG, [samples], 128)[:3], atol=1e-6
    )


def test_a_headsets_offset_changes_nothing():
    samples = signal(EEG, rate=250)
    np.testing.assert_allclose(
        windows(EEG, [samples + 89_000], 250), windows(EEG, [samples], 250), atol=1e-3
    )


def test_no_window_spans_a_gap():
    recording = read(signal(EEG, 20), rate=128, channel_names=simulated.CHANNELS)
    gaps = ((600, 700), (750, 750), (1500, 1500))
    batches = list(cut_recording(EEG, replace(recording, gaps=gaps)))
    starts = np.concatenate([batch.start_s for batch in batches]) * 128
    assert len(starts) > 10
    assert all(batch.samples.shape[-1] == 256 for batch in batches)
    assert not any(((starts < high) & (starts + 256 > low)).any() for low, high in gaps)


def test_a_bundle_of_short_items_gives_what_each_gives_alone():
    extractor = Extractor(EEG, {})
    items = [Item("", read(signal(EEG, s), **NAMED), None) for s in (2, 1.5, 5, 2, 200, 2)]
    bundles = extractor.bundled(items)
    assert list(map(len, bundles)) == [4, 1, 1]
    for item, batches in zip(bundles[0], extractor.extract_bundle(bundles[0]), strict=True):
        for together, alone in zip(batches, extractor.extract(item), strict=True):
            assert together.keys() == alone.keys()
            for name, array in alone.items():
                np.testing.assert_allclose(together[name], array, atol=1e-4)


def test_the_baseline_of_a_window_is_zero():
    front_end = EEG.model_copy(update={"baseline_s": (0, 0.25)})
    baselines = windows(front_end, [signal(EEG)], 128)[..., :33]
    np.testing.assert_allclose(baselines.mean(axis=-1), 0, atol=1e-9)


@pytest.mark.parametrize("factor", [1e-6, 1e-3, 1e3, 1e6])
def test_features_are_the_same_in_every_unit(factor):
    describe, samples = Extractor(EEG, {}).describe, windows(EEG, [signal(EEG)], 128)
    for name, array in describe(samples * factor).items():
        np.testing.assert_allclose(array, describe(samples)[name], atol=1e-4)


@pytest.mark.parametrize("front_end", [EEG, SOUND], ids=["eeg", "sound"])
@pytest.mark.parametrize("length", [8, 100, 256])
@pytest.mark.parametrize("live_channels", [0, 1, 4])
def test_features_are_finite_and_named_for_any_window(front_end, length, live_channels):
    window = signal(front_end)[None, :, :length].copy()
    window[:, live_channels:] = 0
    for name, array in Extractor(front_end, {}).describe(window).items():
        assert array.shape == (1, len(set(step(name).column_names(front_end))))
        assert np.isfinite(array).all()


@pytest.mark.parametrize("front_end", [EEG, SOUND], ids=["eeg", "sound"])
def test_faults_are_told_from_signal(front_end):
    good = signal(front_end, 4)
    white = np.random.default_rng(1).standard_normal(good.shape)
    clipped = good.clip(-0.3 * good.std(), 0.3 * good.std())
    stack = np.stack([good, np.full_like(good, 0.5), white, clipped])
    faults, _ = survey(stack, front_end.rate, front_end.modality)
    assert faults.tolist() == [Fault.NONE, Fault.FLAT, Fault.NOISE, Fault.CLIPPED]
