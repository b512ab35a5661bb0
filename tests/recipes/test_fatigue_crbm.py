import numpy as np
import simulated

import soundmind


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
    features, crbm = run.results["tables"]
    assert np.shape(features["values"]) == (3, 8)
    assert crbm["row_names"] == ["occipital"]
    assert features["title"] in run.report


def test_one_person_in_one_session_is_studied_on_blocks_of_time():
    study = simulated.study("eeg", people=1, seconds=80)
    settings = {"trees": 1, "crbm_filters": 0, "window_s": 2}
    run = soundmind.train(
        **study, channels=["O1"], unseen="block", model="fatigue-crbm", settings=settings
    )
    (table,) = run.results["tables"]
    assert run.balanced_accuracy == table["picked_balanced_accuracy"] == 1
