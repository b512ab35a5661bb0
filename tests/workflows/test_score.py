import pandas as pd
import pytest
import simulated

import soundmind
from soundmind import InputError


@pytest.fixture(scope="module")
def model():
    return soundmind.train(**simulated.study("eeg")).model


def test_new_people_are_scored_in_the_shape_of_a_run(model):
    study = simulated.study("eeg", 12, seed=1)
    study["labels"] = [label.upper() for label in study["labels"]]
    study["labels"][0] = "TENSE"
    results = soundmind.score(model, **study, new_people=True)
    assert results["confusion"] == [[11, 0], [1, 12]]
    assert results["balanced_accuracy"]["value"] == pytest.approx((1 + 12 / 13) / 2)
    assert results["split"] == {"unseen": None, "groups": 12, "folds": None}
    assert results["random_split_balanced_accuracy"] is None


def test_scoring_the_training_data_is_called_out(model):
    results = soundmind.score(model, **simulated.study("eeg"))
    assert "trained on 20 of these 20 items" in results["findings"][0]["message"]
    assert results["balanced_accuracy"] is None
    assert "no score" in results["headline"]
    assert results["trained_on"]["balanced_accuracy"]["value"] == 1


def test_people_of_training_are_kept_out_of_the_headline_however_they_are_spelled(model):
    study = simulated.study("eeg", 14, seed=1)
    study["subjects"] = [f"P-{int(name[1:]):02}" for name in study["subjects"]]
    results = soundmind.score(model, **study)
    assert (results["items"], results["trained_on"]["items"]) == (8, 20)
    assert "--new-people" in results["findings"][0]["next_step"]
    assert "p3" not in model.manifest.model_dump_json()


def test_people_who_cannot_be_checked_against_training_are_called_out(model):
    study = simulated.study("eeg", 3, seed=1) | {"subjects": None}
    for new_people in (False, True):
        findings = soundmind.score(model, **study, new_people=new_people)["findings"]
        assert any("Nothing names the person" in f["message"] for f in findings) != new_people


def test_a_model_of_one_person_is_scored_on_that_person():
    alone = {"subjects": ["anna"] * 12}
    model = soundmind.train(**simulated.study("eeg", 6) | alone).model
    assert soundmind.score(model, **simulated.study("eeg", 6, seed=1) | alone)["items"] == 12


def test_a_class_that_the_model_lacks_is_refused(model):
    with pytest.raises(InputError, match="classes that the model lacks: asleep"):
        soundmind.score(model, **simulated.study("eeg", 2) | {"labels": ["calm", "asleep"] * 2})


def test_the_wrong_modality_is_said_once(model):
    with pytest.raises(InputError, match=r"^item 1 is sound.*The same holds for 7 more"):
        soundmind.score(model, **simulated.study("sound", 4))


def test_only_the_test_rows_of_a_split_are_scored(model, tmp_path):
    table = pd.read_csv(simulated.write_study(tmp_path, "eeg", seed=1))
    table.assign(split=["train"] * 8 + ["test"] * 4).to_csv(tmp_path / "study.csv", index=False)
    assert soundmind.score(model, tmp_path / "study.csv", new_people=True)["items"] == 4
