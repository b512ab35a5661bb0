from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.splitting.plan import plan_split
from soundmind.data.splitting.splits import make_split
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import cross_validate
from soundmind.learn.ensemble import RidgeEnsemble, View
from soundmind.recipes.classic import ClassicEeg


def prepared(study, recipe, seed=0, **how):
    options = DataOptions(rate=study["rate"], channel_names=study["channel_names"])
    dataset = load_dataset(
        study["data"], options, labels=study["labels"], subjects=study["subjects"]
    )
    plan = plan_split(dataset, **how)
    return Experiment.prepare(plan, make_split(plan, seed=seed), recipe, seed)


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(3, 9))
def test_a_learner_gets_its_training_people_whole_and_no_test_label(seed, people):
    calls = []

    class Watched(RidgeEnsemble):
        def predict(self, windows):
            calls.append((self.held_out.windows, windows))
            return super().predict(windows)

    class Watching(ClassicEeg):
        name: ClassVar[str] = "watching"

        def learner(self, front_end, seed):
            return Watched([View(("rhythms",), (0.2,))])

    study = simulated.study("eeg", people, seed)
    cross_validate(prepared(study, Watching(), seed))
    person = np.array(study["subjects"])
    assert len(calls) == min(people, 5)
    for train, test in calls:
        assert not set(person[train.item]) & set(person[test.item])
        assert (test.y == -1).all()
        # Inner folds leave out one group at a time, so each person must be in just one.
        assert len(set(zip(person[train.item], train.group, strict=True))) == len(
            set(person[train.item])
        )


@pytest.mark.parametrize(("modality", "model"), [("eeg", "auto"), ("sound", "classic")])
def test_an_items_prediction_ignores_the_rest_of_its_test_fold(tmp_path, modality, model):
    def first_prediction(folder, *, tampered):
        table = pd.read_csv(simulated.write_study(folder, modality, people=9))
        table["fold"] = np.arange(18) // 6
        table["path"] = [folder / name for name in table["path"]]
        if tampered:
            other = pd.read_csv(simulated.write_study(folder / "other", modality, seed=1))
            table.loc[1:5, "path"] = [folder / "other" / name for name in other["path"][:5]]
            table.loc[1:5, "label"] = ["calm", "calm", "tense", "calm", "calm"]
        rows = soundmind.train(table, model=model).predictions
        return [row["p:calm"] for row in rows]

    before = first_prediction(tmp_path / "a", tampered=False)
    after = first_prediction(tmp_path / "b", tampered=True)
    assert after[0] == pytest.approx(before[0], abs=1e-7)
    assert after[6:] != pytest.approx(before[6:], abs=1e-7)


def test_labels_that_only_name_people_score_at_chance_but_not_on_a_random_split():
    rng = np.random.default_rng(0)
    mixed = [
        rng.standard_normal((4, 4)) @ simulated.eeg(rng, "calm", 32, strength=0) for _ in range(24)
    ]
    results = [
        soundmind.train(
            mixed, labels=rng.permutation(["a", "b"] * 12), subjects=range(24), rate=128, seed=seed
        ).results
        for seed in range(4)
    ]
    assert np.mean([found["balanced_accuracy"]["value"] for found in results]) < 0.62
    assert all(found["p_value"] > 0.05 for found in results)
    assert all(found["random_split_balanced_accuracy"] > 0.9 for found in results)


@pytest.mark.parametrize("overlap", [0, 0.75])
def test_blocks_of_time_keep_a_gap_between_training_and_test(overlap):
    study = prepared(simulated.study("eeg", 1, seconds=100), ClassicEeg(overlap=overlap))
    items = study.plan.dataset.items

    def spans(windows, path):
        origins = np.array([items[index].start for index in windows.item])
        own = [items[index].path == path for index in windows.item]
        return (origins + windows["start_s"])[own], (origins + windows["stop_s"])[own]

    for fold in study.split.folds:
        (starts, stops), (test_starts, test_stops) = (
            spans(s, "item 1") for s in study.fold_windows(fold)
        )
        assert len(starts) > 10
        assert ((stops <= test_starts.min() - 4) | (starts >= test_stops.max() + 4)).all()
