import numpy as np
import pytest
import simulated
from fitting import first_fold
from torch import nn

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.evaluation.experiment import Experiment
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import samples
from soundmind.recipes.own_module import recipe_for
from soundmind.recipes.registry import build_recipe
from soundmind.workflows.preparation import prepare


def study_of(trials, labels, rate, recipe):
    subjects = [f"p{index // 12}" for index in range(len(trials))]
    names = [f"E{index}" for index in range(trials.shape[1])]
    options = DataOptions(rate=rate, channel_names=names)
    prepared = prepare(load_dataset(list(trials), options, labels=labels, subjects=subjects))
    return Experiment.prepare(prepared.plan, prepared.split, recipe, seed=0)


def first_fold_accuracy(study):
    return first_fold(study)[2]


def test_short_sound_is_repeated_and_short_eeg_is_padded():
    short = np.array([[[1.0, 2.0, 6.0]]])
    for modality, expected in {
        "sound": [1, 2, 6, 1, 2, 6, 1],
        "eeg": [1, 2, 6, 3, 3, 3, 3],
    }.items():
        front_end = FrontEnd(modality=modality, rate=7, window_s=1, hop_s=1)
        assert samples.compute(short, front_end).tolist() == [[expected]]


def test_the_paper_preset_learns_three_classes_from_trials_of_385_by_56():
    rng, labels = np.random.default_rng(0), np.arange(120) % 3
    cycles = np.array([6, 12, 24])[labels, None, None] * np.arange(385) / 256
    rhythms = np.sin(2 * np.pi * (cycles + rng.random((120, 1, 1))))
    trials = 10 * (rng.standard_normal((120, 56, 385)) + rhythms)
    settings = {"epochs": 4, "width": 16}
    recipe = build_recipe("adhd-conformer", "eeg", preset="paper", settings=settings)
    study = study_of(trials, labels, 256, recipe)
    assert study.windows["samples"].shape == (120, 56, 385)
    assert first_fold_accuracy(study) > 0.9


def test_a_rate_too_low_for_the_band_is_refused():
    recipe = build_recipe("adhd-conformer", "eeg", settings={"resample": 64})
    trials = np.random.default_rng(0).standard_normal((60, 2, 128))
    with pytest.raises(InputError, match="resample_hz"):
        study_of(trials, np.arange(60) % 2, 128, recipe)


def test_eegnet_tells_trials_apart_by_when_a_wave_comes():
    rng, labels, times = np.random.default_rng(0), np.arange(120) % 2, np.arange(256) / 128
    waves = np.exp(-(((times - 0.75 - 0.5 * labels[:, None, None]) / 0.06) ** 2))
    trials = 10 * (rng.standard_normal((120, 3, 256)) + 2 * waves * [[1], [0.5], [-1]])
    recipe = build_recipe("eegnet", "eeg", settings={"members": 1, "epochs": 6})
    assert first_fold_accuracy(study_of(trials, labels, 128, recipe)) > 0.9


def small_network(shape):
    return nn.Sequential(
        nn.Conv1d(shape.channels, 8, 15, stride=4),
        nn.ReLU(),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Linear(8, shape.classes),
    )


SMALL = {"epochs": 8, "learning_rate": 0.03}


def test_an_own_module_trained_on_shared_channels_scores_on_another_data_set():
    first = simulated.study("eeg")
    run = soundmind.train(
        **first, channels=["C3", "O1"], model=recipe_for(small_network, name="mine"), settings=SMALL
    )
    assert run.results["model"] == "mine"
    assert run.balanced_accuracy >= 0.9
    fold = run.results["fold_details"][0]
    assert len(fold["loss"]["train"]) == len(fold["accuracy"]["validation"]) == 8
    assert f"test: {fold['test_loss']:.2f}" in run.report
    assert all(words in run.report for words in ("Accuracy by epoch", "Macro average"))

    # Other people, at another rate, in volts, on a cap that shares two electrodes.
    rng, labels = np.random.default_rng(1), list(simulated.CLASSES) * 5
    second = [1e-6 * simulated.eeg(rng, label, rate=200)[[3, 0, 2]] for label in labels]
    scored = soundmind.score(
        run.model, second, labels=labels, rate=200, channel_names=["O1", "Pz", "C3"]
    )
    assert scored["balanced_accuracy"]["value"] >= 0.9


def test_an_own_module_learns_from_sound():
    made = simulated.study("sound", people=20, seconds=0.2)
    options = DataOptions(rate=made["rate"])
    dataset = load_dataset(made["data"], options, labels=made["labels"], subjects=made["subjects"])
    settings = SMALL | {"window_s": 0.25, "epochs": 20}
    recipe = build_recipe(recipe_for(small_network, "sound"), "sound", settings=settings)
    prepared = prepare(dataset)
    assert first_fold_accuracy(Experiment.prepare(prepared.plan, prepared.split, recipe, 0)) == 1


def test_a_module_in_place_of_a_function_is_refused():
    with pytest.raises(InputError, match="pass a function"):
        recipe_for(nn.Linear(2, 2))
