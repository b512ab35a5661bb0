"""Runs that are interrupted, killed, out of space or not alone."""

import errno
import multiprocessing
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import simulated
from runs import cached_files, contents, train_until_killed
from torch import nn

import soundmind
from soundmind import InputError
from soundmind.evaluation import scheduling
from soundmind.evaluation import scheduling as resuming
from soundmind.evaluation.fit import Fit
from soundmind.learn.networks import training_state
from soundmind.learn.networks.trainer import Trainer
from soundmind.recipes.registry import build_recipe
from soundmind.workflows.run_folder import staged_run

pytestmark = pytest.mark.usefixtures("empty_cache")
FITS = 1 + 5 + 5


@pytest.fixture
def table(tmp_path):
    return simulated.write_study(tmp_path / "data", "eeg")


@contextmanager
def calls_of(owner, name, allowed=None):
    """Lists the calls that are let through. Ctrl-C comes in place of those past `allowed`."""
    original, turns, calls = getattr(owner, name), count(), []

    def counted(*arguments):
        if allowed is not None and next(turns) >= allowed:
            raise KeyboardInterrupt
        calls.append(arguments)
        return original(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, counted)
        yield calls


def interrupt(*arguments, **options):
    with calls_of(Fit, "run", allowed=3), pytest.raises(KeyboardInterrupt):
        soundmind.train(*arguments, **options)


def fits_of(*arguments, **options):
    with calls_of(Fit, "run") as calls:
        soundmind.train(*arguments, **options)
    return len(calls)


def test_a_fresh_run_does_not_say_that_it_resumes(capsys):
    study = simulated.study("eeg", 6, seconds=4) | {"subjects": range(12)}
    soundmind.train(**study, model="classic", full_report=True)
    assert "Resuming" not in capsys.readouterr().err


def test_a_run_goes_on_after_its_finished_fits_and_ends_the_same(
    table, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("SOUNDMIND_CACHE_GB", "0")
    assert fits_of(table, tmp_path / "whole") == FITS
    interrupt(table, tmp_path / "resumed")
    assert not (tmp_path / "resumed").exists()
    assert fits_of(table, tmp_path / "resumed") == FITS - 3
    assert f"Resuming: 3 of {FITS} fits" in capsys.readouterr().err
    assert contents(tmp_path / "resumed") == contents(tmp_path / "whole")
    assert cached_files("checkpoints") == 0


def test_a_comparison_does_not_fit_its_finished_models_again(table):
    with calls_of(Fit, "run", allowed=FITS + 1), pytest.raises(KeyboardInterrupt):
        soundmind.compare(table, models=["auto", "classic"])
    with calls_of(Fit, "run") as calls:
        comparison = soundmind.compare(table, models=["auto", "classic"])
    assert [model["time_s"] for model in comparison.results["models"]] == [None, None]
    assert [fit.recipe.name for (fit,) in calls] == ["classic"] * (FITS - 1)


@pytest.mark.parametrize("change", ["file", "label", "seed", "setting", "model", "source"])
def test_nothing_is_resumed_after_a_change(table, change, monkeypatch):
    interrupt(table)
    if change == "file":
        simulated.write_edf(table.parent / "take0.edf", simulated.eeg(np.random.default_rng(9), ""))
    if change == "label":
        table.write_text(table.read_text().replace("tense", "alert"))
    if change == "source":
        monkeypatch.setattr(resuming, "_code", lambda: "edited")
    options = {"seed": {"seed": 1}, "setting": {"settings": {"band": "2,40"}}}
    assert fits_of(table, **(options | {"model": {"model": "classic"}}).get(change, {})) == FITS


def test_a_recipe_knows_the_files_that_its_settings_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("weights", "cpu"):
        Path(name).mkdir()
    recipe = build_recipe(
        "convnext-feca", "sound", settings={"weights": "weights", "device": "cpu"}
    )
    assert recipe.local_paths() == {"weights": tmp_path / "weights"}


def test_a_users_own_network_is_not_resumed_since_its_code_may_have_changed(table):
    recipe = soundmind.recipe_for(lambda shape: nn.Sequential(nn.Flatten(), nn.LazyLinear(2)))
    interrupt(table, model=recipe, settings={"epochs": 1, "members": 1})
    assert cached_files("checkpoints") == 0


def test_a_network_goes_on_from_its_last_epoch_and_ends_the_same(table, tmp_path, monkeypatch):
    monkeypatch.setattr(training_state, "MOST_SAVING_SHARE", float("inf"))
    monkeypatch.setattr(scheduling, "_processes_and_threads", lambda *_: (1, 1))
    options = {"model": "eegnet", "settings": {"epochs": 3, "members": 2, "augment": True}}
    with calls_of(Trainer, "_validate") as epochs:
        soundmind.train(table, tmp_path / "whole", **options)
    # In the refit's second member, and then in the first fold's first.
    for _ in range(2):
        with calls_of(Trainer, "_validate", allowed=4), pytest.raises(KeyboardInterrupt):
            soundmind.train(table, tmp_path / "resumed", **options)
    with calls_of(Trainer, "_validate") as left:
        soundmind.train(table, tmp_path / "resumed", **options)
    assert len(left) == len(epochs) - 8
    assert contents(tmp_path / "resumed") == contents(tmp_path / "whole")
    assert cached_files("checkpoints") == 0


@pytest.mark.skipif(os.name != "posix", reason="forks, to save twenty starts")
def test_twenty_kills_at_random_moments_corrupt_nothing(table, tmp_path, empty_cache):
    context = multiprocessing.get_context("forkserver")
    heavy = ["soundmind.workflows.train", "soundmind.learn.ensemble", "scipy.signal", "onnx"]
    context.set_forkserver_preload(heavy)

    def is_killed(output, operations):
        process = context.Process(target=train_until_killed, args=(table, output, operations))
        process.start()
        process.join()
        assert process.exitcode in (0, -9)
        return process.exitcode == -9

    assert not is_killed(tmp_path / "whole", 10**9)
    expected, operations = contents(tmp_path / "whole"), int((tmp_path / "operations").read_text())
    rng, kills, has_finished = np.random.default_rng(0), 0, False
    shutil.rmtree(empty_cache)
    while kills < 20:
        if is_killed(tmp_path / "killed", int(rng.integers(operations))):
            kills += 1
        else:
            has_finished = True
            soundmind.clear_cache()
        if has_finished:
            assert contents(tmp_path / "killed").items() >= expected.items()
    soundmind.train(table, tmp_path / "killed", force=True)
    assert contents(tmp_path / "killed") == expected
    assert cached_files("running") == 0


@pytest.mark.parametrize("moved", range(4))
def test_a_run_that_stops_while_it_replaces_another_is_completed(table, tmp_path, moved):
    soundmind.train(table, tmp_path / "whole")
    soundmind.train(table, tmp_path / "run", per_subject=True, settings={"window": 0.5})
    replace, turns = Path.replace, count()

    def stopping(path, target):
        if target.parent == tmp_path / "run" and next(turns) == moved:
            raise KeyboardInterrupt
        return replace(path, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", stopping)
        with pytest.raises(KeyboardInterrupt):
            soundmind.train(table, tmp_path / "run", force=True)
    with pytest.raises(InputError, match="holds a finished run"):
        soundmind.train(table, tmp_path / "run")
    assert contents(tmp_path / "run") == contents(tmp_path / "whole")


def test_a_full_cache_disk_is_named_and_spoils_nothing(table, tmp_path, empty_cache):
    resource = pytest.importorskip("resource")
    soundmind.train(table, tmp_path / "run")
    before, limits = contents(tmp_path / "run"), resource.getrlimit(resource.RLIMIT_FSIZE)
    soundmind.clear_cache()
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"holds the cache.*is full.*cache --clear"):
            soundmind.train(table, tmp_path / "run", force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path / "run") == before
    soundmind.train(table, tmp_path / "again")
    assert contents(tmp_path / "again") == before


def test_a_full_output_disk_loses_neither_the_earlier_run_nor_the_fits(table, tmp_path):
    soundmind.train(table, tmp_path / "run", seed=1)
    before = contents(tmp_path / "run")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="run is full"):
            soundmind.train(table, tmp_path / "run", force=True)
    assert contents(tmp_path / "run") == before
    assert fits_of(table, tmp_path / "run", force=True) == 0


@pytest.mark.parametrize("limit_gb", ["10", "0"])
def test_runs_at_once_on_one_cache_end_as_one_alone(table, tmp_path, monkeypatch, limit_gb):
    monkeypatch.setenv("SOUNDMIND_CACHE_GB", limit_gb)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(soundmind.train, [table] * 2, [tmp_path / "a", tmp_path / "b"]))
    soundmind.clear_cache()
    soundmind.train(table, tmp_path / "alone")
    assert contents(tmp_path / "a") == contents(tmp_path / "b") == contents(tmp_path / "alone")


def test_a_folder_that_another_run_is_writing_is_refused_at_once(table, tmp_path):
    with staged_run(tmp_path / "run", force=False) as staging:
        with pytest.raises(InputError, match="Another run is writing"):
            soundmind.train(table, tmp_path / "run", force=True)
        assert staging.exists()


def test_a_file_of_the_users_is_never_replaced_and_the_run_waits_for_its_place(table, tmp_path):
    soundmind.compare(table, tmp_path / "run", models=["auto", "classic"])
    (tmp_path / "run" / "predictions.csv").write_text("mine")
    with pytest.raises(InputError, match=r"predictions\.csv is not from an earlier run"):
        soundmind.train(table, tmp_path / "run", force=True)
    assert (tmp_path / "run" / "predictions.csv").rename(tmp_path / "a").read_text() == "mine"
    assert fits_of(table, tmp_path / "run", force=True) == 0
    assert len(contents(tmp_path / "run")) == 4


def test_a_file_that_appears_during_a_run_does_not_cost_the_run(table, tmp_path, monkeypatch):
    monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path / "run" / "cache"))
    soundmind.train(table, tmp_path / "run")
    assert (tmp_path / "run" / "model.smind").exists()
