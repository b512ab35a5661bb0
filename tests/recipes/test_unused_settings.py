"""A run's results list a setting if, and only if, changing it changes what the run computes."""

import runpy
from functools import cache
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pandas as pd
import pytest
import simulated
import spoken
from loaded import load

import soundmind
from soundmind.data.splitting.plan import plan_split
from soundmind.data.splitting.splits import make_split
from soundmind.errors import InputError
from soundmind.evaluation.experiment import Experiment
from soundmind.learn.networks.trainer import Trainer
from soundmind.learn.networks.training import Training
from soundmind.recipes.eeg import EegRecipe
from soundmind.recipes.registry import all_recipes, build_recipe
from soundmind.recipes.sound_network import SoundNetworkRecipe

QUICK = Path(__file__).parent / "quick"
# These act on other hardware, on other files, on faulty signals, or in longer runs.
UNTRIED = {"device", "precision", "patience", "start_from", "vectors", "mobilenet", "encoder"}
UNTRIED |= {"whisper", "convnext", "reject_uv", "baseline_s", "repair", "clean", "adopt"}
# These add a test to the report, and need not change the model.
UNTRIED |= {"study", "robustness", "background"}
# A gain changes only the rounding, but Adam can magnify that.
UNTRIED.add("gain_db")
ALL, OWN = "all", "own"
SOUND_NETWORK = SoundNetworkRecipe.model_fields.keys() - Training.model_fields.keys() - UNTRIED
# Another value for each setting whose type does not suggest one.
OTHER = {
    "band_hz": ["2,20"],
    "notch_hz": ["40"],
    "reference": ["average", "none"],
    "window_s": [0.9, 0.15],
    "resample_hz": [9000, 200],
    "timed": [True],
    "features": ["mfcc", 5],
    "crop_s": [0.12],
    "speeds": ["0.8"],
    "snr_db": ["1,2"],
    "scales": ["1"],
    "weights": ["none"],
    "views": ["spectrum"],
    "cbam": ["none"],
    "overlap": [0.8],
    "hide_labels": [0.5, 0],
    "confidence": [0.01, 0.999],
    "frozen_stages": [0],
    "copies": [0, 20],
    "rounds": [0, 1],
    "depth": [1, 4],
    "decoys": [0, 0.5],
    "max_words": [2],
    "vocabulary": [2],
}
BRIEF = {"epochs": 1, "members": 1, "inner_folds": 2, "batch_size": 4, "precision": "float32"}
SOUND = BRIEF | {"window_s": 0.2, "coefficients": 8, "learning_rate": 0.01}
EEG = BRIEF | {"window_s": 2}
FATIGUE = {"clean": False, "crbm_epochs": 1, "epochs": 1, "trees": 2, "rounds": 1}
FOREST = FATIGUE | {"classifier": "forest", "crbm_filters": 0}
# For each recipe: a preset, settings, and which to try. Those of a base class are tried once.
CASES = {
    "auto": [(None, {}, "effort")],
    "auto-sound": [(None, {"copies": 0}, "copies full_band")],
    "classic": [(None, {}, ALL), (None, {"window_s": 20}, "overlap")],
    "eegnet": [(None, EEG, ALL)],
    "adhd-conformer": [
        ("paper", EEG, "width layers dropout branches whiten resample_hz timed"),
        (None, EEG | {"branches": "local"}, "layers timed"),
    ],
    "eeg-face": [(None, EEG | {"dense": 4}, OWN)],
    "fatigue-crbm": [
        ("paper", FATIGUE | {"confidence": 0.5, "window_s": 2}, OWN),
        (None, FOREST, "crbm_kernel confidence rounds epochs svm_c trees depth neighbours"),
    ],
    "speech-text": [
        ("paper", SOUND, OWN),
        (None, {"halves": "text"}, "epochs window_s dropout ngrams text_dropout text_epochs"),
    ],
    "convnext-feca": [
        ("paper", SOUND | {"channels": 2, "epochs": 2}, OWN),
        (None, SOUND, "weights frozen_stages pretrained_rate channels"),
    ],
    "convnext": [
        ("paper", SOUND | {"channels": 2}, " ".join(SOUND_NETWORK)),
        (None, SOUND | {"augment": False}, "speeds decoys"),
    ],
}
COMPARISONS = ("cnn10", "resnet-se", "ecapa-tdnn", "eres2net", "eres2netv2", "campplus")
CASES |= {name: [(None, SOUND, OWN)] for name in COMPARISONS}


def chosen(kind, tried):
    if tried not in (ALL, OWN):
        return kind.model_fields.keys() & tried.split()
    shared = {*EegRecipe.model_fields, *SoundNetworkRecipe.model_fields} if tried == OWN else set()
    declared = {
        name
        for base in kind.__mro__
        if "papers" in base.__module__
        for name in vars(base).get("__annotations__", ())
    }
    return kind.model_fields.keys() - (shared - declared) - UNTRIED


def others(name, value, annotation):
    if name in OTHER and (name != "depth" or value != 1):
        return OTHER[name]
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, tuple):
        return [tuple(each + 1 for each in value)]
    if isinstance(value, int):
        return [2 * value or 2]
    return [value / 4, 4 * value] if name in ("width", "depth") else [value / 4 or 0.3]


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    @cache
    def plan_of(kind):
        """The classes are uneven, so that balancing them does something."""
        if kind == "spoken":
            table = spoken.write_study(tmp_path_factory.mktemp(kind), "telling", people=5)
            simulated.write_rows(table, pd.read_csv(table).to_dict("records")[1:])
            return plan_split(load(table))
        shape = {"seconds": 10, "strength": 0.3} if kind == "eeg" else {"seconds": 0.5}
        study = simulated.study(kind, people=6, **shape)
        study["labels"][::4] = study["labels"][1::4]
        return plan_split(load(**study))

    return plan_of


@pytest.fixture
def stages(monkeypatch):
    """Yields what a fold computes: its windows, its networks' losses, and its predictions."""
    losses, fit = [], Trainer.fit

    def watched(*arguments, **options):
        history = fit(*arguments, **options)
        losses.extend([*history.train, *history.validation])
        return history

    def compute(recipe, plan):
        experiment = Experiment.prepare(plan, make_split(plan), recipe, 0)
        train, test = experiment.fold_windows(experiment.split.folds[0])
        yield np.concatenate([train[name] for name in sorted(train.arrays)], axis=None)
        losses.clear()
        learner = experiment.new_learner().fit(train)
        yield np.array(losses)
        yield learner.predict(test)

    monkeypatch.setattr(Trainer, "fit", watched)
    return compute


def differ(first, second):
    """By more than rounding."""
    return first.shape != second.shape or not np.allclose(first, second, 1e-6, 1e-9, equal_nan=True)


@pytest.mark.parametrize("kind", all_recipes(), ids=lambda r: f"{r.name}-{r.modality}")
def test_a_setting_is_listed_just_if_it_has_an_effect(kind, planned, stages, tmp_path):
    quick = runpy.run_path(str(QUICK / f"{kind.name.replace('-', '_')}.py"))
    small = quick["settings"](kind.modality, tmp_path)
    small |= {"robustness": False} if kind.modality == "sound" else {}
    plan, wrong = planned("spoken" if "study" in quick else kind.modality), []

    def has_effect(recipe, before, name, value):
        if value == getattr(recipe, name):
            return False
        try:
            changed = build_recipe(recipe, kind.modality, settings={name: value})
            return any(map(differ, before, stages(changed, plan)))
        except InputError:
            return False

    for preset, own, tried in CASES.get(f"{kind.name}-{kind.modality}") or CASES[kind.name]:
        recipe = build_recipe(kind.name, kind.modality, preset=preset, settings=small | own)
        before, unused = list(stages(recipe, plan)), recipe.unused(plan.dataset)
        for name in chosen(kind, tried):
            values = others(name, getattr(recipe, name), kind.model_fields[name].annotation)
            if any(has_effect(recipe, before, name, value) for value in values) == (name in unused):
                wrong.append(f"{name} is {'left out' if name in unused else 'listed'} ({preset})")
    assert not wrong, ", ".join(wrong)


@pytest.mark.parametrize(
    ("settings", "name", "is_listed"),
    [
        ({"background": "noise", "robustness": False}, "background", True),
        ({"background": "noise", "robustness": False, "augment": False}, "background", False),
        ({"start_from": "earlier.smind"}, "weights", False),
    ],
)
def test_a_sound_network_lists_the_files_that_it_trains_with(
    settings, name, is_listed, planned, monkeypatch
):
    monkeypatch.setattr(SoundNetworkRecipe, "backgrounds", None)
    recipe = build_recipe("convnext-feca", "sound", settings=settings)
    assert (name not in recipe.unused(planned("sound").dataset)) == is_listed


def test_the_results_and_the_model_file_omit_what_had_no_effect():
    settings = spoken.QUICK | {"ngrams": False}
    table = pd.DataFrame(spoken.rows("scripted"))
    run = soundmind.train(table, model="speech-text", settings=settings)
    for listed in run.results["settings"], run.model.manifest.settings:
        assert "text_epochs" in listed
        assert not {"epochs", "odconv"} & listed.keys()
    assert "odconv" not in run.report
