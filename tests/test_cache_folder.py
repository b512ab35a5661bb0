import json
import os
import tempfile

import pytest
from runs import cached_files
from typer.testing import CliRunner

from soundmind import InputError, cache
from soundmind.cli import app

OURS = {
    "windows": "a" * 40,
    "checkpoints": "b" * 64 + ".resume",
    "encoders": f"WhisperEmbedding-2-{'e' * 40}.onnx",
    "running": "c" * 32 + ".windows",
}


@pytest.fixture(autouse=True)
def filled(empty_cache):
    for part, name in OURS.items():
        (cache.cache_folder(part) / name).write_bytes(bytes(1000))


def test_the_command_shows_and_clears_it(empty_cache):
    shown = CliRunner().invoke(app, ["cache"]).stdout
    assert str(empty_cache) in shown
    assert "10 GB" in shown
    assert json.loads(CliRunner().invoke(app, ["cache", "--json"]).stdout)["bytes"] == 4000
    assert json.loads(CliRunner().invoke(app, ["cache", "--clear", "--json"]).stdout)["bytes"] == 0
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]


def test_users_own_files_in_the_folder_are_never_deleted(empty_cache, monkeypatch):
    names = ("epoch1.pt", "resnet-50-2024.onnx", "d" * 32, ".notes.00000000.partial")
    theirs = [empty_cache / part / name for part in OURS for name in names]
    (empty_cache / "windows" / ("f" * 40)).mkdir()
    for path in theirs:
        path.write_text("mine")
    monkeypatch.setenv("SOUNDMIND_CACHE_GB", "0")
    cache.trim()
    cache.clear_cache()
    assert {path for path in empty_cache.rglob("*") if path.is_file()} == set(theirs)


def test_what_a_running_job_reads_stays_until_it_ends():
    scratch = cache.Scratch()
    path = scratch.path
    cache.clear_cache()
    assert path.exists()
    del scratch
    assert not list(path.parent.iterdir())


def test_trimming_removes_what_killed_runs_left_and_not_what_is_being_written():
    old, new = (cache.cache_folder("windows") / f".{'a' * 40}.0000000{n}.partial" for n in (0, 1))
    old.touch()
    new.touch()
    os.utime(old, (0, 0))
    cache.trim()
    assert (old.exists(), new.exists(), cached_files("running")) == (False, True, 0)


def test_a_checkpoint_outlasts_newer_features(empty_cache, monkeypatch):
    checkpoint = empty_cache / "checkpoints" / OURS["checkpoints"]
    os.utime(checkpoint, (0, checkpoint.stat().st_mtime - 86_400))
    monkeypatch.setenv("SOUNDMIND_CACHE_GB", "0.0000015")
    cache.trim()
    assert (cached_files("checkpoints"), cached_files("windows")) == (1, 0)


@pytest.mark.parametrize("text", ["lots", "-1", "nan", "inf", "5GB"])
def test_a_limit_that_is_no_number_is_refused(text, monkeypatch):
    monkeypatch.setenv("SOUNDMIND_CACHE_GB", text)
    with pytest.raises(InputError, match="SOUNDMIND_CACHE_GB"):
        cache.trim()


def test_a_place_that_cannot_be_a_cache_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path / "file"))
    with pytest.raises(InputError, match=r"cannot be written.*SOUNDMIND_CACHE"):
        cache.cache_folder("windows")


@pytest.fixture
def no_home(tmp_path, monkeypatch):
    """A file stands where the home folder should, which stops even root."""
    (home := tmp_path / "home").touch()
    monkeypatch.delenv("SOUNDMIND_CACHE")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: home / name)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(home / "hub"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_without_a_home_folder_a_temporary_one_serves(no_home, tmp_path):
    root = cache.cache_folder("windows").parent
    assert root.parent == tmp_path
    assert cache.download_options()["cache_dir"].parent == root


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps users' temporary files apart")
def test_a_temporary_folder_that_others_can_enter_is_not_used(no_home):
    cache.cache_root().chmod(0o777)
    with pytest.raises(InputError, match="SOUNDMIND_CACHE"):
        cache.cache_folder("windows")
