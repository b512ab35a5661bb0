"""What every registered recipe promises.

Each has a file in tests/recipes/quick, named like it with `_` for `-`, which defines
`settings(modality, folder)`: small ones, that train quickly. If the usual simulated study does not
suit it, the file also defines `study(modality, folder)`: arguments for `soundmind.train`.
"""

import pickle
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import simulated
from promise import check_promise

import soundmind
from soundmind.evaluation import scheduling
from soundmind.evaluation.scheduling import run_fits
from soundmind.learn.calibration import CalibratedLearner
from soundmind.recipes.registry import all_recipes

QUICK = Path(__file__).parent / "recipes" / "quick"


def quick_file(recipe):
    return QUICK / f"{recipe.name.replace('-', '_')}.py"


def test_every_recipe_has_quick_settings_and_none_is_left_over():
    assert set(QUICK.glob("*.py")) == {quick_file(recipe) for recipe in all_recipes()}


@pytest.fixture
def refits(monkeypatch):
    """The (study, fit, classifier) of each refit. Every fit is done in this process."""
    seen, fit = [], CalibratedLearner.fit
    monkeypatch.setattr(scheduling, "_processes_and_threads", lambda *_: (1, 1))

    def watched_run(study, fits, description):
        def watched_fit(learner, windows):
            classifier = fit(learner, windows)
            if windows is fits[0].train:
                seen.append((study, fits[0], classifier))
            return classifier

        monkeypatch.setattr(CalibratedLearner, "fit", watched_fit)
        return run_fits(study, fits, description)

    monkeypatch.setattr("soundmind.workflows.train.run_fits", watched_run)
    return seen


@pytest.mark.parametrize("recipe", all_recipes(), ids=lambda r: f"{r.name}-{r.modality}")
def test_it_learns_repeats_saves_loads_and_agrees_with_its_graph(recipe, refits, tmp_path):
    quick = runpy.run_path(str(quick_file(recipe)))
    own_study = quick.get("study")
    data = own_study(recipe.modality, tmp_path) if own_study else simulated.study(recipe.modality)
    settings = quick["settings"](recipe.modality, tmp_path)
    run = soundmind.train(
        output=tmp_path / "run", model=recipe.name, settings=settings, seed=3, **data
    )
    assert run.balanced_accuracy >= 0.9

    ((study, refit, classifier),) = refits
    windows = study.windows
    expected, novelties = classifier.predict(windows)
    np.testing.assert_allclose(expected.sum(axis=1), 1, atol=1e-5)
    # Another process or machine gets the fit by pickle, and must find the same.
    travelled = pickle.loads(pickle.dumps(replace(refit, test=windows, exports=False)))
    again = run_fits(replace(study, checkpoints=None), [travelled], "Fitting again")[travelled]
    assert again.calibration == classifier.calibration
    np.testing.assert_allclose(again.outputs, expected, atol=1e-6)

    model = soundmind.load(tmp_path / "run" / "model.smind")
    saved = model.predictor.outputs({name: windows[name] for name in windows.arrays})
    np.testing.assert_allclose(saved.learner, expected, atol=1e-4)
    np.testing.assert_allclose(saved.novelty, novelties, rtol=0.02, atol=0.02)

    content = (tmp_path / "run" / "model.smind").read_bytes()
    for folder in (tmp_path, Path(soundmind.__file__).parent):
        assert str(folder).encode() not in content

    check_promise(tmp_path / "run" / "model.smind", tmp_path)

    # Adapted to the people that it knows, it keeps its answers.
    adapted = model.adapt(**data).predictor.outputs(
        {name: windows[name] for name in windows.arrays}
    )
    assert not np.array_equal(adapted.learner, saved.learner)
    assert np.mean(adapted.learner.argmax(axis=1) == expected.argmax(axis=1)) >= 0.9

    if not own_study:
        assert_it_knows_new_people_at_any_gain_and_doubts_silence(model, recipe.modality)


def assert_it_knows_new_people_at_any_gain_and_doubts_silence(model, modality):
    new = simulated.study(modality, people=3, seed=1)
    for gain in (1, 1e-6 if modality == "eeg" else 0.25):
        sources = [gain * samples for samples in new["data"]]
        predictions = model.predict(sources, rate=new["rate"], channel_names=new["channel_names"])
        assert [prediction.label for prediction in predictions] == new["labels"]

    silence = model.predict(
        0 * new["data"][0], rate=new["rate"], channel_names=new["channel_names"]
    )
    assert not silence.sure
    assert sum(silence.probabilities.values()) == pytest.approx(1)
