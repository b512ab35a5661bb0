from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import soundmind
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.faults import Fault
from soundmind.frontend.repair import distances
from soundmind.frontend.stream import Stream
from soundmind.signal.filters import design_filter

CHANNELS = ("Fp1", "Fp2", "C3", "C4", "P3", "P4", "O1", "O2")
REPAIRING = FrontEnd(
    modality="eeg",
    channels=CHANNELS,
    repairs=True,
    rate=128,
    sections=design_filter(128, (1, 45), []),
    window_s=2,
    hop_s=2,
)
PLAIN = REPAIRING.model_copy(update={"repairs": False})


def scalp(seconds=8, rate=250, seed=0):
    """Neighbouring channels are alike, and all sit far off zero, as a headset's do."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(8, round(seconds * rate) + 9))
    smooth = np.array([np.convolve(row, np.hanning(10), "valid") for row in noise])
    return 5 * np.exp(-distances(CHANNELS)) @ smooth + rng.uniform(3000, 5000, (8, 1))


def cut(samples, front_end=REPAIRING, rate=250, edges=()):
    stream = Stream(front_end, rate, range(8))
    batches = [b for block in np.split(samples, edges, axis=1) for b in stream.push(block)]
    batches += stream.finish()
    names = ("samples", "interpolated", "fault")
    return [np.concatenate([getattr(batch, name) for batch in batches]) for name in names]


@pytest.mark.parametrize("rate", [128, 250, 1000])
def test_clean_eeg_is_not_touched(rate):
    samples = scalp(rate=rate).round()
    assert np.array_equal(cut(samples, rate=rate)[0], cut(samples, PLAIN, rate)[0])


@pytest.mark.parametrize("place", [0, 700])
def test_a_spike_leaves_next_to_no_trace(place):
    clean, spiked = scalp(), scalp()
    spiked[:5, place] += 700_000
    intact = cut(clean)[0]
    assert np.abs(cut(spiked, PLAIN)[0] - intact).max() > 10_000
    assert np.abs(cut(spiked)[0] - intact).max() < 4 * intact.std()


@pytest.mark.parametrize("reference", [(), CHANNELS])
@pytest.mark.parametrize("damage", [np.zeros_like, lambda x: (50 * (x - x.mean())).clip(-200, 200)])
def test_a_dead_or_railed_channel_is_interpolated(damage, reference):
    front_end, samples = REPAIRING.model_copy(update={"reference": reference}), scalp()
    intact = cut(samples, front_end)[0]
    samples[6] = damage(samples[6])
    windows, interpolated, faults = cut(samples, front_end)
    assert (interpolated == (np.arange(8) == 6)).all()
    assert not faults.any()
    assert np.corrcoef(windows[:, 6].ravel(), intact[:, 6].ravel())[0, 1] > 0.5
    assert np.abs(windows - intact)[:, :6].mean() < 0.1 * intact.std()
    assert np.linalg.matrix_rank(windows[0], tol=1) == np.linalg.matrix_rank(intact[0], tol=1)


@pytest.mark.parametrize(("dead", "fault"), [(4, Fault.NONE), (7, Fault.FLAT), (8, Fault.FLAT)])
def test_half_of_the_channels_are_enough_not_to_be_flat(dead, fault):
    samples = scalp()
    samples[:dead] = 187_500
    assert set(cut(samples)[2]) == {fault}


@given(st.lists(st.integers(0, 1250), max_size=6).map(sorted))
def test_repairs_do_not_depend_on_the_blocks(edges):
    samples = scalp(5)
    samples[1, 400:] = 0
    samples[[2, 3, 3], [5, 61, 900]] = -1e6
    for whole, pieces in zip(cut(samples), cut(samples, edges=edges), strict=True):
        np.testing.assert_allclose(pieces, whole, atol=1e-6)


def person(label, seed):
    """Only O1 tells the classes apart."""
    samples = scalp(8, 128, seed)
    samples[6] += 20 * np.sin(2 * np.pi * (10 if label == "calm" else 20) * np.arange(1024) / 128)
    return samples


@pytest.fixture(scope="module")
def run():
    labels = ["calm", "tense"] * 10
    data = [person(label, seed) for seed, label in enumerate(labels)]
    data[0][2], data[1][0, 300] = 0, 700_000
    return soundmind.train(data, labels=labels, rate=128, channel_names=CHANNELS, channels=CHANNELS)


def test_training_reports_what_it_repaired(run):
    assert run.balanced_accuracy == 1
    said = " ".join(finding.message for finding in run.findings)
    assert "interpolated from the others in 1 of 20 windows (C3 in 1), in item 1" in said
    assert "1 spike of up to about 700,000 µV" in said


def test_another_headset_is_sure_only_without_channels_that_the_model_can_spare(run):
    def without(*names, seed=99):
        kept = [name for name in CHANNELS if name not in names]
        samples = person("tense", seed)[np.isin(CHANNELS, kept)]
        return run.model.predict(samples, rate=128, channel_names=kept)

    assert without().findings == ()
    spared = without("Fp1")
    others = [without("Fp1", seed=seed) for seed in range(90, 100)]
    assert {each.label for each in others} == {"tense"}
    assert sum(each.sure for each in others) >= 3
    assert spared.findings[0].message.endswith("were interpolated: Fp1.")
    assert "findings" not in spared.as_json()
    assert without("O1").reason == "channels that the model needs were interpolated"
    with pytest.raises(soundmind.InputError, match="lacks Fp1, Fp2, C3"):
        without("Fp1", "Fp2", "C3")


def test_an_interpolated_channel_counts_towards_novelty_as_it_may_be_the_reference(run):
    manifest, file = run.model.manifest, run.model.file
    assert manifest.calibration.novelty_margin > 0
    strict = manifest.calibration.model_copy(update={"novelty_margin": 100})
    model = soundmind.Model(
        replace(file, manifest=manifest.model_copy(update={"calibration": strict}))
    )
    samples = person("tense", 99)
    assert model.predict(samples, rate=128, channel_names=CHANNELS).sure
    referred = model.predict(samples[1:] - samples[0], rate=128, channel_names=CHANNELS[1:])
    assert referred.reason == "the input is unlike the training data"


def test_another_headset_is_scored_with_a_finding(run):
    labels = ["calm", "tense"] * 2
    data = [person(label, 50 + seed)[1:] for seed, label in enumerate(labels)]
    scored = soundmind.score(run.model, data, labels=labels, rate=128, channel_names=CHANNELS[1:])
    assert scored["accuracy"] == 1
    assert any(own["message"].startswith("Missing channels") for own in scored["findings"])
