"""Regression and tags, from training to every way of using a model."""

import json
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import simulated

import soundmind
from soundmind import InputError
from soundmind.apps.live.events import Notice, Opened
from soundmind.apps.live.session import Session
from soundmind.cli import display
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.splitting.plan import plan_split
from soundmind.data.splitting.splits import make_split
from soundmind.evaluation.experiment import Experiment
from soundmind.learn.calibration import fit_with_decider
from soundmind.recipes.registry import build_recipe

TAG_HZ = {"alpha": 10, "beta": 20, "theta": 6}
READING = {"rate": simulated.EEG_RATE, "channel_names": simulated.CHANNELS}


def signal(rng, label, seconds=4):
    """Each tag is a rhythm. A number, from 20 to 60, sets the strength of the first."""
    strengths = dict.fromkeys(label, 1) if isinstance(label, list) else {"alpha": label / 40}
    times = np.arange(seconds * simulated.EEG_RATE) / simulated.EEG_RATE
    rhythms = (own * np.sin(2 * np.pi * TAG_HZ[tag] * times) for tag, own in strengths.items())
    return simulated.eeg(rng, "calm", seconds, strength=0) + 15 * sum(rhythms)


def study(task, seed=0, people=20):
    rng = np.random.default_rng(seed)
    labels = rng.uniform(20, 60, people).round(1).tolist()
    if task == "tags":
        labels = [[tag for bit, tag in enumerate(TAG_HZ) if n >> bit & 1] for n in range(people)]
    labels = [label for label in labels for _ in range(2)]
    subjects = [f"{seed}p{row // 2}" for row in range(len(labels))]
    data = [signal(rng, label) for label in labels]
    return {"data": data, "labels": labels, "subjects": subjects, **READING}


@pytest.fixture(scope="module")
def runs():
    return {
        task: soundmind.train(**study(task), model="classic") for task in ("regression", "tags")
    }


def test_a_number_is_learnt_and_reported(runs, capsys):
    run = runs["regression"]
    errors = [abs(float(row["label"]) - row["predicted"]) for row in run.predictions]
    assert run.score == pytest.approx(np.mean(errors))
    assert run.results["mae"]["high"] < run.results["chance"]
    assert run.results["by_person"]["items"] == 20
    assert "Predicted against true" in run.report
    assert "Clearly better than guessing" in run.report
    assert "mean absolute error was" in run.report
    assert not hasattr(run, "balanced_accuracy")
    display.show_results(run.results)
    assert "for 20 people" in capsys.readouterr().out
    own = run.model.predict(signal(np.random.default_rng(5), 45.0), **READING)
    assert 30 < own.low < 45 < own.high < 60
    assert set(own.as_json()) == {"path", "value", "low", "high", "sure", "reason"}


def test_tags_are_learnt_and_their_figure_is_scikit_learns(runs, capsys):
    from sklearn.metrics import average_precision_score

    run, rows = runs["tags"], pd.DataFrame(runs["tags"].predictions)
    each = [average_precision_score(rows.label.str.contains(t), rows[f"p:{t}"]) for t in TAG_HZ]
    assert run.score == pytest.approx(np.mean(each))
    assert run.score > 0.95
    assert "Average precision" in run.report
    display.show_results(run.results)
    assert "average precision  precision" in capsys.readouterr().out
    for tags in [], ["alpha", "theta"]:
        own = run.model.predict(signal(np.random.default_rng(5), tags), **READING).as_json()
        assert (sorted(own["labels"]), list(own["probabilities"])) == (tags, list(TAG_HZ))
        assert "label" not in own


@pytest.mark.parametrize("task", ["regression", "tags"])
def test_a_model_scores_the_same_once_saved_or_pickled(runs, task, tmp_path):
    model, new = runs[task].model, study(task, seed=1, people=8)
    results = soundmind.score(model, **new)
    assert results["p_value"] < 0.05
    assert results["headline"] in json.dumps(results, allow_nan=False)
    assert soundmind.score(model.save(tmp_path / "m.smind"), **new) == results
    assert soundmind.score(pickle.loads(pickle.dumps(model)), **new) == results


@pytest.mark.parametrize(("task", "label"), [("regression", 33.0), ("tags", ["beta"])])
def test_the_exported_graph_gives_each_windows_answer(runs, task, label, tmp_path):
    model, samples = runs[task].model, signal(np.random.default_rng(2), label, 12)
    exported = soundmind.export(model, tmp_path / "m.onnx")
    [arrays] = model.extractor.extract(model.open([samples], **READING)[0])
    session = onnxruntime.InferenceSession(exported.path)
    answers = session.run(exported.outputs, {name: arrays[name] for name in exported.inputs})
    windows = list(model.timeline(samples, **READING))
    expected = [[[own.value], [own.low], [own.high]] for own in windows]
    if task == "tags":
        expected = [
            [list(own.probabilities.values()), [tag in own.labels for tag in TAG_HZ]]
            for own in windows
        ]
    np.testing.assert_allclose(np.stack(answers, axis=1), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("task", "alert", "quiet", "loud"),
    [("regression", ">40", 22.0, 58.0), ("tags", "beta", ["alpha"], ["alpha", "beta"])],
)
def test_a_stream_alerts_on_a_limit_or_a_tag(runs, task, alert, quiet, loud):
    def alerts(label):
        source = [Opened("", *READING.values()), signal(np.random.default_rng(3), label, 12)]
        updates = Session(runs[task].model, alert=alert, hold_s=6).follow(source)
        return sum(isinstance(own, Notice) and own.event == "alert" for own in updates)

    assert (alerts(quiet), alerts(loud)) == (0, 1)
    with pytest.raises(InputError, match="lert on"):
        Session(runs[task].model, alert="tense")


def test_a_comparison_of_errors_prefers_the_smaller():
    models = ["classic:band=25,40", "classic"]
    results = soundmind.compare(**study("regression"), models=models).results
    first, second = (model["mae"]["value"] for model in results["models"])
    assert results["winner"] == "classic"
    assert results["differences"][0]["value"] == pytest.approx(second - first)
    assert first <= results["mae_after_choosing"] + 1e-9 < second


@pytest.mark.parametrize("task", ["regression", "tags"])
def test_a_network_takes_the_task_and_a_recipe_that_cannot_says_so(task):
    data = study(task, people=8)
    options = DataOptions(**READING, task=task)
    dataset = load_dataset(data["data"], options, labels=data["labels"], subjects=data["subjects"])
    plan = plan_split(dataset)
    recipe = build_recipe(
        "eegnet",
        "eeg",
        settings={
            "epochs": 10,
            "batch_size": 4,
            "learning_rate": 0.005,
            "members": 1,
            "window_s": 2,
        },
    )
    experiment = Experiment.prepare(plan, make_split(plan), recipe, seed=0)
    learner = experiment.new_learner()
    fit_with_decider(learner, windows := experiment.windows)
    assert np.corrcoef(learner.predict(windows).ravel(), windows.y.ravel())[0, 1] > 0.5
    with pytest.raises(InputError, match=f"cannot do --task {task}"):
        soundmind.train(**data, model="fatigue-crbm")


def test_integer_labels_come_back_as_integers(tmp_path):
    data = simulated.study("eeg", 5, seconds=4) | {"labels": np.array([3, 10] * 5)}
    model = soundmind.load(
        soundmind.train(**data, model="classic").model.save(tmp_path / "m.smind")
    )
    labels = [own.label for own in model.predict(data["data"], **READING)]
    assert labels == [3, 10] * 5
    assert {type(label) for label in (*labels, *model.classes)} == {int}


def test_score_asks_the_question_that_the_model_was_trained_on(tmp_path):
    def table(name, seed):
        path = simulated.write_study(tmp_path / name, "eeg", people=4, seed=seed)
        rows = pd.read_csv(path).assign(kss=[2, 8] * 4, label=["high", "low"] * 4)
        rows.to_csv(path, index=False)
        return path, rows

    model = soundmind.train(table("a", 0)[0], label="kss", cut=5, model="classic").model
    path, rows = table("b", 1)
    assert soundmind.score(model, path, new_people=True)["accuracy"] == 1
    rows.drop(columns="kss").to_csv(path, index=False)
    other = soundmind.score(model, path, new_people=True)
    assert other["accuracy"] == 0
    assert any("trained on the column kss cut at 5" in f["message"] for f in other["findings"])


def test_what_only_one_side_has_is_reported_and_the_rest_is_scored(runs):
    new = study("tags", seed=1, people=4)
    new["labels"] = [[{"alpha": "10 Hz"}.get(t, t) for t in own] + ["eeg"] for own in new["labels"]]
    results = soundmind.score(runs["tags"].model, **new, rename={"10 hz": "alpha"})
    said = " ".join(finding["message"] for finding in results["findings"])
    assert results["mean_average_precision"]["value"] == pytest.approx(1)
    assert "that the model lacks: eeg" in said
    assert "lacks: theta" in said


def test_a_test_split_that_lacks_a_class_is_scored_on_the_others(tmp_path):
    rows = pd.read_csv(simulated.write_study(tmp_path, "eeg", people=8))
    rows["split"] = ["train"] * 12 + ["test"] * 4
    rows.loc[[0, 2, 4], "label"] = "asleep"
    rows.to_csv(tmp_path / "study.csv", index=False)
    run = soundmind.train(tmp_path / "study.csv", model="classic")
    assert (run.results["chance"], len(run.model.classes)) == (0.5, 3)
    assert any("No test row has asleep" in finding.message for finding in run.findings)
    scored = soundmind.score(run.model, tmp_path / "study.csv", rename={"calm": "asleep"})
    assert scored["trained_on"]["items"] == 4


@pytest.mark.parametrize("is_shortcut", [True, False])
def test_the_audit_sees_a_duration_that_goes_with_a_number(is_shortcut):
    rng, ages = np.random.default_rng(0), np.linspace(20, 60, 18)
    lengths = 64 * (ages + rng.normal(0, 8, 18) if is_shortcut else rng.permutation(ages)) / 20
    data = [rng.normal(size=(1, int(length))) for length in lengths]
    found = soundmind.inspect(data, labels=ages, subjects=range(18), rate=32)["findings"]
    assert any(finding["kind"] == "shortcut" for finding in found) == is_shortcut


@pytest.mark.parametrize("column", ["value", "tags"])
def test_text_alone_gives_numbers_and_tags(column):
    rng, rows = np.random.default_rng(0), []
    for number in range(60):
        words = ["".join(rng.choice(list("abcdefghijklmnop"), 5)) for _ in range(3)]
        mood = ("cheerful", "miserable")[number % 2]
        truth = {"value": 10 * (number % 2) + rng.random(), "tags": ("none", "sad;low")[number % 2]}
        rows.append({"text": " ".join([*words, mood]), "subject": f"p{number // 2}", **truth})
    task = "tags" if column == "tags" else "regression"
    assert soundmind.train(pd.DataFrame(rows), label=column, task=task).results["p_value"] < 0.01


def test_tags_that_overlap_in_time_are_events_of_their_own(runs):
    rng, states = np.random.default_rng(4), [["alpha"], ["alpha", "beta"], [], ["theta"]]
    samples = np.hstack([signal(rng, tags, 12) for tags in states])
    events = soundmind.monitor(runs["tags"].model, samples, **READING).events
    assert [event.label for event in events] == ["alpha", "beta", "theta"]
    spans_s = [(event.start, event.stop) for event in events]
    np.testing.assert_allclose(spans_s, [(0, 24), (12, 24), (36, 48)], atol=2)
