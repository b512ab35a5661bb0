import numpy as np
import pytest
import simulated

import soundmind
from soundmind.errors import InputError
from soundmind.features.fatigue import FATIGUE_FEATURES
from soundmind.recipes.registry import build_recipe


def test_one_channel_with_sleepiness_scores_an_unlabelled_pool_and_the_paper_preset():
    study = simulated.study("eeg", people=10, strength=2)
    scores = [{"calm": 4, "tense": 5}[label] for label in study["labels"][:16]] + [None] * 4
    run = soundmind.train(
        **study | {"labels": scores},
        cut=5,
        channels=["O1"],
        model="fatigue-crbm",
        preset="paper",
        settings={"trees": 2, "epochs": 3, "rounds": 1, "crbm_filters": 4},
    )
    assert run.balanced_accuracy > 0.9
    assert run.model.classes == ("high", "low")
    assert len(run.predictions) == 16, "every labelled item is tested, hidden or not"
    for fold in run.results["fold_details"]:
        counts = fold["self_training"]
        assert counts["labelled"] == 2 * 2 * 3
        assert counts["unlabelled"] >= (8 + 4) * 3
        assert {"hjorth_complexity", "spectral_energy"} == {*FATIGUE_FEATURES} - {
            *fold["kept_features"]
        }
    features, crbm, people, correlations = run.results["tables"]
    assert people["row_names"] == [f"p{number}" for number in range(8)]
    assert correlations["title"] in run.report
    assert np.shape(features["values"]) == (3, 8)
    assert crbm["row_names"] == ["occipital"]
    assert features["title"] in run.report


def test_the_papers_best_model_is_saved_and_predicts(tmp_path):
    study = simulated.study("eeg", people=6, strength=2)
    settings = {"features": "psd, HM,fuzzy_entropy", "crbm_filters": 0, "study": False}
    run = soundmind.train(
        **study, output=tmp_path, channels=["occipital"], model="fatigue-crbm", settings=settings
    )
    kept = ["hjorth_mobility", "welch_power", "fuzzy_entropy"]
    assert run.results["fold_details"][0]["kept_features"] == kept
    reading = {key: study[key] for key in ("rate", "channel_names")}
    predictions = soundmind.load(tmp_path).predict(study["data"], **reading)
    assert [each.label for each in predictions] == study["labels"]


@pytest.mark.parametrize("features", ["HM,power", "", 0, "14", None, -1])
def test_features_that_do_not_exist_are_refused(features):
    with pytest.raises(InputError, match="features"):
        build_recipe("fatigue-crbm", "eeg", settings={"features": features})


def test_one_person_in_one_session_is_studied_on_blocks_of_time():
    study = simulated.study("eeg", people=1, seconds=80)
    settings = {"trees": 1, "crbm_filters": 0, "window_s": 2}
    run = soundmind.train(
        **study, channels=["O1"], unseen="block", model="fatigue-crbm", settings=settings
    )
    table, _ = run.results["tables"]
    assert run.balanced_accuracy == table["picked_balanced_accuracy"] == 1
