import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from soundmind.cli import main

pytest_plugins = ["browsing"]

# The workers fill the cores already, and more threads would only spin against each other.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOUNDMIND_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SOUNDMIND_DATA")
    if not folder:
        pytest.skip("needs the public recordings: set SOUNDMIND_DATA to their folder")
    return Path(folder)


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `soundmind` in the test's folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["soundmind", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run
