import numpy as np
import pytest
import simulated
from edfio import EdfAnnotation

import soundmind
from soundmind import Trials
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.recipes.registry import build_recipe

READING = {"rate": 128, "channel_names": simulated.CHANNELS}


def evoked(people=4, each=12, seed=0):
    """Trials of 1 s whose classes differ only in when a wave comes."""
    rng, times = np.random.default_rng(seed), np.arange(128) / 128
    labels = ["early", "late"] * (people * each // 2)
    waves = {"early": 0.35, "late": 0.65}
    data = [
        simulated.eeg(rng, "calm", 1, strength=0) + 30 * np.exp(-((times - waves[n]) ** 2) / 0.005)
        for n in labels
    ]
    subjects = np.repeat([f"p{number}" for number in range(people)], each).tolist()
    return {"data": data, "labels": labels, "subjects": subjects, **READING}


def loaded(lengths, **options):
    rng = np.random.default_rng(0)
    data = [rng.normal(size=(4, length)) for length in lengths]
    labels = (["a", "b"] * len(data))[: len(data)]
    return load_dataset(data, DataOptions(**READING, **options), labels=labels)


def test_trials_keep_their_timing_with_a_window_of_their_length_and_one_that_is_short():
    study = evoked()
    study["data"][3] = study["data"][3][:, :-3]
    run = soundmind.train(**study, settings={"window": 1})
    assert run.balanced_accuracy > 0.9
    assert run.model.trials == Trials(length_s=1) == Trials(**run.results["data"]["trials"])
    assert any("except for 1 trial in item 4" in finding.message for finding in run.findings)


@pytest.mark.parametrize("window", [1, 0.98, 1.05])
def test_a_window_of_about_the_trials_length_changes_nothing(window):
    dataset = loaded([128] * 6)
    asked = build_recipe("auto", "eeg", settings={"window": window})
    assert asked.front_end(dataset) == build_recipe("auto", "eeg").front_end(dataset)


def test_items_of_many_lengths_are_not_trials_unless_the_user_says_so():
    lengths = [100, 128, 160, 200, 256, 300]
    guessed = loaded(lengths)
    assert guessed.trials is None
    assert "--trials" in guessed.findings[-1].next_step
    assert loaded(lengths, trials=True).trials.length_s == 200 / 128
    assert loaded([128] * 6, trials=False).trials is None
    assert loaded([1280] * 6).trials is None
    assert loaded([1280] * 6, trials=True).trials.whole


def test_a_model_of_long_epochs_predicts_and_scores_epochs_that_are_cut_already(tmp_path):
    rng, labels = np.random.default_rng(0), simulated.CLASSES * 2
    marks = [EdfAnnotation(10 * number, None, label[0]) for number, label in enumerate(labels)]
    (tmp_path / "nights").mkdir()
    for person in range(3):
        night = np.hstack([simulated.eeg(rng, label, 10) for label in labels])
        simulated.write_edf(tmp_path / f"nights/sub-{person}.edf", night, annotations=marks)
    events = {"c": "calm", "t": "tense"}
    model = soundmind.train(
        tmp_path / "nights", model="classic", epoch=(0, 10), events=events
    ).model
    assert str(model.trials) == "from 0 to 10 s around the events c, t"
    for number, label in enumerate(labels):
        (tmp_path / "cut" / label).mkdir(parents=True, exist_ok=True)
        path = tmp_path / f"cut/{label}/x{number}.edf"
        assert (
            model.predict(simulated.write_edf(path, simulated.eeg(rng, label, 10))).label == label
        )
    assert soundmind.score(model, tmp_path / "cut")["accuracy"] == 1
    with pytest.raises(soundmind.InputError, match="has none that fit"):
        model.predict(simulated.eeg(rng, "calm", 25), **READING)


def test_rejected_trials_leave_training_and_are_scored_apart():
    study = evoked()
    for number in (0, 2, 13):
        study["data"][number][0, 60:70] += 900
    run = soundmind.train(**study, settings={"reject": 300})
    rejected = run.results["rejected"]
    assert (rejected["items"], rejected["by_class"]) == (3, {"early": 2, "late": 1})
    assert (run.results["items"], rejected["without"]["items"]) == (48, 45)
    assert any("3 of 48 trials are over" in finding.message for finding in run.findings)

    study["data"][0][1:] = study["data"][1][1:]
    again = soundmind.train(**study, settings={"reject": 300})
    assert again.model.file.learner == run.model.file.learner
    new = evoked(seed=1)
    new["data"][5] *= 100
    assert soundmind.score(run.model, **new, new_people=True)["rejected"]["items"] == 1
    with pytest.raises(soundmind.InputError, match="Raise --reject"):
        soundmind.train(**study, settings={"reject": 1})


def test_predict_reads_the_tables_beside_a_bids_file_and_says_what_it_put_right(tmp_path, command):
    study = evoked()
    (tmp_path / "bids").mkdir()
    rows = "".join(f"{n}\t0\t{label}\n" for n, label in enumerate(study["labels"][:12]))
    (tmp_path / "bids/task-go_events.tsv").write_text("onset\tduration\ttrial_type\n" + rows)
    for person in range(4):
        file = tmp_path / f"bids/sub-{person}/eeg/sub-{person}_task-go_eeg.edf"
        file.parent.mkdir(parents=True)
        simulated.write_edf(file, np.hstack(study["data"][12 * person :][:12]))
    file.with_name("sub-3_task-go_channels.tsv").write_text("name\tstatus\nFp2\tbad\n")
    run = soundmind.train(tmp_path / "bids", tmp_path / "run", epoch=(0, 1))
    predictions = run.model.predict(file)
    assert [prediction.label for prediction in predictions] == study["labels"][:12]

    status, output, errors = command("predict", "run", file, "--json")
    assert (status, len(output.splitlines())) == (0, 12)
    assert errors.count("marks as bad") == errors.count("were interpolated: Fp2") == 1
    assert "findings" not in output
