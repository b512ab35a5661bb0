"""Probabilities hold for a stated mix of classes, and `sure` is not claimed without grounds."""

import json
from pathlib import Path

import numpy as np
import pytest
import simulated
import soundfile

import soundmind
from soundmind import InputError
from soundmind.graphs import Graph
from soundmind.runtime.novelty import Novelty

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "models-format-1"


def screening(count, seed):
    """A tenth are `tense`, and the signs are too weak to tell every case."""
    rng = np.random.default_rng(seed)
    labels = ["calm" if number % 10 else "tense" for number in range(count)]
    data = [simulated.eeg(rng, label, 4, strength=0.12) for label in labels]
    return {"data": data, "labels": labels, "rate": 128, "channel_names": simulated.CHANNELS}


@pytest.fixture(scope="module")
def model():
    return soundmind.train(**screening(400, 0), subjects=range(400), model="classic").model


@pytest.fixture(scope="module")
def cases():
    study = screening(600, 1)
    return study["data"], np.array(study["labels"]) == "tense"


def predicted(model, data, **options):
    found = model.predict(data, **options)
    flagged = np.array([prediction.label == "tense" for prediction in found])
    return found, flagged, np.array([prediction.probabilities["tense"] for prediction in found])


def test_probabilities_are_true_for_the_training_mix_and_the_label_keeps_its_rule(model, cases):
    data, ill = cases
    found, flagged, shown = predicted(model, data)
    assert shown[flagged].mean() == pytest.approx(ill[flagged].mean(), abs=0.08)
    _, evenly_flagged, even = predicted(model, data, prevalence={"tense": 0.5})
    assert (flagged == evenly_flagged).all()
    assert (flagged == (even > 0.5)).all()
    outvoted = [found[row] for row in np.flatnonzero(flagged & (shown < 0.5))]
    assert outvoted
    assert not any(prediction.sure for prediction in outvoted)
    assert any(p.reason.startswith("flagged: tense (") for p in outvoted)


def test_a_sensitivity_finds_that_share_of_new_cases(model, cases):
    data, ill = cases
    for share in (0.4, 0.9):
        _, flagged, _ = predicted(model, data, sensitivity=share)
        assert flagged[ill].mean() == pytest.approx(share, abs=0.15)


def test_a_high_sensitivity_neither_hides_what_a_model_knows_nor_doubts_more_labels():
    study = simulated.study("eeg", people=30, seconds=4)
    study["labels"][:12:4] = ["tense"] * 3
    usual, aimed = (
        soundmind.train(**study, model="classic", **point)
        for point in ({}, {"sensitivity": {"tense": 0.99}})
    )
    assert aimed.results["balanced_accuracy"]["low"] < 0.5
    assert aimed.results["without_sensitivity"] == usual.results["balanced_accuracy"]
    assert "Without --sensitivity it reaches" in aimed.headline
    assert "Not clearly better than guessing" not in aimed.report
    assert any(prediction.sure for prediction in aimed.model.predict(study["data"]))
    before, after = ({row["path"] for row in run.results["suspects"]} for run in (usual, aimed))
    assert after <= before


def test_an_export_carries_the_mix_and_the_rule(model, cases, tmp_path):
    point = {"prevalence": {"tense": 0.02}, "sensitivity": 0.9}
    graph = Graph(soundmind.export(model, tmp_path / "a.onnx", **point).path.read_bytes())
    _, flagged, shown = predicted(model, cases[0][:40], **point)
    windows = [next(model.extractor.extract(part)) for part in model.open(cases[0][:40])]
    outputs = graph({name: np.vstack([w[name] for w in windows]) for name in graph.inputs})
    np.testing.assert_allclose(outputs["probabilities"][:, 1], shown, atol=1e-5)
    assert (outputs["label"] == flagged).all()


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ({"prevalence": {"asleep": 0.1}}, "the classes are calm, tense"),
        ({"prevalence": {"tense": 5}}, "add up to 1"),
        ({"prevalence": {"tense": 0.5}, "sensitivity": 0.9}, "Say which class"),
        ({"sensitivity": 90}, "below 1"),
    ],
)
def test_a_bad_operating_point_is_refused(model, point, message):
    with pytest.raises(InputError, match=message):
        model.at(**point)


def test_a_sensitivity_asks_to_retrain_a_model_of_format_1():
    with pytest.raises(InputError, match="retrain"):
        soundmind.load(FORMAT_1 / "auto-eeg.smind", sensitivity={"tense": 0.9})


def test_a_model_that_did_not_beat_chance_is_never_sure():
    study = simulated.study("eeg", 2) | {"subjects": None}
    study |= {key: study[key] + simulated.study("eeg", 1, 1)[key] for key in ("data", "labels")}
    run = soundmind.train(**study)
    assert run.results["balanced_accuracy"]["low"] < 0.5 < run.balanced_accuracy
    assert run.results["sure"]["share"] == 0
    reasons = {prediction.reason for prediction in run.model.predict(study["data"])}
    assert reasons == {"the model did not beat chance when it was tested"}


def test_features_that_lose_their_links_are_novel_though_each_is_in_range():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 10)) @ rng.normal(size=(10, 300)) + rng.normal(size=(400, 300))
    novelty = Novelty.fit(rows[:300])
    assert novelty(rng.permuted(rows[300:], axis=0)).min() > novelty(rows[300:]).max()


def test_signals_are_not_called_white_noise_where_training_had_their_like():
    rng = np.random.default_rng(0)
    study = simulated.study("sound", 12)
    study["data"][::2] = [0.1 * rng.standard_normal(16_000) for _ in range(12)]
    model = soundmind.train(**study, model="classic").model
    assert any(p.sure for p in model.predict(0.1 * rng.standard_normal((5, 16_000)), rate=16_000))


def test_a_model_reads_new_files_as_training_read_its_own(tmp_path, command):
    rng, rows = np.random.default_rng(0), []
    for number, label in enumerate(simulated.CLASSES * 8):
        other = simulated.CLASSES[1 - number % 2]
        stereo = np.stack([simulated.sound(rng, label) / 10, simulated.sound(rng, other)], axis=1)
        soundfile.write(tmp_path / f"{number}.wav", stereo, simulated.SOUND_RATE)
        rows.append({"path": f"{number}.wav", "label": label, "subject": number // 2})
    table = simulated.write_rows(tmp_path / "study.csv", rows[2:])
    command("train", table, "-o", "run", "--model", "classic", "--channels", "ch1")
    line = command("predict", "run", "0.wav", "--json", "--prevalence", "tense=40%")[1]
    assert json.loads(line)["label"] == "calm"
    scored = soundmind.score("run", simulated.write_rows(tmp_path / "new.csv", rows[:2]))
    assert scored["balanced_accuracy"]["value"] == 1
    assert "keep only ch1" in command("export", "run", "-o", "model.onnx")[1]


def test_the_rate_of_training_is_not_assumed_for_another_format(model, cases, tmp_path):
    np.save(tmp_path / "a.npy", cases[0][0])
    with pytest.raises(InputError, match="was trained with --rate 128"):
        model.predict(tmp_path / "a.npy")
